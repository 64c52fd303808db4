"""XGBoost's global options. None of them affects this module, which writes no log."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_OPTIONS: dict[str, Any] = {"verbosity": 1, "use_rmm": False, "use_cuda_async_pool": False}


def get_config() -> dict[str, Any]:
    """Return the global options."""
    return dict(_OPTIONS)


def set_config(**new_config: Any) -> None:
    """Set global options. Pass `nthread` to `train` or to the estimator instead."""
    if unknown_names := sorted(new_config.keys() - _OPTIONS.keys()):
        raise ValueError(f"the global options are {list(_OPTIONS)}, not {unknown_names}")
    _OPTIONS.update(new_config)


@contextmanager
def config_context(**new_config: Any) -> Iterator[None]:
    """Set global options for the duration of a `with` block."""
    previous_config = get_config()
    set_config(**new_config)
    try:
        yield
    finally:
        set_config(**previous_config)
