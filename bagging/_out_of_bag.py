"""The out-of-bag score and predictions of an ensemble."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import r2_score

from gbdt._data import Array, decode_probabilities


def clear_oob_attributes(ensemble: Any) -> None:
    """Remove the out-of-bag attributes of a previous fit."""
    for name in ("oob_score_", "oob_prediction_", "oob_decision_function_"):
        vars(ensemble).pop(name, None)


def set_oob_attributes(
    ensemble: Any, predicted: Array | list[Array], y: Array, weights: Array | None
) -> None:
    """Sets `oob_score_`, and `oob_prediction_` or `oob_decision_function_`.

    `predicted` has the form of `predict`, or of a classifier's `predict_proba`, with NaN in the
    rows that were never out of bag. `y` contains the original labels. The metric is the ensemble's
    `oob_score` if that is a function.
    """
    first_target = predicted[0] if isinstance(predicted, list) else predicted
    is_scored = ~np.isnan(first_target.reshape(len(y), -1)[:, 0])
    if weights is not None:
        is_scored &= weights > 0
    if is_classifier(ensemble):
        ensemble.oob_decision_function_ = predicted
        y_pred, metric = decode_probabilities(predicted, ensemble.classes_), _compute_accuracy
    else:
        ensemble.oob_prediction_ = predicted
        y_pred, metric = np.asarray(predicted), r2_score
    if not is_scored.any():
        warnings.warn(
            "no row was out of bag, so oob_score_ is NaN: increase n_estimators", stacklevel=2
        )
        ensemble.oob_score_ = np.nan
        return
    metric = ensemble.oob_score if callable(ensemble.oob_score) else metric
    is_weighted = weights is not None and np.ptp(weights[is_scored].astype(np.float64)) > 0
    arguments = {"sample_weight": weights[is_scored]} if weights is not None and is_weighted else {}
    y_true = y[is_scored].astype(y_pred.dtype)  # scikit-learn's metrics reject object arrays
    ensemble.oob_score_ = float(metric(y_true, y_pred[is_scored], **arguments))


def _compute_accuracy(y: Array, y_pred: Array, sample_weight: Array | None = None) -> float:
    """Return the subset accuracy: a row is correct only if all its targets are."""
    is_correct = (y == y_pred).reshape(len(y), -1).all(axis=1)
    return float(np.average(is_correct, weights=sample_weight))
