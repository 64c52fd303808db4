"""The gbdt command as a process: its output files, signals, progress and imports."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import gbdt
from tests.support.cli import (
    HOUSES,
    PREDICT,
    ROW_COUNT,
    TRAIN,
    format_csv,
    write_file,
)


def test_progress_is_shown_only_on_a_terminal(run_cli, monkeypatch):
    assert run_cli(*PREDICT).err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert f"Predicting: {ROW_COUNT} rows" in run_cli(*PREDICT).err
    assert "20/20" in run_cli(*TRAIN, "--target", "price").err
    assert run_cli(*PREDICT, "--quiet").err == ""


def test_late_error_or_sigterm_preserves_existing_output(run_cli, monkeypatch):
    monkeypatch.setattr("gbdt._cli.tokenizer._MIN_BLOCK_SIZE", 1)
    write_file(format_csv(pd.concat([HOUSES] * 25)) + "1,many,1234,Oslo,2020-01-01,True\n")
    write_file("old", "out.csv")
    assert "'many' in row 3001" in run_cli(*PREDICT, "-o", "out.csv", exit_code=1).err
    monkeypatch.setattr(gbdt.Model, "predict", lambda *_, **__: signal.raise_signal(signal.SIGTERM))
    run_cli(*PREDICT, "-o", "out.csv", exit_code=130)
    assert sorted(os.listdir()) == ["data.csv", "model.gbdt", "out.csv"]
    assert Path("out.csv").read_text() == "old"


def test_output_symlink_to_model_is_rejected(run_cli):
    os.symlink("model.gbdt", "link")
    assert "would overwrite model.gbdt" in run_cli(*PREDICT, "-o", "link", exit_code=2).err


def test_missing_optional_dependency_is_named_in_error(run_cli, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("gbdt._cli.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "pip install pyarrow" in run_cli(*PREDICT, exit_code=1).err
    run_cli("inspect", "model.gbdt")


@pytest.mark.usefixtures("run_cli")
def test_broken_pipe_exits_silently():
    reader, writer = os.pipe()
    os.close(reader)
    environment = os.environ | {"PYTHONPATH": str(Path(gbdt.__file__).parent.parent)}
    command = [sys.executable, "-m", "gbdt", *PREDICT]
    process = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, env=environment)
    os.close(writer)
    assert (process.returncode, process.stderr) == (0, b"")


def test_inspect_writes_json_as_utf8_with_any_stdout_encoding(tmp_path):
    frame = pd.DataFrame({"größe 数 😀": range(50)})
    model = gbdt.GBDTRegressor(1).fit(frame, frame.index).model_
    model.save(tmp_path / "model.gbdt")
    environment = os.environ | {
        "PYTHONPATH": str(Path(gbdt.__file__).parent.parent),
        "PYTHONIOENCODING": "cp1252",
    }
    command = [sys.executable, "-m", "gbdt", "inspect", tmp_path / "model.gbdt", "--json"]
    output = subprocess.run(command, capture_output=True, env=environment, check=True).stdout
    assert json.loads(output) == json.loads(model.to_json())


@pytest.mark.usefixtures("run_cli")
@pytest.mark.parametrize(
    "arguments",
    [
        (*TRAIN, "--target", "price"),
        (*TRAIN, "--target", "price", "--learner", "extra-trees"),
        PREDICT,
    ],
)
def test_commands_do_not_import_scikit_learn(arguments):
    environment = os.environ | {"PYTHONPATH": str(Path(gbdt.__file__).parent.parent)}
    command = [sys.executable, "-X", "importtime", "-m", "gbdt", *arguments]
    imports = subprocess.run(command, capture_output=True, env=environment, check=True).stderr
    assert b"pyarrow" in imports
    assert b"sklearn" not in imports
