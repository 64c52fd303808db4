"""The callbacks of `train`, `cv` and the estimators."""

import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from gbdt._runtime import PathLike, write_atomically

_MAXIMIZED_METRICS = "auc", "aucpr", "pre", "map", "ndcg", "interval-regression-accuracy"


class TrainingCallback:
    """The base class of callbacks. `before_iteration` and `after_iteration` return True to stop."""

    # By data set and metric, the value of each iteration. In `cv` it is a mean and a deviation.
    EvalsLog = dict[str, dict[str, list[Any]]]

    def before_training(self, model: Any) -> Any:
        return model

    def after_training(self, model: Any) -> Any:
        return model

    def before_iteration(self, model: Any, epoch: int, evals_log: EvalsLog) -> bool:
        return False

    def after_iteration(self, model: Any, epoch: int, evals_log: EvalsLog) -> bool:
        return False


class LearningRateScheduler(TrainingCallback):
    """After iteration `epoch`, sets the learning rate to entry or value `epoch` of the schedule."""

    def __init__(self, learning_rates: Callable[[int], float] | Sequence[float]) -> None:
        self.learning_rates = (
            learning_rates if callable(learning_rates) else learning_rates.__getitem__
        )

    def after_iteration(self, model: Any, epoch: int, evals_log: TrainingCallback.EvalsLog) -> bool:
        model.set_param("learning_rate", self.learning_rates(epoch))
        return False


class EarlyStopping(TrainingCallback):
    """Stops after `rounds` iterations in which a metric has not improved by `min_delta`.

    The default is the last metric of the last data set. `save_best` discards the iterations after
    the best one.
    """

    def __init__(
        self,
        *,
        rounds: int,
        metric_name: str | None = None,
        data_name: str | None = None,
        maximize: bool | None = None,
        save_best: bool | None = False,
        min_delta: float = 0.0,
    ) -> None:
        if min_delta < 0:
            raise ValueError(f"min_delta must not be negative, but is {min_delta}")
        self.rounds, self.metric_name, self.data = rounds, metric_name, data_name
        self.maximize, self.save_best, self.min_delta = maximize, save_best, min_delta

    def before_training(self, model: Any) -> Any:
        if self.save_best and hasattr(model, "cvfolds"):
            raise ValueError("save_best cannot be used in cv")
        self._best_loss: float | None = None
        self.current_rounds = 0
        return model

    def after_iteration(self, model: Any, epoch: int, evals_log: TrainingCallback.EvalsLog) -> bool:
        history = _select_entry(evals_log, self.data, "validation set")[1]
        metric_name, values = _select_entry(history, self.metric_name, "metric")
        score = float(values[-1][0] if isinstance(values[-1], tuple) else values[-1])
        maximize = self.maximize
        if maximize is None:
            maximize = metric_name != "mape" and metric_name.startswith(_MAXIMIZED_METRICS)
        loss = -score if maximize else score
        self.current_rounds += 1
        if self._best_loss is None or loss < self._best_loss - self.min_delta:
            self._best_loss, self.current_rounds = loss, 0
            model.set_attr(best_score=score, best_iteration=model.num_boosted_rounds() - 1)
        return self.current_rounds >= self.rounds

    def after_training(self, model: Any) -> Any:
        if not self.save_best:
            return model
        best_model = model[: model.best_iteration + 1]
        best_model.set_attr(best_iteration=model.best_iteration, best_score=model.best_score)
        return best_model


class EvaluationMonitor(TrainingCallback):
    """Prints the metrics every `period` iterations, and after the last one."""

    def __init__(
        self,
        rank: int = 0,
        period: int = 1,
        show_stdv: bool = False,
        logger: Callable[[str], None] | None = None,
    ) -> None:
        self.period, self.show_stdv, self.logger = period, show_stdv, logger
        self._pending_line = ""

    def after_iteration(self, model: Any, epoch: int, evals_log: TrainingCallback.EvalsLog) -> bool:
        entries = "".join(
            f"\t{name}-{metric}:{self._format_score(values[-1])}"
            for name, history in evals_log.items()
            for metric, values in history.items()
        )
        self._pending_line = entries and f"[{epoch}]{entries}"
        if epoch % self.period == 0:
            self._write_pending_line()
        return False

    def after_training(self, model: Any) -> Any:
        self._write_pending_line()
        return model

    def _format_score(self, score: Any) -> str:
        parts = score[: 1 + self.show_stdv] if isinstance(score, tuple) else [score]
        return "+".join(f"{part:.5f}" for part in parts)

    def _write_pending_line(self) -> None:
        if self._pending_line and self.logger is not None:
            self.logger(self._pending_line + "\n")
        elif self._pending_line:
            print(self._pending_line)
        self._pending_line = ""


class TrainingCheckPoint(TrainingCallback):
    """Saves the model in `directory` every `interval` iterations."""

    default_format = "ubj"

    def __init__(
        self, directory: PathLike, name: str = "model", as_pickle: bool = False, interval: int = 100
    ) -> None:
        self.directory, self.name = Path(directory), name
        self.as_pickle, self.interval = as_pickle, interval

    def after_iteration(self, model: Any, epoch: int, evals_log: TrainingCallback.EvalsLog) -> bool:
        if epoch > 0 and epoch % self.interval == 0:
            stem = f"{self.name}_{model.num_boosted_rounds() - 1}"
            if self.as_pickle:
                write_atomically(self.directory / f"{stem}.pkl", pickle.dumps(model))
            else:
                model.save_model(self.directory / f"{stem}.{self.default_format}")
        return False


def _select_entry(entries: dict[str, Any], name: str | None, description: str) -> tuple[str, Any]:
    """Returns the entry `name`, or by default the last one."""
    name = name or next(reversed(entries), None)
    if name is None or name not in entries:
        raise ValueError(
            f"early stopping requires a {description}"
            + (f" called {name!r}, but has only {list(entries)}" if name else "")
        )
    return name, entries[name]
