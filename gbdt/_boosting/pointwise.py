"""The `fit` method that the regressor and the classifier share."""

from collections.abc import Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from gbdt._base import estimator_dataclass
from gbdt._boosting.fit_arguments import EvalSets, FitArguments
from gbdt._boosting.gradient_boosting import Auto, BaseGradientBoosting
from gbdt._model import Model
from gbdt._runtime import Callback, PathLike


@estimator_dataclass
class PointwiseBoosting(BaseGradientBoosting):
    """Gradient boosting with a per-row loss: regression and classification, but not ranking."""

    vector_leaves: bool | Auto = "auto"
    ordered_boosting: bool = False

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
        offset_val: ArrayLike | None = None,
        eval_sets: EvalSets | None = None,
        callbacks: Callback | Sequence[Callback] | None = None,
        init_model: Model | PathLike | None = None,
    ) -> Self:
        """Fit the model to `X` and `y`. If fitting fails, the estimator is unchanged.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            An array, a pandas, Polars or Arrow table, a sparse matrix or a `Dataset`.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The regression targets or class labels.
        sample_weight : array-like of shape (n_samples,), optional
            Row weights, which are rescaled to mean 1. Rows of weight 0 are dropped.
        offset : array-like of shape (n_samples,) or (n_samples, n_scores), optional
            Values added to the raw scores, such as the logarithm of an exposure.
        groups : array-like of shape (n_samples,), optional
            Group labels. The rows of a group stay on the same side of every validation split.
        X_val, y_val, sample_weight_val, offset_val : optional
            Validation data, used instead of holding out a fraction of `X`.
        eval_sets : dict, optional
            Further data whose metrics are recorded by name, and do not affect the model. Each value
            is `(X, y)` or `(X, y, options)`, where `options` may have "sample_weight" and "offset".
        callbacks : function or list of functions, optional
            Each is called with a `Round` after every round. Returning True stops training.
        init_model : Model or path, optional
            The model to which `n_estimators` more rounds are added. A path may name a gbdt,
            LightGBM, XGBoost or CatBoost model file.

        Returns
        -------
        self
        """
        validation = FitArguments(X_val, y_val, sample_weight_val, offset_val)
        return self._fit(
            FitArguments(X, y, sample_weight, offset),
            validation,
            groups,
            callbacks,
            self._parse_eval_sets(eval_sets),
            init_model,
        )
