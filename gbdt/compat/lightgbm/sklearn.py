"""LightGBM's scikit-learn estimators."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets

from gbdt._data import Array, encode_labels
from gbdt.compat._shared.estimator import BoosterEstimator, select_item
from gbdt.compat._shared.parameters import split_list
from gbdt.compat.lightgbm._booster import Booster
from gbdt.compat.lightgbm._dataset import Dataset
from gbdt.compat.lightgbm._objectives import OBJECTIVES, get_objective_name
from gbdt.compat.lightgbm._parameters import PARAMETER_TABLE
from gbdt.compat.lightgbm._training import train
from gbdt.compat.lightgbm.callback import record_evaluation

_METRIC_PAIRS = ("binary_logloss", "multi_logloss"), ("binary_error", "multi_error")


@dataclass(frozen=True)
class _DatasetFunction:
    """Adapts an objective or a metric of `(y_true, y_pred[, weight[, group]])` to `train`."""

    function: Callable[..., Any]

    def __call__(self, predictions: Array, data: Dataset) -> Any:
        arguments = data.get_label(), predictions, data.get_weight(), data.get_group()
        return self.function(*arguments[: len(inspect.signature(self.function).parameters)])


class LGBMModel(BoosterEstimator):
    """The base estimator. Its parameters and attributes are those of `lightgbm.LGBMModel`."""

    _defaults: ClassVar[dict[str, Any]] = {
        "boosting_type": "gbdt",
        "num_leaves": 31,
        "max_depth": -1,
        "learning_rate": 0.1,
        "n_estimators": 100,
        "subsample_for_bin": 200_000,
        "objective": None,
        "class_weight": None,
        "min_split_gain": 0.0,
        "min_child_weight": 1e-3,
        "min_child_samples": 20,
        "subsample": 1.0,
        "subsample_freq": 0,
        "colsample_bytree": 1.0,
        "reg_alpha": 0.0,
        "reg_lambda": 0.0,
        "random_state": None,
        "n_jobs": None,
        "importance_type": "split",
    }
    _default_objective: ClassVar[str] = "regression"

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        eval_set: Any = None,
        eval_names: list[str] | None = None,
        eval_sample_weight: Any = None,
        *,
        eval_X: Any = None,
        eval_y: Any = None,
        eval_class_weight: Any = None,
        eval_init_score: Any = None,
        eval_metric: Any = None,
        group: Any = None,
        eval_group: Any = None,
        eval_at: Any = None,
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        callbacks: Any = None,
        init_model: Any = None,
    ) -> Self:
        """Fit the model. Validation data is `eval_X` and `eval_y`, or the pairs in `eval_set`."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but y is None")
        classes = self._find_classes(y)
        params = self._make_parameters(classes, split_list(eval_metric))
        if eval_at is not None:
            params.setdefault("eval_at", eval_at)

        def make_dataset(X: Any, y: Any, weights: Any, class_weight: Any, **fields: Any) -> Dataset:
            if class_weight is not None:
                class_weights = compute_sample_weight(class_weight, y)
                weights = class_weights if weights is None else class_weights * np.asarray(weights)
            if classes is not None:
                y = encode_labels(np.ravel(y), classes, None, "label")
            return Dataset(X, y, weight=weights, **fields)

        train_set = make_dataset(
            X, y, sample_weight, self.class_weight, group=group, init_score=init_score
        )
        train_set.set_feature_name(feature_name).set_categorical_feature(categorical_feature)
        # LightGBM's classifier recognizes the training data only in `eval_set`.
        may_be_train_set = eval_X is None or classes is None
        valid_sets = [
            train_set
            if may_be_train_set and X_valid is X and y_valid is y
            else make_dataset(
                X_valid,
                y_valid,
                select_item(eval_sample_weight, index),
                select_item(eval_class_weight, index),
                group=select_item(eval_group, index),
                init_score=select_item(eval_init_score, index),
            )
            for index, (X_valid, y_valid) in enumerate(_pair_eval_sets(eval_set, eval_X, eval_y))
        ]
        history: dict[str, Any] = {}
        self._Booster = train(
            params,
            train_set,
            valid_sets=valid_sets,
            valid_names=eval_names,
            feval=[_DatasetFunction(entry) for entry in split_list(eval_metric) if callable(entry)],
            init_model=init_model.booster_ if isinstance(init_model, LGBMModel) else init_model,
            callbacks=[*(callbacks or []), record_evaluation(history)],
        )
        self.evals_result_, self._classes = history, classes
        self._has_feature_names = train_set._get_table().names is not None
        objective = params["objective"]
        self.objective_ = getattr(objective, "function", objective)
        return self

    def predict(
        self,
        X: Any,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Predict as `Booster.predict` does, with the best iteration by default."""
        thread_parameters = {} if self.n_jobs is None else {"n_jobs": self.n_jobs}
        return self.booster_.predict(
            X,
            start_iteration,
            num_iteration,
            raw_score,
            pred_leaf,
            pred_contrib,
            validate_features=validate_features,
            **thread_parameters | kwargs,
        )

    @property
    def booster_(self) -> Booster:
        booster: Booster = self._get_fitted_booster()
        return booster

    @property
    def best_iteration_(self) -> int:
        return self.booster_.best_iteration

    @property
    def best_score_(self) -> dict[str, dict[str, float]]:
        return self.booster_.best_score

    @property
    def n_iter_(self) -> int:
        return self.booster_.current_iteration()

    @property
    def n_features_in_(self) -> int:
        return self.booster_.num_feature()

    n_estimators_, n_features_ = n_iter_, n_features_in_

    @property
    def feature_importances_(self) -> Array:
        return self.booster_.feature_importance(self.importance_type)

    @property
    def feature_name_(self) -> list[str]:
        return self.booster_.feature_name()

    @property
    def feature_names_in_(self) -> Array:
        names = self.feature_name_
        if not self._has_feature_names:
            raise AttributeError("the training data had no feature names")
        return np.array(names, dtype=object)

    def _find_classes(self, y: Any) -> Array | None:
        return None

    def _make_parameters(self, classes: Array | None, eval_metrics: list[Any]) -> dict[str, Any]:
        params = PARAMETER_TABLE.resolve_aliases(
            self._get_booster_parameters("class_weight", "importance_type")
        )
        is_multiclass = classes is not None and len(classes) > 2
        default_objective = "multiclass" if is_multiclass else self._default_objective
        objective = params.setdefault("objective", default_objective)
        name = get_objective_name(objective)
        if callable(objective):
            params["objective"] = _DatasetFunction(objective)
            params.setdefault("metric", default_objective)
        elif is_multiclass and name != "multiclassova":
            params["objective"] = name = "multiclass"
        names = [entry for entry in eval_metrics if isinstance(entry, str)]
        if classes is not None:
            if is_multiclass or (name in OBJECTIVES and OBJECTIVES[name].is_multiclass):
                params["num_class"] = len(classes)
            aliases = {"logloss": _METRIC_PAIRS[0], "error": _METRIC_PAIRS[1]}
            aliases |= {alias: pair for pair in _METRIC_PAIRS for alias in pair}
            has_outputs = params.get("num_class", 1) > 1
            names = [aliases[name][has_outputs] if name in aliases else name for name in names]
        default_names = [name] if name in OBJECTIVES else []
        configured_names = split_list(params.get("metric", default_names))
        params["metric"] = [n for n in names if n not in configured_names] + configured_names
        return params


class LGBMRegressor(RegressorMixin, LGBMModel):
    """A regressor with the API of `lightgbm.LGBMRegressor`."""


class LGBMRanker(LGBMModel):
    """A ranker with the API of `lightgbm.LGBMRanker`. `fit` requires `group`."""

    _default_objective = "lambdarank"


class LGBMClassifier(ClassifierMixin, LGBMModel):
    """A classifier with the API of `lightgbm.LGBMClassifier`."""

    _default_objective = "binary"

    @property
    def classes_(self) -> Any:
        self._get_fitted_booster()
        return self._classes

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)

    def predict(self, X: Any, *args: Any, **kwargs: Any) -> Any:
        """Predict class labels. The arguments are those of `LGBMModel.predict`."""
        result = self.predict_proba(X, *args, **kwargs)
        if not self._returns_probabilities(*args, **kwargs):
            return result
        return self.classes_[result.argmax(axis=1)]

    def predict_proba(self, X: Any, *args: Any, **kwargs: Any) -> Any:
        """Predict class probabilities, or raw scores if the objective is a function."""
        result = super().predict(X, *args, **kwargs)
        if self._returns_probabilities(*args, **kwargs) and result.ndim == 1:
            return np.column_stack([1 - result, result])
        return result

    def decision_function(self, X: Any, **kwargs: Any) -> Any:
        """Predict raw scores."""
        return super().predict(X, raw_score=True, **kwargs)

    def _returns_probabilities(
        self,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        *args: Any,
        **kwargs: Any,
    ) -> bool:
        return not (raw_score or pred_leaf or pred_contrib or callable(self.objective_))

    def _find_classes(self, y: Any) -> Array:
        check_classification_targets(y)
        return np.unique(np.asarray(y))


def _pair_eval_sets(eval_set: Any, eval_X: Any, eval_y: Any) -> list[tuple[Any, Any]]:
    if (eval_X is None) != (eval_y is None) or (eval_X is not None and eval_set is not None):
        raise ValueError("pass either eval_set, or both eval_X and eval_y")
    if eval_X is not None:
        is_sequence = isinstance(eval_X, tuple)
        return list(zip(eval_X, eval_y, strict=True)) if is_sequence else [(eval_X, eval_y)]
    return [eval_set] if isinstance(eval_set, tuple) else list(eval_set or [])
