"""The engine's losses as the drop-in modules use them, and the gradients of those that it lacks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from gbdt import _core
from gbdt._data import Array, TrainingInput
from gbdt.compat._shared.data import LabeledData

LabelFormat = Literal[
    "target", "binary", "sign", "class", "one_hot", "grade", "signed_time", "interval"
]


@dataclass(frozen=True)
class Objective:
    """An objective of LightGBM or XGBoost."""

    loss: str  # the engine's loss
    default_metric: str
    link: str = "identity"
    label_format: LabelFormat = "target"
    # For the loss 'custom': maps labels, raw scores and `parameter` to gradients and hessians.
    compute_gradients: Callable[[Array, Array, float], tuple[Any, Any]] | None = None

    @property
    def is_multiclass(self) -> bool:
        return self.label_format in ("class", "one_hot")


def apply_link(link: str, raw_scores: Array) -> Array:
    """Converts raw scores of shape (row_count, output_count) to predictions of the same shape."""
    if link == "step":
        return (raw_scores > 0).astype(np.float64)
    return raw_scores if link == "identity" else _core.apply_link(link, raw_scores)


def make_labeled_input(
    objective: Objective, data: LabeledData, output_count: int
) -> tuple[TrainingInput, str]:
    """Returns the labels of `data` in the engine's format, and the name of the matching loss."""
    task, label_format = _core.Task, objective.label_format
    if label_format == "interval":
        return TrainingInput(None, task.regression, get_interval_labels(data)), objective.loss
    labels = data._get_labels()
    if label_format == "signed_time":  # a negative time is right-censored
        labels = np.column_stack([np.abs(labels), labels > 0])
    elif label_format == "grade":
        query_ids = data._get_query_ids()
        if query_ids is None:
            raise ValueError("a ranking objective requires the group sizes of the data")
        return TrainingInput(None, task.ranking, labels, query_ids=query_ids), objective.loss
    elif label_format == "binary" and labels.ndim == 1:
        return make_class_input(labels, 2), "log_loss"
    elif label_format == "sign":
        return make_class_input((labels > 0).astype(np.float64), 2), "log_loss"
    elif objective.is_multiclass:
        if not np.isin(labels, np.arange(output_count)).all():
            raise ValueError(f"label must be an integer in [0, {output_count}), as num_class says")
        if label_format == "class" and output_count > 2:
            return make_class_input(labels, output_count), "log_loss"
        # For two classes, the engine's log loss has one output, but its soft-label loss has two.
        one_hot_task = task.classification if label_format == "class" else task.regression
        one_hot_labels = (labels[:, None] == np.arange(output_count)).astype(np.float64)
        return TrainingInput(None, one_hot_task, one_hot_labels), "cross_entropy"
    return TrainingInput(None, task.regression, labels), objective.loss


def make_class_input(labels: Array, class_count: int) -> TrainingInput:
    return TrainingInput(
        None,
        _core.Task.classification,
        labels,
        class_count=class_count,
        class_names=list(range(class_count)),
    )


def get_interval_labels(data: LabeledData) -> Array:
    if data._lower_bounds is None or data._upper_bounds is None:
        raise ValueError("survival:aft requires label_lower_bound and label_upper_bound")
    return np.column_stack([data._lower_bounds, data._upper_bounds])


def compute_huber_gradients(y: Array, scores: Array, delta: float) -> tuple[Any, Any]:
    return np.clip(scores - y, -delta, delta), 1.0


def compute_fair_gradients(y: Array, scores: Array, scale: float) -> tuple[Any, Any]:
    damping = scale / (np.abs(scores - y) + scale)
    return (scores - y) * damping, damping**2


def compute_pseudo_huber_gradients(y: Array, scores: Array, slope: float) -> tuple[Any, Any]:
    damping = 1 / np.hypot(1, (scores - y) / slope)
    return (scores - y) * damping, damping**3


def compute_squared_log_gradients(y: Array, scores: Array, _: float) -> tuple[Any, Any]:
    shifted_scores = np.maximum(scores + 1, 1e-6)
    errors = np.log(shifted_scores) - np.log1p(y)
    return errors / shifted_scores, np.maximum((1 - errors) / shifted_scores**2, 1e-6)


def compute_hinge_gradients(y: Array, scores: Array, _: float) -> tuple[Any, Any]:
    signs = 2 * y - 1
    is_inside_margin = signs * scores < 1
    return -signs * is_inside_margin, is_inside_margin
