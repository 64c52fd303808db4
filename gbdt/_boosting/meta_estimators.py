"""Gradient boosting of any scikit-learn regressor, using the core's loss functions."""

from typing import Any

from gbdt._base import estimator_dataclass
from gbdt._boosting.classifier import ClassifierOutputMixin
from gbdt._boosting.gradient_boosting import Auto
from gbdt._boosting.meta_boosting import BaseMetaBoosting
from gbdt._boosting.regressor import RegressorOutputMixin
from gbdt._runtime import set_module


@set_module("gbdt")
@estimator_dataclass
class BoostingRegressor(RegressorOutputMixin, BaseMetaBoosting):
    """Gradient boosting for regression, with any regressor as the base estimator.

    Parameters
    ----------
    quantile, huber_delta, tweedie_power
        As for `GBDTRegressor`.
    {shared}

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> from gbdt import BoostingRegressor
    >>> X, y = make_friedman1(1000, random_state=0)
    >>> model = BoostingRegressor(DecisionTreeRegressor(max_depth=2), learning_rate=0.3)
    >>> model.fit(X[:800], y[:800]).score(X[800:], y[800:]) > 0.9
    True
    """

    quantile: Any = None
    huber_delta: float | Auto = "auto"
    tweedie_power: float | None = None


@set_module("gbdt")
@estimator_dataclass
class BoostingClassifier(ClassifierOutputMixin, BaseMetaBoosting):
    """Gradient boosting for classification, with any regressor as the base estimator.

    `y` has the same formats as for `GBDTClassifier`.

    Parameters
    ----------
    class_weight : None, 'balanced' or mapping, default=None
        As for `GBDTClassifier`.
    {shared}
    classes_ : ndarray
        The labels, in the order of `predict_proba`'s columns.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import Ridge
    >>> from gbdt import BoostingClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> BoostingClassifier(Ridge(), 20, learning_rate=0.5).fit(X, y).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    class_weight: Any = None
