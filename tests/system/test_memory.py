"""Memory leaks and out-of-memory handling."""

import sys

import pytest

from tests.support.subprocesses import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and glibc's heap")


def test_repeated_fit_and_predict_do_not_leak():
    code = """
        import ctypes, gc, os, sys
        import numpy as np, pyarrow as pa, bagging, gbdt

        class Heap(ctypes.Structure):  # mallinfo2(3)
            _fields_ = [("fields", ctypes.c_size_t * 10)]

        mallinfo2 = ctypes.CDLL(None).mallinfo2
        mallinfo2.restype = Heap

        def measure_usage():
            sys._clear_type_cache()  # it retains the strings of recent attribute lookups
            gc.collect()
            counts = mallinfo2().fields
            handles = (len(os.listdir(f"/proc/self/{kind}")) for kind in ("fd", "task"))
            return np.array([counts[4] + counts[7], sys.getallocatedblocks(), sum(handles)])

        x = np.arange(60)
        tables = x[:, None] / 2, pa.table({"x": x, "text": (x % 40).astype(str)})
        estimators = (
            gbdt.GBDTClassifier(2),
            gbdt.GBDTRegressor(2, loss="huber", early_stopping=True),
            bagging.RandomForestClassifier(2, n_jobs=2),
        )

        def run_cycles(count):
            for cycle in range(count):
                X = tables[cycle % 2]
                data = estimators[cycle % 3].fit(X, x % 3).model_.to_bytes()
                model = gbdt.Model.from_bytes(data)
                model.predict(X), model.predict(X[:1]), model.shap_values(X[:2])
                try:
                    gbdt.Model.from_bytes(data[:-1])
                except ValueError:
                    pass

        run_cycles(300)
        before = measure_usage()
        run_cycles(1200)
        print(*measure_usage() - before)
    """
    # mallinfo2 counts the freed chunks of the per-thread cache as allocated.
    output = run_python(code, GLIBC_TUNABLES="glibc.malloc.tcache_count=0")
    heap_bytes, object_count, handle_count = map(int, output.split())
    assert heap_bytes < 6000  # leaking 32 bytes in every sixth cycle would exceed this
    assert object_count < 120
    assert handle_count <= 0


def test_fit_raises_recoverable_memory_error_under_address_space_limit():
    code = """
        import resource
        import numpy as np, bagging, gbdt

        X = np.random.default_rng(0).random((100_000, 20), np.float32)
        y = X[:, 0] + X[::-1, 1]
        soft, hard = resource.getrlimit(resource.RLIMIT_AS)
        for estimator in (
            gbdt.GBDTRegressor(2, max_leaf_nodes=500, n_jobs=2),
            gbdt.GBDTRegressor(effort="quick", learning_rate=1, n_iter_no_change=1, n_jobs=2),
            bagging.RandomForestRegressor(2, max_features=2, n_jobs=2, random_state=0),
            gbdt.AdaBoostRegressor(n_estimators=2, random_state=0),
        ):
            failure_count = 0
            for headroom in range(1 << 19, 1 << 30, 3 << 19):
                page_count = int(open("/proc/self/statm").read().split()[0])
                used_bytes = page_count * resource.getpagesize()
                resource.setrlimit(resource.RLIMIT_AS, (used_bytes + headroom, hard))
                try:
                    estimator.fit(X, y)
                    break
                except MemoryError:
                    failure_count += 1
                finally:
                    resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
            model_bytes = estimator.model_.to_bytes()
            print(failure_count > 0 and model_bytes == estimator.fit(X, y).model_.to_bytes())
    """
    assert run_python(code, MALLOC_ARENA_MAX="1").split() == ["True"] * 4
