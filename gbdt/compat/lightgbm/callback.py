"""The callbacks of `train` and `cv`. A callback is any function of a `CallbackEnv`."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gbdt.compat.lightgbm._parameters import PARAMETER_TABLE


class _EvalFields(NamedTuple):
    dataset_name: str
    metric_name: str
    metric_value: float
    maximize: bool
    metric_std_dev: float | None = None


class EvalResult(_EvalFields):
    """The value of one metric on one data set. It has a fifth element only in `cv`."""

    __slots__ = ()

    def is_cv_result(self) -> bool:
        return self.metric_std_dev is not None

    def __len__(self) -> int:
        return 5 if self.is_cv_result() else 4

    def __iter__(self) -> Iterator[Any]:
        return iter(self[: len(self)])


@dataclass
class CallbackEnv:
    """The state of training. `iteration` counts from 0, and includes those of `init_model`."""

    model: Any
    params: dict[str, Any]
    iteration: int
    begin_iteration: int
    end_iteration: int
    evaluation_result_list: list[EvalResult] | None


class EarlyStopException(Exception):
    """A callback raises this to stop training. `best_iteration` counts from 0."""

    def __init__(self, best_iteration: int, best_score: Sequence[Any]) -> None:
        super().__init__(best_iteration, best_score)
        self.best_iteration, self.best_score = best_iteration, best_score


def _format_results(results: Sequence[EvalResult], shows_std: bool = True) -> str:
    return "\t".join(
        f"{result.dataset_name}'s {result.metric_name}: {result.metric_value:g}"
        + (f" + {result.metric_std_dev:g}" if shows_std and result.is_cv_result() else "")
        for result in results
    )


@dataclass(eq=False)
class _LogEvaluation:
    period: int
    shows_std: bool
    order = 10

    def __call__(self, env: CallbackEnv) -> None:
        results = env.evaluation_result_list
        if results and self.period > 0 and (env.iteration + 1) % self.period == 0:
            print(f"[{env.iteration + 1}]\t{_format_results(results, self.shows_std)}")


@dataclass(eq=False)
class _RecordEvaluation:
    history: dict[str, dict[str, list[float]]]
    order = 20

    def __call__(self, env: CallbackEnv) -> None:
        if env.iteration == env.begin_iteration:
            self.history.clear()
        for result in env.evaluation_result_list or []:
            name, values = result.metric_name, {result.metric_name: result.metric_value}
            if result.metric_std_dev is not None:
                values = {f"{name}-mean": values[name], f"{name}-stdv": result.metric_std_dev}
            for key, value in values.items():
                self.history.setdefault(result.dataset_name, {}).setdefault(key, []).append(value)


@dataclass(eq=False)
class _ResetParameter:
    schedules: dict[str, Any]
    order = 10
    before_iteration = True

    def __call__(self, env: CallbackEnv) -> None:
        index, iteration_count = (
            iteration - env.begin_iteration for iteration in (env.iteration, env.end_iteration)
        )
        parameters = {}
        for name, schedule in self.schedules.items():
            if not callable(schedule) and len(schedule) != iteration_count:
                raise ValueError(
                    f"{name} has {len(schedule)} values, but num_boost_round is {iteration_count}"
                )
            parameters[name] = schedule(index) if callable(schedule) else schedule[index]
        env.model.reset_parameter(parameters)
        env.params.update(parameters)


class _BestResult(NamedTuple):
    loss: float  # the metric, negated if it is maximized
    iteration: int
    results: list[EvalResult]


@dataclass(eq=False)
class _EarlyStopping:
    stopping_rounds: int
    first_metric_only: bool
    verbose: bool
    min_delta: Any
    order = 30
    _is_enabled: bool = False
    _best_results: dict[int, _BestResult] = field(default_factory=dict)

    def __call__(self, env: CallbackEnv) -> None:
        results = env.evaluation_result_list or []
        if env.iteration == env.begin_iteration:
            self._start(env)
        if not self._is_enabled:
            return
        metric_names = list(dict.fromkeys(result.metric_name for result in results))
        for index, result in enumerate(results):
            loss = -result.metric_value if result.maximize else result.metric_value
            min_delta = self._get_min_delta(metric_names, result.metric_name)
            best = self._best_results.get(index)
            if best is None or loss < best.loss - min_delta:
                best = self._best_results[index] = _BestResult(loss, env.iteration, results)
            is_skipped = self.first_metric_only and result.metric_name != metric_names[0]
            if is_skipped or result.dataset_name == env.model._train_data_name:
                continue
            has_timed_out = env.iteration - best.iteration >= self.stopping_rounds
            if has_timed_out or env.iteration == env.end_iteration - 1:
                if self.verbose:
                    reason = "Early stopping" if has_timed_out else "Reached the last iteration"
                    print(f"{reason}, best iteration is:")
                    print(f"[{best.iteration + 1}]\t{_format_results(best.results)}")
                raise EarlyStopException(best.iteration, best.results)

    def _start(self, env: CallbackEnv) -> None:
        self._best_results = {}
        self._is_enabled = self.stopping_rounds > 0
        if not self._is_enabled:
            return
        if not env.evaluation_result_list:
            raise ValueError("early stopping requires a validation set and a metric")
        if str(PARAMETER_TABLE.resolve_aliases(env.params).get("boosting")).lower() == "dart":
            warnings.warn("early stopping is disabled, because boosting is 'dart'", stacklevel=2)
            self._is_enabled = False

    def _get_min_delta(self, metric_names: list[str], name: str) -> Any:
        if not isinstance(self.min_delta, list):
            return self.min_delta
        if len(self.min_delta) <= 1:
            return sum(self.min_delta)
        if len(self.min_delta) != len(metric_names):
            raise ValueError(f"min_delta must have a value for each of {metric_names}")
        return self.min_delta[metric_names.index(name)]


def log_evaluation(period: int = 1, show_stdv: bool = True) -> _LogEvaluation:
    """Return a callback that prints the metrics every `period` iterations."""
    return _LogEvaluation(period, show_stdv)


def record_evaluation(eval_result: dict[str, Any]) -> _RecordEvaluation:
    """Return a callback that stores the metrics in `eval_result`, by data set and by metric."""
    return _RecordEvaluation(eval_result)


def reset_parameter(**kwargs: Any) -> _ResetParameter:
    """Return a callback that sets parameters from lists, or from functions of the iteration."""
    return _ResetParameter(kwargs)


def early_stopping(
    stopping_rounds: int,
    first_metric_only: bool = False,
    verbose: bool = True,
    min_delta: float | list[float] = 0.0,
) -> _EarlyStopping:
    """Return a callback that stops when a validation metric stops improving by `min_delta`."""
    return _EarlyStopping(stopping_rounds, first_metric_only, verbose, min_delta)
