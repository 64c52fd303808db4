"""Prints the duration of each training phase for `verbose=2`."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from gbdt import _core


@contextmanager
def report_phase_times(verbose: bool | int | None) -> Iterator[_core.PhaseTimer | None]:
    """Yields a timer for the core and then prints it to stderr, or None if `verbose` < 2."""
    if verbose is None or verbose < 2:
        yield None
        return
    timer = _core.make_phase_timer()
    start_time = time.perf_counter()
    yield timer
    rows = [*timer.get_phase_seconds(), ("elapsed", time.perf_counter() - start_time)]
    print("Seconds in each phase, summed over concurrent folds and trees:", file=sys.stderr)
    for name, seconds in rows:
        print(f"  {name:<22}{seconds:9.3f}", file=sys.stderr)
