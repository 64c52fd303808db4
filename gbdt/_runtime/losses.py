"""The names of the losses that have each property, from the registry in csrc/loss/registry.cpp.

The groups are tuples instead of sets, because an estimator's `loss` may be unhashable.
"""

from gbdt import _core


def _get_loss_names(field_name: str, value: object) -> tuple[str, ...]:
    return tuple(loss.name for loss in _core.get_losses() if getattr(loss, field_name) == value)


REGRESSION_LOSSES = _get_loss_names("task", _core.Task.regression)
CLASSIFICATION_LOSSES = _get_loss_names("task", _core.Task.classification)
RANKING_LOSSES = _get_loss_names("task", _core.Task.ranking)

SOFT_LABEL_LOSSES = _get_loss_names("label_kind", _core.LabelKind.class_probabilities)
SURVIVAL_LOSSES = _get_loss_names("label_kind", _core.LabelKind.survival)
INTERVAL_LOSSES = _get_loss_names("label_kind", _core.LabelKind.interval)

QUANTILE_LOSSES = _get_loss_names("prediction_kind", _core.PredictionKind.quantiles)
MEAN_AND_STD_LOSSES = _get_loss_names("prediction_kind", _core.PredictionKind.mean_and_std)
RELATIVE_SCORE_LOSSES = _get_loss_names("prediction_kind", _core.PredictionKind.relative_score)
