"""Runs the CUDA tests on the emulator, or on a real device if GBDT_TEST_GPU is set."""

import os

import pytest

from tests.support.cuda import USES_GPU, build_emulator


@pytest.fixture(scope="session")
def emulator_path(tmp_path_factory):
    directory = tmp_path_factory.getbasetemp()
    is_xdist_worker = "PYTEST_XDIST_WORKER" in os.environ
    return str(build_emulator(directory.parent if is_xdist_worker else directory))


@pytest.fixture(autouse=True)
def select_library(request, monkeypatch):
    if not USES_GPU:
        monkeypatch.setenv("GBDT_CUDA_LIBRARY", request.getfixturevalue("emulator_path"))
