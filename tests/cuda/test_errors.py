"""An unusable device, an unsupported input and a cancelled fit each end with a clear error."""

import ctypes.util
import os
import pickle
import signal
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import gbdt
from tests.support.cuda import get_array_libraries, make_device_array
from tests.support.datasets import make_problem
from tests.support.subprocesses import run_preloaded_python, run_python

FIT_AND_PRINT_ERROR = """
    import numpy as np
    from gbdt import _core
    from gbdt._data import TrainingInput, make_source

    X = np.random.default_rng(0).random((200_000, 10))
    data = TrainingInput(make_source(X, None, 1), _core.Task.regression, X[:, 0])
    try:
        _core.train_gradient_boosting(data, {"n_estimators": 1, "device": "cuda"})
    except Exception as error:
        print(f"{type(error).__name__}: {error}")
"""


@pytest.mark.parametrize(
    ("variable", "value", "expected_message"),
    [
        ("GBDT_CUDA_LIBRARY", "missing.so", "RuntimeError: device='cuda' needs libgbdt_cuda"),
        ("GBDT_EMULATOR_DRIVER_VERSION", "0", "RuntimeError: device='cuda' needs an NVIDIA driver"),
        (
            "GBDT_EMULATOR_DRIVER_VERSION",
            "12040",
            "RuntimeError: the NVIDIA driver is too old: it supports CUDA 12.4, and gbdt was built "
            "with CUDA 13.0",
        ),
        ("GBDT_EMULATOR_COMPUTE_CAPABILITY", "75", "RuntimeError: CUDA device 0 has compute capab"),
        ("GBDT_EMULATOR_MEMORY_BYTES", "12000000", "MemoryError: CUDA device 0 has too little mem"),
        ("GBDT_EMULATOR_FAULTY_SQRT", "1", "RuntimeError: CUDA device 0 trained a test model that"),
    ],
)
def test_unusable_device(emulator_path, variable, value, expected_message):
    environment = {"GBDT_CUDA_LIBRARY": emulator_path, variable: value}
    assert run_python(FIT_AND_PRINT_ERROR, **environment).startswith(expected_message)


def test_installed_library_reports_a_missing_driver(monkeypatch):
    if not Path(gbdt.get_library_dir(), "libgbdt_cuda.so").exists():
        pytest.skip("the package was built without nvcc")
    if ctypes.util.find_library("cuda"):
        pytest.skip("a driver is installed")
    monkeypatch.delenv("GBDT_CUDA_LIBRARY")
    assert "needs an NVIDIA driver" in run_python(FIT_AND_PRINT_ERROR)


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", "cuda:0x", "CUDA", 0, None])
def test_invalid_device_name(device):
    estimator, X, y = make_problem("regression", 50, n_estimators=1)
    with pytest.raises(ValueError, match=r"device must be 'cpu', 'cuda' or"):
        estimator.fit(X, y).model_.predict(X, device=device)
    with pytest.raises(ValueError, match=r"device must be 'cpu', 'cuda' or"):
        estimator.set_params(device=device).fit(X, y)


def test_missing_device_index():
    estimator, X, y = make_problem("regression", 50, n_estimators=1, device="cuda:99")
    with pytest.raises(RuntimeError, match="device='cuda:99' does not exist"):
        estimator.fit(X, y)


def test_sparse_input_is_refused():
    X = sparse.csr_array(np.eye(20)[np.arange(300) % 20])
    y = X.sum(axis=1)
    model = gbdt.GBDTRegressor(1).fit(X, y).model_
    for call in [
        lambda: gbdt.GBDTRegressor(1, device="cuda").fit(X, y),
        lambda: gbdt.GBDTRegressor(1, device="cuda").fit(gbdt.Dataset(X), y),
        lambda: model.predict(X, device="cuda"),
    ]:
        with pytest.raises(ValueError, match="device='cuda' does not support a sparse X"):
            call()


@pytest.mark.parametrize("library", get_array_libraries())
def test_device_array_with_the_wrong_column_count(library):
    estimator, X, y = make_problem("regression", 100, n_estimators=1, device="cuda")
    device_X, narrow_X = make_device_array(library, X), make_device_array(library, X[:, :3])
    with pytest.raises(ValueError, match="X_val has 3 columns"):
        estimator.fit(device_X, y, X_val=narrow_X, y_val=y)
    with pytest.raises(ValueError, match="X has 3 features"):
        estimator.fit(device_X, y).predict(narrow_X)


def test_estimator_predicts_on_a_machine_without_a_gpu(tmp_path):
    estimator, X, y = make_problem("regression", 200, n_estimators=2, device="cuda")
    path = tmp_path / "estimator.pickle"
    path.write_bytes(pickle.dumps((estimator.fit(X, y), np.tile(X, (400, 1)))))
    code = f"""
        import pickle, pathlib
        estimator, X = pickle.loads(pathlib.Path({str(path)!r}).read_bytes())
        print(estimator.predict(X)[-1].hex())
    """
    assert (
        run_preloaded_python(code, GBDT_CUDA_LIBRARY="missing.so") == estimator.predict(X)[-1].hex()
    )


def test_time_limit_keeps_the_completed_rounds():
    estimator, X, y = make_problem("regression", 500, n_estimators=1, device="cuda")
    estimator.fit(X, y)  # initializes the device
    estimator.set_params(n_estimators=10_000_000, time_limit=1).fit(X, y)
    round_count = estimator.n_iter_
    assert 0 < round_count < 10_000_000
    expected = estimator.predict(X)
    estimator.set_params(n_estimators=round_count, time_limit=None, device="cpu")
    np.testing.assert_array_equal(estimator.fit(X, y).predict(X), expected)


def test_interrupt_cancels_the_fit_and_leaves_the_device_usable():
    estimator, X, y = make_problem("regression", 500, n_estimators=1, device="cuda")
    expected = estimator.fit(X, y).model_.to_bytes()
    previous_handler = signal.signal(signal.SIGALRM, lambda *_: os.kill(os.getpid(), signal.SIGINT))
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    try:
        with pytest.raises(KeyboardInterrupt):
            estimator.set_params(n_estimators=10_000_000).fit(X, y)
    finally:
        signal.signal(signal.SIGALRM, previous_handler)
    assert estimator.set_params(n_estimators=1).fit(X, y).model_.to_bytes() == expected
