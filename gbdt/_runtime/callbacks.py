"""Per-round monitoring: the progress bar, the log and user callbacks."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from gbdt import _core
from gbdt._runtime.pickling import VersionedState, set_module

T = TypeVar("T")
RoundHook = Callable[[int, int, int, dict[tuple[str, str], float]], bool]


@set_module("gbdt")
@dataclass(frozen=True)
class Round(VersionedState):
    """The training progress that a callback receives after each boosting round.

    Attributes
    ----------
    number : int
        The number of completed rounds.
    limit : int
        The maximum number of rounds.
    metrics : dict
        The latest metric values by dataset and metric name, such as
        `metrics["validation"]["log_loss"]`.
    """

    number: int
    limit: int
    metrics: dict[str, dict[str, float]]
    # Not a field, so that `dataclasses.asdict` returns only the progress.
    _rate_overrides: ClassVar[_core.LearningRateOverrides | None] = None

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_rate_overrides": None}

    def set_learning_rate(self, rate: float) -> None:
        """Set the learning rate of the next round and all later ones, replacing any schedule."""
        if self._rate_overrides is None:
            raise RuntimeError(
                "set_learning_rate requires a fit of GBDTRegressor, GBDTClassifier or GBDTRanker"
            )
        self._rate_overrides.set_rate(self.number, rate)


Callback = Callable[[Round], bool | None]


def is_verbose(verbose: bool | int | None) -> bool:
    """Whether a `verbose` parameter enables output. As in LightGBM, negative values are silent."""
    return verbose is not None and bool(verbose > 0)


def nest_metrics(values: Mapping[tuple[str, str], T]) -> dict[str, dict[str, T]]:
    """Converts `{(dataset_name, metric): value}` to `{dataset_name: {metric: value}}`."""
    nested_metrics: dict[str, dict[str, T]] = {}
    for (dataset_name, metric), value in values.items():
        nested_metrics.setdefault(dataset_name, {})[metric] = value
    return nested_metrics


class RoundMonitor(NamedTuple):
    """The functions that the core calls during a fit."""

    on_round_end: RoundHook | None  # returns True to stop training
    write_log_line: Callable[[str], None]


@contextmanager
def monitor_rounds(
    callbacks: Sequence[Callback],
    show_progress: bool,
    rate_overrides: _core.LearningRateOverrides | None = None,
) -> Iterator[RoundMonitor]:
    """Yields the hooks that run `callbacks`, and write the progress bar and the log.

    With early stopping, the bar's total is an estimate that the core updates in each round.
    """
    with ExitStack() as stack:
        progress_bar = None
        if show_progress:
            from tqdm.auto import tqdm

            progress_bar = stack.enter_context(tqdm(desc="Boosting", unit=" rounds"))

        def make_round(number: int, limit: int, metrics: dict[tuple[str, str], float]) -> Round:
            state = Round(number, limit, nest_metrics(metrics))
            object.__setattr__(state, "_rate_overrides", rate_overrides)
            return state

        def report_round(
            number: int, limit: int, expected_count: int, metrics: dict[tuple[str, str], float]
        ) -> bool:
            if progress_bar is not None:
                progress_bar.total = max(expected_count, number)
                progress_bar.set_postfix(
                    {" ".join(key): value for key, value in metrics.items()}, refresh=False
                )
                progress_bar.update(number - progress_bar.n)
            results = [callback(make_round(number, limit, metrics)) for callback in callbacks]
            return any(isinstance(result, bool | np.bool_) and result for result in results)

        def write_log_line(line: str) -> None:
            (print if progress_bar is None else progress_bar.write)(line, file=sys.stderr)

        yield RoundMonitor(report_round if show_progress or callbacks else None, write_log_line)
        if progress_bar is not None:
            progress_bar.total = progress_bar.n
