"""Random forest and extra-trees regressors."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from bagging._base_forest import BaseForest
from gbdt import _core
from gbdt._base import estimator_dataclass
from gbdt._data import Array, FloatArray, TrainingInput, check_numeric_array, squeeze_column
from gbdt._runtime import set_module

_CHUNK_ROW_COUNT = 1 << 14  # bounds the memory of the (n_trees, n_rows) label array


@estimator_dataclass
class ForestRegressor(RegressorMixin, BaseForest):
    _task = _core.Task.regression
    _attributes_doc = (
        BaseForest._attributes_doc
        + """
oob_prediction_ : ndarray
    With `oob_score`, the out-of-bag predictions. NaN for a row that was never out of bag."""
    )

    def predict(self, X: Any, *, return_std: bool = False) -> Any:
        """Predict the mean of the trees, or `(mean, std)` if `return_std=True`."""
        mean = self._predict(X)
        return (mean, squeeze_column(self._predict_tree_std(X))) if return_std else mean

    def predict_quantiles(self, X: Any, quantiles: ArrayLike) -> FloatArray:
        """Predict quantiles of the target, as a quantile regression forest (Meinshausen 2006).

        Each leaf stores the label of one randomly sampled training row. The result contains the
        quantiles of the labels in the leaves that a row reaches, with one column per quantile if
        `quantiles` is a list.
        """
        model, quantile_array = self._get_model(), np.asarray(quantiles, dtype=np.float64)
        if self.n_outputs_ > 1 or not hasattr(self, "_leaf_labels"):
            raise ValueError(
                "predict_quantiles requires a forest with a single target, "
                "and is not available on the elements of estimators_"
            )
        if quantile_array.ndim > 1 or not ((quantile_array >= 0) & (quantile_array <= 1)).all():
            raise ValueError(
                f"quantiles must be a number in [0, 1] or a list of them, not {quantile_array}"
            )
        pairs = zip(self._leaf_labels, model._leaf_values, strict=True)
        labels = [sampled if len(sampled) else means[:, 0] for sampled, means in pairs]
        leaves, results = self.apply(X), []
        for start in range(0, max(len(leaves), 1), _CHUNK_ROW_COUNT):
            chunk = leaves[start : start + _CHUNK_ROW_COUNT].T
            row_labels = [
                tree_labels[leaf_indices]
                for tree_labels, leaf_indices in zip(labels, chunk, strict=True)
            ]
            # Weibull plotting positions give the nominal coverage on new rows.
            results.append(np.quantile(row_labels, quantile_array, axis=0, method="weibull").T)
        return np.concatenate(results)

    def _format_outputs(self, columns: FloatArray) -> FloatArray:
        return squeeze_column(columns)

    def _set_labels(self, training_input: TrainingInput, y: Any, is_warm_start: bool) -> Array:
        training_input.labels = check_numeric_array(
            y, len(training_input.labels), "y", allow_2d=True
        )
        self.n_outputs_ = training_input.labels.shape[1] if training_input.labels.ndim == 2 else 1
        return training_input.labels


@set_module("bagging")
@estimator_dataclass
class RandomForestRegressor(ForestRegressor):
    """A random forest regressor.

    Each unpruned tree is fitted to a bootstrap sample, with columns sampled at each split.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from bagging import RandomForestRegressor
    >>> X, y = make_friedman1(1000, noise=1, random_state=0)
    >>> forest = RandomForestRegressor(random_state=0).fit(X[:800], y[:800])
    >>> low, high = forest.predict_quantiles(X[800:], [0.05, 0.95]).T
    >>> bool(((low <= y[800:]) & (y[800:] <= high)).mean() > 0.85)
    True
    """


@set_module("bagging")
@estimator_dataclass
class ExtraTreesRegressor(ForestRegressor):
    """An extremely randomized trees regressor.

    Each split chooses among one random threshold per sampled column.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from bagging import ExtraTreesRegressor
    >>> X, y = make_friedman1(1000, random_state=0)
    >>> ExtraTreesRegressor(random_state=0).fit(X[:800], y[:800]).score(X[800:], y[800:]) > 0.8
    True
    """

    bootstrap: bool = False

    _uses_random_cuts = True
