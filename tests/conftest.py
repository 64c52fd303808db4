import gc
import os
import signal

import pytest

pytest.register_assert_rewrite("tests.support")

# Idle OpenMP and OpenBLAS threads sleep instead of spinning on a core that another pytest worker
# needs. The libraries read these variables when they are loaded. The thread counts are unchanged.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # the minimum: 2**4 cycles

# With the default of 700 allocations, the collector repeatedly traverses the imported libraries.
gc.set_threshold(50_000)


def pytest_configure():
    """Restores the SIGINT handler: tests send SIGINT, which shell background jobs ignore."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
