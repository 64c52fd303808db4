"""The translation of a parameter dictionary, and its conversion to the engine's units."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from gbdt._data import Array, TrainingInput
from gbdt.compat._shared.data import LabeledData
from gbdt.compat._shared.metrics import Metric
from gbdt.compat._shared.objectives import Objective, make_labeled_input


@dataclass(frozen=True)
class TrainingConfig:
    """The translation of a parameter dictionary for one training set."""

    objective: Objective
    output_count: int
    # The engine's parameters, except that sums of gradients and hessians are in the peer's units.
    parameters: dict[str, Any]
    learning_rate: float
    # In a numeric feature that has no NaN in training, NaN reaches the same leaves as this value.
    missing_substitute: float
    metrics: dict[str, Metric] = field(default_factory=dict)
    loss_parameters: dict[str, Any] = field(default_factory=dict)
    gradient_parameter: float = 0.0  # the last argument of `objective.compute_gradients`
    hessian_factor: float = 1.0  # the peer's hessian divided by the engine's
    weight_factors: Array | None = None  # multiplies the weights in training, but not in metrics
    base_scores: Array | None = None  # None selects the constant that minimizes the loss
    offsets_replace_base_scores: bool = False
    treats_unseen_as_missing: bool = False  # for the categories that training does not have
    rounds_per_iteration: int = 1  # the number of engine rounds that share one set of gradients

    def make_training_input(self, data: LabeledData) -> tuple[TrainingInput, str]:
        """Returns the labels and training weights of `data`, and the name of the engine's loss."""
        training, loss = make_labeled_input(self.objective, data, self.output_count)
        training.weights = weights = data._get_row_weights()
        if (factors := self.weight_factors) is not None:
            training.weights = factors if weights is None else weights * factors
        return training, loss

    def get_engine_link(self, training: TrainingInput) -> str:
        if training.class_count == 2:
            return "two_classes"
        is_sorted = self.objective.loss == "quantile" and self.output_count > 1
        return "sorted" if is_sorted else self.objective.link

    def convert_learning_rate(self, learning_rate: float) -> float:
        return learning_rate / (self.hessian_factor * self.rounds_per_iteration)

    def compute_gain_factor(self, weights: Array | None) -> float:
        """Returns the peer's split gain divided by the engine's."""
        return _compute_mean_weight(weights) / self.hessian_factor

    def convert_parameters(self, weights: Array | None) -> dict[str, Any]:
        """Returns `parameters` in the engine's units, in which the mean of `weights` is 1."""
        mean_weight = _compute_mean_weight(weights)
        parameters = dict(self.parameters)
        parameters["learning_rate"] = self.convert_learning_rate(self.learning_rate)
        parameters["l1_regularization"] /= mean_weight
        parameters["l2_regularization"] /= mean_weight * self.hessian_factor
        parameters["min_hessian_leaf"] /= mean_weight * self.hessian_factor
        parameters["min_split_gain"] /= self.compute_gain_factor(weights)
        if parameters["max_delta_step"] is not None:
            parameters["max_delta_step"] *= self.hessian_factor
        return parameters


def convert_column_fractions(
    fractions: dict[str, float], column_count: int, round_count: Callable[[float, int], int]
) -> dict[str, float]:
    """Converts nested column fractions to those that select as many columns in the engine.

    The engine rounds up, whereas the peer selects `round_count(fraction, column_count)` columns.
    """
    converted = dict(fractions)
    for name, fraction in fractions.items():
        if 0 < fraction < 1:
            count = max(round_count(fraction, column_count), 1)
            converted[name] = 1.0 if count == column_count else (count - 0.5) / column_count
            column_count = count
    return converted


def _compute_mean_weight(weights: Array | None) -> float:
    """The engine ignores rows of weight 0."""
    if weights is None or not (weights > 0).any():
        return 1.0
    return float(weights[weights > 0].mean())
