"""Compares the command line with Python on text, date and ordered categorical columns."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import gbdt
from gbdt._cli import main

ROW_COUNT = 240
RNG = np.random.default_rng(0)
INDICES = RNG.permutation(ROW_COUNT)
Y = np.sin(INDICES / 30) + INDICES % 3
DAYS = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(INDICES * 29, "h"))
SIZES = np.array(["small", "medium", "large"])

COLUMNS = {
    "text": [f"review {i} says {SIZES[i % 3]} and more" for i in INDICES],
    "zoned": DAYS.dt.tz_localize("+09:00"),
    "percent": [f"{i / 4}%" for i in INDICES],
    "quarter": [f"{1950 + i // 4}Q{i % 4 + 1}" for i in INDICES],
    "day_first": DAYS.dt.strftime("%d.%m.%Y"),
    "ordered": pd.Categorical(SIZES[INDICES % 3], SIZES, ordered=True),
    "period": pd.period_range("2000-01", periods=ROW_COUNT, freq="M")[INDICES],
    "duration": pd.to_timedelta(INDICES * 7, "h"),
    "time_of_day": DAYS.dt.time,
}


@pytest.fixture(autouse=True)
def enter_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_frame(frame, path):
    getattr(frame, f"to_{Path(path).suffix[1:]}")(path, index=False)


def run_command(command):
    assert main(command.split()) == 0


def predict_file(path):
    run_command(f"predict model {path} -o out.parquet")
    return pd.read_parquet("out.parquet")["prediction"]


@pytest.mark.parametrize("name", COLUMNS)
def test_python_model_predicts_from_csv_and_parquet(name):
    X = pd.DataFrame({name: COLUMNS[name], "noise": RNG.normal(size=ROW_COUNT)})
    estimator = gbdt.GBDTRegressor(10).fit(X, Y)
    estimator.save("model")
    for path in "data.csv", "data.parquet":
        write_frame(X, path)
        np.testing.assert_array_equal(predict_file(path), estimator.predict(X))


@pytest.mark.parametrize("name", COLUMNS)
def test_train_matches_python_estimator(name):
    X = pd.DataFrame({name: COLUMNS[name]})
    expected = gbdt.GBDTRegressor(10).fit(X, Y).predict(X)
    for path in "data.csv", "data.parquet":
        write_frame(X.assign(y=Y), path)
    for path in ["data.parquet"] + ["data.csv"] * (name != "ordered"):  # CSV has no order
        options = f"--n-estimators 10 --validation {path} --no-early-stopping"
        run_command(f"train {path} --target y {options} -o model")
        np.testing.assert_allclose(predict_file("data.csv"), expected, rtol=1e-9)
        np.testing.assert_allclose(predict_file(path), expected, rtol=1e-9)


def test_text_option_overrides_detection(capsys):
    X = pd.DataFrame({"review": COLUMNS["text"], "size": SIZES[INDICES % 3], "code": INDICES % 5})
    write_frame(X.assign(y=Y), "data.csv")
    for option, expected in ("", "'review'"), ("--text-features SIZE,code", "'size', 'code'"):
        run_command(f"train data.csv --target y --n-estimators 2 {option} -o model")
        assert f"Text: {expected}." in capsys.readouterr().err
    run_command("train data.csv --target y --n-estimators 2 --text= -o model")
    assert "Categories: 'review', 'size'.\nTrained" in capsys.readouterr().err


def test_inspect_names_the_column_types(capsys):
    gbdt.GBDTRegressor(2).fit(pd.DataFrame(COLUMNS), Y).save("model")
    run_command("inspect model")
    rows = capsys.readouterr().out.partition("type\n")[2].splitlines()
    descriptions = {row.split()[0]: row.partition("%  ")[2] for row in rows}
    assert descriptions["text"] == "text"
    assert descriptions["zoned"] == "timestamps (+09:00)"
    assert descriptions["ordered"] == "3 ordered categories: 'small', 'medium', 'large'"


def test_periods_keep_their_type_in_a_process_without_pandas(capsys):
    X = pd.DataFrame({"period": COLUMNS["period"]})
    estimator = gbdt.GBDTRegressor(10).fit(X, Y)
    estimator.save("model")
    write_frame(X, "data.parquet")
    arguments = ["predict", "model", "data.parquet", "--keep", "period"]
    command = [sys.executable, "-m", "gbdt", *arguments, "-o", "out.parquet"]
    environment = os.environ | {"PYTHONPATH": str(Path(gbdt.__file__).parents[1])}
    subprocess.run(command, env=environment, check=True)
    output = pq.read_table("out.parquet")
    assert output["period"] == pq.read_table("data.parquet")["period"]
    np.testing.assert_array_equal(output["prediction"], estimator.predict(X))
    assert main(arguments) == 1
    assert "'period' has type pandas.period: write it to Parquet" in capsys.readouterr().err
