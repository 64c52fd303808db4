"""Gradient boosting for regression."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_pinball_score, r2_score
from sklearn.utils import Tags

from gbdt import _core
from gbdt._base import estimator_dataclass
from gbdt._boosting.gradient_boosting import Auto
from gbdt._boosting.pointwise import PointwiseBoosting
from gbdt._data import (
    FloatArray,
    TrainingInput,
    check_optional_numeric,
    copy_to_host,
    read_targets,
)
from gbdt._runtime import (
    INTERVAL_LOSSES,
    MEAN_AND_STD_LOSSES,
    QUANTILE_LOSSES,
    SURVIVAL_LOSSES,
    set_module,
    to_builtin,
)


class RegressorOutputMixin(RegressorMixin):
    """Reads regression targets, and converts scores to predictions, for any boosting estimator."""

    _task = _core.Task.regression

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def predict(
        self,
        X: Any,
        *,
        offset: ArrayLike | None = None,
        n_rounds: int | None = None,
        return_std: bool = False,
    ) -> Any:
        """Predict each row, with one column per target or quantile if there are several.

        With `loss='gaussian'`, `return_std=True` returns the means and the standard deviations.
        With `loss='cox'`, the prediction is the hazard ratio, and with `loss='aft'` the time.
        With `n_rounds`, only the first `n_rounds` rounds are used.
        """
        predictions = self._predict(X, offset, n_rounds=n_rounds)
        if return_std and self._fitted_loss not in MEAN_AND_STD_LOSSES:
            raise ValueError("return_std needs a model fitted with loss='gaussian'")
        return tuple(predictions.T) if return_std else self._get_point_predictions(predictions)

    def staged_predict(self, X: Any, *, offset: ArrayLike | None = None) -> Iterator[FloatArray]:
        """Yield the result of `predict` after each boosting round."""
        return map(self._get_point_predictions, self._iterate_stages(X, offset))

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return R², the mean pinball D² for 'quantile', or the C-index for 'cox' and 'aft'."""
        y, sample_weight = copy_to_host(y), copy_to_host(sample_weight)
        predictions = self.predict(X, offset=offset)
        if self._fitted_loss in QUANTILE_LOSSES:
            quantiles = self._fitted_quantiles
            columns = predictions.T if len(quantiles) > 1 else [predictions]
            score = partial(d2_pinball_score, y, sample_weight=sample_weight)
            pairs = zip(columns, quantiles, strict=True)
            return float(np.mean([score(column, alpha=quantile) for column, quantile in pairs]))
        loss = str(self._fitted_loss)
        if loss not in SURVIVAL_LOSSES + INTERVAL_LOSSES:
            return float(r2_score(y, predictions, sample_weight=sample_weight))
        row_count = len(predictions)
        weights = check_optional_numeric(sample_weight, row_count, "sample_weight")
        training_input = TrainingInput(
            None, self._task, read_targets(y, row_count, "y", loss), weights=weights
        )
        return _core.compute_metric(training_input, predictions, metric="concordance", loss=loss)

    def _get_point_predictions(self, predictions: FloatArray) -> FloatArray:
        return predictions[:, 0] if self._fitted_loss in MEAN_AND_STD_LOSSES else predictions

    def _read_labels(self, training_input: TrainingInput, y: Any, suffix: str) -> None:
        training_input.labels = read_targets(y, len(training_input.labels), f"y{suffix}", self.loss)
        self._fitted_loss = self.loss if isinstance(self.loss, str) else None
        self._fitted_quantiles = np.ravel(to_builtin(self.quantile))


@set_module("gbdt")
@estimator_dataclass
class GBDTRegressor(RegressorOutputMixin, PointwiseBoosting):
    """Gradient-boosted trees for regression with one or several targets.

    The built-in losses are 'squared_error', 'absolute_error', 'huber', 'quantile', 'poisson',
    'gamma', 'tweedie', 'cross_entropy', 'gaussian', 'cox' and 'aft'. `loss` may also be a function
    that maps `y` and the raw scores to `(gradient, hessian)`.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from gbdt import GBDTRegressor
    >>> X, y = make_friedman1(3000, random_state=0)
    >>> GBDTRegressor().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.95
    True
    """

    quantile: Any = None
    huber_delta: float | Auto = "auto"
    tweedie_power: float | None = None
    aft_distribution: Literal["auto", "normal", "logistic", "extreme"] = "auto"
    aft_scale: float | None = None
