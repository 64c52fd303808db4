"""Atomic saves through Python and the command line. The C API shares their implementation."""

import os
import resource
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gbdt
from gbdt import _core

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 2)), columns=["x", "y"])
MODEL = gbdt.GBDTRegressor(20).fit(FRAME[["x"]], FRAME["y"]).model_


def start_command(directory, arguments, **options):
    FRAME.to_csv(directory / "data.csv", index=False)
    MODEL.save(directory / "model")
    environment = {"PYTHONPATH": str(Path(gbdt.__file__).parents[1]), "PYTHONUNBUFFERED": "1"}
    return subprocess.Popen(
        [sys.executable, "-B", "-m", "gbdt", *arguments.split()],
        cwd=directory,
        env=os.environ | environment,
        stderr=subprocess.PIPE,
        **options,
    )


def test_permissions_apply_from_the_first_byte(tmp_path):
    (path := tmp_path / "model").write_bytes(b"old")
    path.chmod(0o640)

    def generate_chunks():
        yield b"ne"
        assert [stat.S_IMODE(entry.stat().st_mode) for entry in tmp_path.iterdir()] == [0o640] * 2
        assert path.read_bytes() == b"old"
        yield b"w"

    _core.write_chunks_atomically(path, generate_chunks())
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", 0o640)


@pytest.mark.parametrize("target_exists", [True, False])
def test_symlinks_are_followed(tmp_path, target_exists):
    (tmp_path / "versions").mkdir()
    (tmp_path / "current").symlink_to("versions/latest")
    (tmp_path / "versions/latest").symlink_to("1")
    if target_exists:
        (tmp_path / "versions/1").touch()
    MODEL.save(tmp_path / "current")
    assert (tmp_path / "current").is_symlink()
    assert (tmp_path / "versions/1").read_bytes() == MODEL.to_bytes()


def test_fifo_is_written_directly(tmp_path):
    os.mkfifo(path := tmp_path / "fifo")
    with ThreadPoolExecutor(1) as executor:
        content = executor.submit(path.read_bytes)
        _core.write_chunks_atomically(path, [bytes(200_000), b"end"])
        assert content.result() == bytes(200_000) + b"end"
    assert path.is_fifo()


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_inherited_descriptor_preserves_existing_content(tmp_path):
    with open(tmp_path / "log", "ab", buffering=0) as log:
        log.write(b"first ")
        _core.write_chunks_atomically(f"/dev/fd/{log.fileno()}", [b"second"])
    assert (tmp_path / "log").read_bytes() == b"first second"


def test_error_names_the_requested_path(tmp_path):
    with pytest.raises(FileNotFoundError) as error:
        MODEL.save(path := tmp_path / "absent" / "model")
    assert error.value.filename == str(path)
    with pytest.raises(IsADirectoryError):
        MODEL.save(tmp_path)


@pytest.mark.parametrize(
    "arguments",
    ["predict model data.csv", "predict model data.csv -o out.parquet", "inspect model --json"],
)
def test_short_write_is_an_error(tmp_path, arguments):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    with open(tmp_path / "stdout", "wb") as stdout:
        process = start_command(tmp_path, arguments, stdout=stdout, preexec_fn=limit_file_size)
    assert b"File too large" in process.communicate()[1]
    assert process.returncode == 1
    assert sorted(os.listdir(tmp_path)) == ["data.csv", "model", "stdout"]


@pytest.mark.parametrize("signal_number", [signal.SIGHUP, signal.SIGTERM])
def test_termination_leaves_no_temporary_file(tmp_path, signal_number):
    arguments = "train data.csv --target y --n-estimators 1000000 -o model"
    with start_command(
        tmp_path, arguments, preexec_fn=lambda: signal.signal(signal_number, signal.SIG_DFL)
    ) as process:
        assert process.stderr.readline().startswith(b"Task")
        assert len(os.listdir(tmp_path)) == 3
        process.send_signal(signal_number)
        assert process.wait() == 130
    assert sorted(os.listdir(tmp_path)) == ["data.csv", "model"]
    assert (tmp_path / "model").read_bytes() == MODEL.to_bytes()
