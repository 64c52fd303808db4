"""Compares `gbdt predict` with the equivalent Python calls."""

import gzip

import numpy as np
import pandas as pd
import pytest

import gbdt
from gbdt._cli import main
from tests.support.cli import (
    HOUSES,
    MODEL,
    PREDICT,
    PRICE,
    RNG,
    ROW_COUNT,
    TABLE,
    TRAIN,
    assert_close,
    assert_saved_model_matches,
    format_csv,
    parse_output,
    write_file,
)


def test_parquet_input_and_output_preserve_types(run_cli):
    X = HOUSES.assign(
        wait=pd.to_timedelta(PRICE, "h"), seen=HOUSES.built.dt.tz_localize("Etc/GMT-9")
    )
    X.assign(price=PRICE).set_axis(np.arange(ROW_COUNT) ** 2).to_parquet("data.csv")
    run_cli(*TRAIN, "--target", "price")
    estimator = gbdt.GBDTRegressor(20).fit(X, PRICE)
    assert_saved_model_matches(estimator, X)
    run_cli("predict", "new.gbdt", "data.csv", "--keep", "wait,seen", "-o", "out.parquet")
    expected = X[["wait", "seen"]].assign(prediction=estimator.predict(X))
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected)


def test_columns_are_matched_by_name_and_parsed_with_model_schema(run_cli):
    rows = HOUSES[HOUSES.postcode != "01234"].iloc[:, ::-1]  # only numeric postcodes remain
    write_file(format_csv(rows.rename(columns=lambda name: f" {name.upper().replace(' ', '_')}")))
    assert_close(parse_output(run_cli(*PREDICT)).prediction, MODEL.predict(rows))


def test_null_like_padded_and_large_integer_categories_match(run_cli):
    X = pd.DataFrame({"land": ["NA", " NO", None] * 20, "key": [2**60, 2**60 + 1] * 30})
    y = np.arange(60.0) % 6
    estimator = gbdt.GBDTRegressor(9, categorical_features=["key"]).fit(X, y)
    estimator.save("model.gbdt")
    write_file(format_csv(X))
    assert len(set(estimator.predict(X))) == 6
    assert_close(parse_output(run_cli(*PREDICT)).prediction, estimator.predict(X))


def test_unseen_categories_are_counted(run_cli):
    write_file(format_csv(HOUSES[:7].assign(city="OSLO")))
    assert (
        "'city' has a category not seen in training, such as 'OSLO', in 7" in run_cli(*PREDICT).err
    )


def test_predictions_keep_every_row_in_order_across_batches(run_cli, monkeypatch):
    monkeypatch.setattr("gbdt._cli.tokenizer._MIN_BLOCK_SIZE", 1)
    rows = HOUSES.sample(5000, replace=True, random_state=0)
    ids = [f"{row:07}" for row in range(len(rows))]
    write_file(
        gzip.compress((format_csv(rows.assign(id=ids)) + ",,,,,,\n").encode()), "it's [a]*.csv.gz"
    )
    write_file("not this one", "it's a.csv.gz")
    run_cli("predict", "model.gbdt", "it's [a]*.csv.gz", "--keep", "id", "-o", "out.tsv.gz")
    output = pd.read_csv("out.tsv.gz", sep="\t", dtype={"id": str})
    assert output.id.fillna("").tolist() == [*ids, ""]
    assert_close(output.prediction[:-1], MODEL.predict(rows))


def test_empty_input_produces_only_header(run_cli):
    write_file(format_csv(TABLE[:0]))
    assert run_cli(*PREDICT, "--keep", "city").out == "city,prediction\n"


@pytest.mark.parametrize("labels", [["a,b", "it's", "01"], [True, False], [7, -1, 2**62 + 1]])
def test_output_preserves_labels_and_includes_probabilities(run_cli, labels):
    y = np.array(labels)[PRICE.astype(int) % len(labels)]
    write_file(format_csv(HOUSES.assign(y=y)))
    assert "Task: classification" in run_cli(*TRAIN, "--target", "y").err
    estimator = gbdt.GBDTClassifier(20).fit(HOUSES, y)
    output = parse_output(
        run_cli("predict", "new.gbdt", "data.csv"), dtype={"prediction": y.dtype.type}
    )
    assert output.pop("prediction").tolist() == estimator.predict(HOUSES).tolist()
    assert list(output) == [f"probability_{label}" for label in sorted(labels)]
    assert_close(output, estimator.predict_proba(HOUSES))


def test_spreadsheet_formulas_are_escaped_unless_verbatim(run_cli):
    ids = ["=1+1", "@x", "-5", "a\nb"]
    write_file(format_csv(HOUSES[:4].assign(**{"=id": ids})))
    assert parse_output(run_cli(*PREDICT, "--keep", "=id"))["'=id"].tolist() == [
        "'=1+1",
        "'@x",
        *ids[2:],
    ]
    assert parse_output(run_cli(*PREDICT, "--keep", "=id", "--verbatim"))["=id"].tolist() == ids


def test_format_options_resolve_ambiguous_file(run_cli):
    row = HOUSES[1:2].assign(rooms=np.nan, city="São Paulo", built=pd.Timestamp("2021-11-02"))
    row["floor area"] = 2500
    text = format_csv(row, sep=":", date_format="%d/%m/%y", na_rep="-9").replace("2500", "2.500")
    write_file(text.encode("latin-1"))
    options = "--separator : --decimal comma --date-order dmy --missing=-9 --encoding latin-1"
    captured = run_cli(*PREDICT, *options.split())
    assert (parse_output(captured).prediction.tolist(), captured.err) == (
        MODEL.predict(row).tolist(),
        "",
    )


@pytest.mark.parametrize("unit", ["D", "s"])
def test_numeric_column_accepts_dates_only_if_trained_on_seconds(run_cli, unit):
    days = np.datetime64("2020-01-01") + np.arange(ROW_COUNT)
    write_file(
        format_csv(
            pd.DataFrame({"day": days.astype(f"M8[{unit}]").astype(int), "y": np.arange(ROW_COUNT)})
        )
    )
    run_cli(*TRAIN, "--target", "y")
    expected = run_cli("predict", "new.gbdt", "data.csv").out
    pd.DataFrame({"day": days, "y": 0}).to_csv("dates.csv", index=False)
    if unit == "s":
        assert run_cli("predict", "new.gbdt", "dates.csv").out == expected
        return
    train_command = *TRAIN, "--target", "y", "--validation"
    for command in (("predict", "new.gbdt"), ("evaluate", "new.gbdt"), train_command):
        assert "'day' contains dates or times" in run_cli(*command, "dates.csv", exit_code=1).err


def test_spreadsheet_serial_number_is_not_parsed_as_date(run_cli):
    run_cli(*TRAIN, "--target", "price")
    write_file(format_csv(HOUSES.assign(built=44197)))
    assert (
        "'44197' in row 1, which is not a date"
        in run_cli("predict", "new.gbdt", "data.csv", exit_code=1).err
    )


def test_model_without_feature_names_matches_columns_by_index(run_cli):
    X = RNG.normal(size=(50, 2))
    estimator = gbdt.GBDTRegressor(5).fit(X, X[:, 0])
    estimator.save("model.gbdt")
    write_file(format_csv(pd.DataFrame({"id": 1, "a": X[:, 0], "b": X[:, 1]})))
    np.testing.assert_array_equal(
        parse_output(run_cli(*PREDICT, "--keep=id")).prediction, estimator.predict(X)
    )
    write_file(format_csv(pd.DataFrame(X), header=False))
    np.testing.assert_array_equal(parse_output(run_cli(*PREDICT)).prediction, estimator.predict(X))


def test_multi_target_explanation_columns_include_target_names(tmp_path, capsys):
    table, model = tmp_path / "table.csv", str(tmp_path / "model")
    table.write_text("x,a,b\n" + "".join(f"{i},{i / 2},{-i / 4}\n" for i in range(50)))
    assert main(["train", str(table), "--target", "a,b", "--n-estimators", "2", "-o", model]) == 0
    capsys.readouterr()
    assert main(["predict", model, str(table), "--explain"]) == 0
    assert "expected_a,expected_b,shap_x_a,shap_x_b" in capsys.readouterr().out


def test_parquet_directory_is_one_table(run_cli):
    rows = TABLE.sort_values("garden", kind="stable")
    rows.to_parquet("parts", partition_cols=["garden"], index=False)
    assert_close(
        parse_output(run_cli("predict", "model.gbdt", "parts")).prediction, MODEL.predict(rows)
    )
    assert (
        "input directory"
        in run_cli("predict", "model.gbdt", "parts", "-o", "parts/a", exit_code=2).err
    )
