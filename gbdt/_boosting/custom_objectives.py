"""Adapters for loss functions and metrics written in Python."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gbdt._data import Array, squeeze_column
from gbdt._runtime import CompiledLoss


@dataclass(frozen=True)
class CustomLoss:
    function: Callable[[Array, Array], Any]
    is_classification: bool

    def __call__(self, y: Array, raw: Array) -> tuple[Array, Array]:
        y, raw = squeeze_column(y), squeeze_column(raw)
        # The search for the base scores may overflow the loss, and recovers from that.
        with np.errstate(over="ignore"):
            derivatives = self.function(y.astype(np.intp) if self.is_classification else y, raw)
        if not isinstance(derivatives, tuple) or len(derivatives) != 2:
            raise TypeError("loss must return (gradient, hessian), where the hessian may be None")
        gradient = np.asarray(derivatives[0], dtype=np.float64)
        hessian = np.asarray(1 if derivatives[1] is None else derivatives[1], dtype=np.float64)
        if gradient.shape != raw.shape or hessian.shape not in ((), raw.shape):
            raise ValueError(
                f"loss returned a gradient of shape {gradient.shape} and a hessian of shape "
                f"{hessian.shape}, for scores of shape {raw.shape}"
            )
        return gradient, np.broadcast_to(hessian, raw.shape)


def is_custom_loss(loss: Any) -> bool:
    return callable(loss) or isinstance(loss, CompiledLoss)


def get_core_loss_name(loss: Any) -> Any:
    """The value of the core's `loss` parameter: "custom" for a custom loss, otherwise `loss`."""
    return "custom" if is_custom_loss(loss) else loss


def make_core_loss(loss: Any, is_classification: bool) -> Any:
    """The object that the core calls for a custom loss, or None for a built-in loss."""
    if isinstance(loss, CompiledLoss):
        return loss._get_capsule()
    return CustomLoss(loss, is_classification) if callable(loss) else None


@dataclass(frozen=True)
class CustomMetric:
    function: Callable[..., float]
    classes: Array | None  # the class labels, if `y` contains class indices

    @property
    def name(self) -> str:
        function = getattr(self.function, "func", self.function)  # unwraps a functools.partial
        return str(getattr(function, "__name__", type(function).__name__))

    @property
    def inferred_greater_is_better(self) -> bool | None:
        """Whether greater is better, from the function's attribute or name; None if unknown."""
        if hasattr(self.function, "greater_is_better"):
            return bool(self.function.greater_is_better)
        if self.name.endswith(("_error", "_loss", "_deviance")):
            return False
        return True if self.name.endswith("_score") else None

    @property
    def greater_is_better(self) -> bool:
        return bool(self.inferred_greater_is_better)

    def __call__(self, y: Array, predictions: Array, weights: Array | None) -> float:
        y, predictions = squeeze_column(y), squeeze_column(predictions)
        if self.classes is not None:
            y = self.classes[y.astype(np.intp)]
            predictions = predictions[:, 1] if len(self.classes) == 2 else predictions
        if weights is None:
            return float(self.function(y, predictions))
        return float(self.function(y, predictions, sample_weight=squeeze_column(weights)))


def resolve_metrics(
    metric: Any, classes: Array | None, may_stop_early: bool
) -> tuple[Any, list[CustomMetric]]:
    """Return `metric` with each function replaced by its name, and the wrapped functions."""
    if metric is None:
        return None, []
    requested = metric if isinstance(metric, list) else [metric]
    metrics = [CustomMetric(entry, classes) if callable(entry) else entry for entry in requested]
    stopping_metric = metrics[0] if metrics and may_stop_early else None
    if (
        isinstance(stopping_metric, CustomMetric)
        and stopping_metric.inferred_greater_is_better is None
    ):
        raise ValueError(
            f"the first metric, {stopping_metric.name}, controls early stopping: "
            "set its greater_is_better attribute, or use a name that ends in _score, "
            "_loss or _error"
        )
    names = [entry.name if isinstance(entry, CustomMetric) else entry for entry in metrics]
    return names, [entry for entry in metrics if isinstance(entry, CustomMetric)]
