"""Threads, instruction sets, processes, signals and time limits."""

import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.base import clone

import gbdt
from tests.support.datasets import make_problem
from tests.support.fingerprints import compute_fingerprints
from tests.support.subprocesses import run_preloaded_python, run_python

INSTRUCTION_SETS = ["scalar", "baseline", "avx2", "avx512"]


@pytest.fixture(scope="module")
def expected_fingerprints():
    return compute_fingerprints(1)


@pytest.mark.parametrize("n_jobs", [2, 3, 7])
def test_model_is_independent_of_thread_count(expected_fingerprints, n_jobs):
    assert compute_fingerprints(n_jobs) == expected_fingerprints


@pytest.mark.parametrize("name", INSTRUCTION_SETS)
def test_model_is_independent_of_instruction_set(expected_fingerprints, name):
    if INSTRUCTION_SETS.index(name) > INSTRUCTION_SETS.index(gbdt.instruction_set()):
        pytest.skip(f"this processor has no {name}")
    code = """
        import gbdt
        from tests.support.fingerprints import compute_fingerprints
        print(gbdt.instruction_set(), compute_fingerprints())
    """
    assert run_preloaded_python(code, GBDT_SIMD=name) == f"{name} {expected_fingerprints}"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/cpuinfo")
def test_default_instruction_set_matches_the_processor_flags():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    expected = "baseline"
    if flags >= {"avx2", "bmi1", "bmi2", "popcnt"}:
        avx512_flags = {"avx512bw", "avx512dq", "avx512vl", "avx512vbmi", "avx512_vbmi2"}
        expected = "avx512" if flags >= avx512_flags else "avx2"
    code = "import gbdt; print(gbdt.instruction_set())"
    assert run_python(code, GBDT_SIMD="") == expected


def test_unknown_instruction_set_fails_import():
    with pytest.raises(RuntimeError, match="GBDT_SIMD=sse9 is not one of"):
        run_python("import gbdt", GBDT_SIMD="sse9")


def test_random_state_determines_subsample():
    estimator, X, y = make_problem("binary", 1000, n_estimators=3, subsample=0.5)
    models = [
        estimator.set_params(random_state=seed).fit(X, y).model_.to_bytes() for seed in (1, 2, 1)
    ]
    assert models[0] == models[2] != models[1]


def test_forked_child_can_fit_while_parent_thread_is_fitting():
    code = """
        import os, threading
        from tests.support.datasets import make_problem
        estimator, X, y = make_problem("binary", 20_000, n_estimators=10, n_jobs=2)
        expected = estimator.fit(X, y).predict_proba(X)
        background_estimator = make_problem("binary", 20_000, n_estimators=1000, n_jobs=2)[0]
        thread = threading.Thread(target=background_estimator.fit, args=(X, y))
        thread.start()
        if os.fork() == 0:
            os._exit(int((estimator.fit(X, y).predict_proba(X) != expected).any()))
        print(os.wait()[1])
        thread.join()
    """
    assert run_preloaded_python(code) == "0"


def test_concurrent_fit_and_predict_are_thread_safe():
    estimator, X, y = make_problem("multiclass", 5000, n_estimators=10)
    expected = estimator.fit(X, y).predict_proba(X)

    def fit_or_predict(index):
        return (clone(estimator).fit(X, y) if index % 2 else estimator).predict_proba(X)

    with ThreadPoolExecutor(8) as pool:
        for actual in pool.map(fit_or_predict, range(24)):
            np.testing.assert_array_equal(actual, expected)


def test_fit_releases_gil():
    estimator, X, y = make_problem("binary", 20_000, n_estimators=10**6, time_limit=0.5, n_jobs=1)
    thread = threading.Thread(target=estimator.fit, args=(X, y))
    thread.start()
    iteration_count = 0
    while thread.is_alive():
        iteration_count += 1
        time.sleep(0.002)
    assert iteration_count > 30


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_default_thread_count_respects_cpu_affinity():
    code = """
        import os, gbdt
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(gbdt._core.get_available_cpu_count())
    """
    assert run_python(code) == "1"


def test_default_thread_count_respects_joblib_workers():
    worker_count = joblib.cpu_count()
    get_cpu_count = joblib.delayed(lambda: __import__("gbdt")._core.get_available_cpu_count())
    assert joblib.Parallel(max(worker_count, 2))(get_cpu_count() for _ in range(2)) == [1, 1]


@pytest.mark.parametrize("phase", ["binning", "boosting", "predicting"])
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_sigint_interrupts_promptly_and_preserves_fitted_model(phase, n_jobs):
    estimator, X, y = make_problem("regression", 3000, n_estimators=2000, n_jobs=n_jobs)
    expected = estimator.fit(X, y).predict(X)
    tall_table = np.broadcast_to(X[0], (50_000_000, X.shape[1]))
    wide_table = np.broadcast_to(np.float32(1), (2_000_000, 2000))
    run_phase = {
        "binning": lambda: estimator.fit(wide_table, wide_table[:, 0]),
        "boosting": lambda: estimator.set_params(n_estimators=10**6).fit(X, y),
        "predicting": lambda: estimator.predict(tall_table),
    }[phase]
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        run_phase()
    assert time.monotonic() - start < 1.2
    np.testing.assert_array_equal(estimator.predict(X), expected)


@pytest.mark.parametrize("task", ["regression", "multiclass"])
def test_time_limit_stops_at_round_boundary(task):
    estimator, X, y = make_problem(task, 30_000, n_estimators=10**6, time_limit=0.3)
    start = time.monotonic()
    estimator.fit(X, y)
    assert time.monotonic() - start < 1.3
    fixed_rounds_estimator = clone(estimator).set_params(
        n_estimators=estimator.n_iter_, time_limit=None
    )
    assert fixed_rounds_estimator.fit(X, y).model_.to_bytes() == estimator.model_.to_bytes()


def test_time_limit_shorter_than_one_round_raises():
    wide_table = np.broadcast_to(np.float32(1), (2_000_000, 2000))
    with pytest.raises(TimeoutError, match=r"time_limit=0\.05"):
        gbdt.GBDTRegressor(time_limit=0.05).fit(wide_table, wide_table[:, 0])
