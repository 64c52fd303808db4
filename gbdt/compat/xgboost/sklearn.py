"""XGBoost's scikit-learn estimators."""

import json
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from gbdt._data import Array
from gbdt._runtime import PathLike
from gbdt.compat._shared import models
from gbdt.compat._shared.estimator import BoosterEstimator, select_item
from gbdt.compat._shared.objectives import apply_link
from gbdt.compat._shared.parameters import split_list
from gbdt.compat.xgboost._booster import Booster, UserFunction
from gbdt.compat.xgboost._dmatrix import DMatrix
from gbdt.compat.xgboost._model_document import compute_base_score
from gbdt.compat.xgboost._training import train

_DEFAULT_ITERATION_COUNT = 100
_BOOSTER_PARAMETERS = """
    max_depth max_leaves max_bin grow_policy learning_rate verbosity booster tree_method n_jobs
    gamma min_child_weight max_delta_step subsample sampling_method colsample_bytree
    colsample_bylevel colsample_bynode reg_alpha reg_lambda scale_pos_weight base_score random_state
    num_parallel_tree monotone_constraints interaction_constraints device validate_parameters
    max_cat_to_onehot max_cat_threshold multi_strategy eval_metric
"""
_ESTIMATOR_DEFAULTS: dict[str, Any] = {
    "n_estimators": None,
    "missing": np.nan,
    "importance_type": None,
    "enable_categorical": False,
    "feature_types": None,
    "feature_weights": None,
    "early_stopping_rounds": None,
    "callbacks": None,
}
_FOREST_DEFAULTS = {
    "learning_rate": 1.0,
    "subsample": 0.8,
    "colsample_bynode": 0.8,
    "reg_lambda": 1e-5,
}


def _call_with_labels(function: Callable[..., Any], predictions: Array, data: DMatrix) -> Any:
    """Calls a function of `(y_true, y_pred)`, with `sample_weight` if `data` has weights."""
    weights = {} if data._weights is None else {"sample_weight": data.get_weight()}
    return function(data._get_labels().astype(np.float32), predictions, **weights)


class XGBModel(BoosterEstimator):
    """The base estimator. Its parameters and attributes are those of `xgboost.XGBModel`."""

    _defaults: ClassVar[dict[str, Any]] = {
        "objective": "reg:squarederror",
        **dict.fromkeys(_BOOSTER_PARAMETERS.split()),
        **_ESTIMATOR_DEFAULTS,
    }

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        base_margin: Any = None,
        group: Any = None,
        qid: Any = None,
        eval_set: Any = None,
        sample_weight_eval_set: Any = None,
        base_margin_eval_set: Any = None,
        eval_group: Any = None,
        eval_qid: Any = None,
        verbose: bool | int | None = True,
        xgb_model: Any = None,
        feature_weights: Any = None,
    ) -> Self:
        """Fit the model. `eval_set` is a list of `(X, y)` pairs, the last for early stopping."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but y is None")
        fields = {"weight": sample_weight, "base_margin": base_margin, "group": group, "qid": qid}
        dtrain = self._make_matrix(X, y, **fields)
        dtrain.set_info(
            feature_weights=self.feature_weights if feature_weights is None else feature_weights
        )
        evals = []
        for index, (X_valid, y_valid) in enumerate(eval_set or []):
            lists = sample_weight_eval_set, base_margin_eval_set, eval_group, eval_qid
            valid_fields = {
                name: select_item(items, index) for name, items in zip(fields, lists, strict=True)
            }
            is_training_set = X_valid is X and y_valid is y
            if is_training_set and all(valid_fields[name] is fields[name] for name in fields):
                evals.append((dtrain, f"validation_{index}"))
            else:
                matrix = self._make_matrix(X_valid, y_valid, **valid_fields)
                evals.append((matrix, f"validation_{index}"))
        history: dict[str, Any] = {}
        self._Booster = train(
            self.get_xgb_params() | self._get_label_parameters(dtrain),
            dtrain,
            self.get_num_boosting_rounds(),
            evals,
            self._wrap_objective(),
            early_stopping_rounds=self.early_stopping_rounds,
            evals_result=history,
            verbose_eval=verbose,
            xgb_model=xgb_model.get_booster() if isinstance(xgb_model, XGBModel) else xgb_model,
            callbacks=self.callbacks,
            custom_metric=self._wrap_metrics(),
        )
        self.evals_result_ = history
        return self

    def predict(
        self,
        X: Any,
        *,
        output_margin: bool = False,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> Array:
        """Predict with the iterations up to `best_iteration`, unless given `iteration_range`."""
        return self._predict_matrix(
            self._make_matrix(X, base_margin=base_margin),
            iteration_range,
            validate_features,
            output_margin=output_margin,
        )

    def apply(self, X: Any, iteration_range: tuple[int, int] | None = None) -> Array:
        """Return the node ID of each row's leaf in each tree."""
        return self._predict_matrix(self._make_matrix(X), iteration_range, True, pred_leaf=True)

    def get_booster(self) -> Booster:
        booster: Booster = self._get_fitted_booster()
        return booster

    def get_xgb_params(self) -> dict[str, Any]:
        """Return the parameters for `train`."""
        params = self._get_booster_parameters(*_ESTIMATOR_DEFAULTS)
        if not isinstance(self.objective, str):
            params["objective"] = self._defaults["objective"]
        names = [metric for metric in split_list(self.eval_metric) if not callable(metric)]
        return params | {"eval_metric": names or None}

    def get_num_boosting_rounds(self) -> int:
        return _DEFAULT_ITERATION_COUNT if self.n_estimators is None else int(self.n_estimators)

    def evals_result(self) -> dict[str, Any]:
        if not getattr(self, "evals_result_", None):
            raise ValueError("no metrics were recorded: pass eval_set to fit")
        return self.evals_result_

    def save_model(self, fname: PathLike) -> None:
        """Write a file that XGBoost's estimators load."""
        booster = self.get_booster().copy()
        estimator_type = self.__sklearn_tags__().estimator_type or "regressor"
        booster.set_attr(scikit_learn=json.dumps({"_estimator_type": estimator_type}))
        booster.save_model(fname)

    def load_model(self, fname: PathLike | bytes | bytearray) -> None:
        self._Booster = Booster({"n_jobs": self.n_jobs}, model_file=fname)
        self._Booster.set_attr(scikit_learn=None)
        self.objective = self._Booster._parameters["objective"]

    @property
    def best_iteration(self) -> int:
        return self.get_booster().best_iteration

    @property
    def best_score(self) -> float:
        return self.get_booster().best_score

    @property
    def intercept_(self) -> Array:
        """The `base_score` of each output."""
        return compute_base_score(self.get_booster()._make_file()).astype(np.float32)

    @property
    def n_features_in_(self) -> int:
        return self.get_booster().num_features()

    @property
    def feature_names_in_(self) -> Array:
        if (names := self.get_booster().feature_names) is None:
            raise AttributeError("the training data had no feature names")
        return np.array(names, dtype=object)

    @property
    def feature_importances_(self) -> Array:
        """Each feature's fraction of the importances of `importance_type`, by default 'gain'."""
        booster = self.get_booster()
        scores = booster.get_score(importance_type=self.importance_type or "gain")
        values = np.array([scores.get(name, 0) for name in booster._get_display_names()])
        return np.asarray(values / (values.sum() or 1), np.float32)

    def _make_matrix(self, X: Any, y: Any = None, **fields: Any) -> DMatrix:
        is_fitted_on_categories = y is None and bool(self.get_booster()._category_lists)
        return DMatrix(
            X,
            y,
            missing=self.missing,
            enable_categorical=self.enable_categorical or is_fitted_on_categories,
            feature_types=self.feature_types,
            **fields,
        )

    def _predict_matrix(
        self,
        matrix: DMatrix,
        iteration_range: tuple[int, int] | None,
        validate_features: bool,
        **options: Any,
    ) -> Array:
        booster = self.get_booster()
        if (iteration_range is None or iteration_range[1] == 0) and booster.attr("best_iteration"):
            iteration_range = 0, booster.best_iteration + 1
        return booster.predict(
            matrix,
            iteration_range=iteration_range,
            validate_features=validate_features and matrix.feature_names is not None,
            **options,
        )

    def _get_label_parameters(self, dtrain: DMatrix) -> dict[str, Any]:
        return {}

    def _wrap_objective(self) -> UserFunction | None:
        if not callable(self.objective):
            return None
        return lambda scores, data: _call_with_labels(self.objective, scores, data)

    def _wrap_metrics(self) -> UserFunction | None:
        functions = [metric for metric in split_list(self.eval_metric) if callable(metric)]
        if not functions:
            return None
        return lambda predictions, data: [
            (
                getattr(function, "__name__", "metric"),
                _call_with_labels(function, predictions, data),
            )
            for function in functions
        ]


class XGBRegressor(RegressorMixin, XGBModel):
    """A regressor with the API of `xgboost.XGBRegressor`."""


class XGBClassifier(ClassifierMixin, XGBModel):
    """A classifier with the API of `xgboost.XGBClassifier`. The labels are 0, 1, 2 and so on."""

    _defaults: ClassVar[dict[str, Any]] = XGBModel._defaults | {"objective": "binary:logistic"}

    @property
    def n_classes_(self) -> int:
        return max(int(self.get_booster()._parameters.get("num_class", 0)), 2)

    @property
    def classes_(self) -> Array:
        return np.arange(self.n_classes_)

    def predict(self, X: Any, *, output_margin: bool = False, **options: Any) -> Array:
        """Predict class labels. The arguments are those of `XGBModel.predict`."""
        if output_margin:
            return super().predict(X, output_margin=True, **options)
        probabilities = self.predict_proba(X, **options)
        if self._is_multilabel():
            return (probabilities > 0.5).astype(np.float64)
        return np.asarray(probabilities.argmax(axis=1))

    def predict_proba(self, X: Any, **options: Any) -> Array:
        """Predict class probabilities. The arguments are those of `XGBModel.predict`."""
        if self.get_booster()._get_objective().is_multiclass:
            raw_scores = super().predict(X, output_margin=True, **options)
            return apply_link("softmax", raw_scores).astype(np.float32, order="C")
        probabilities = super().predict(X, **options)
        if self._is_multilabel():
            return probabilities
        return np.column_stack([1 - probabilities, probabilities])

    def _is_multilabel(self) -> bool:
        booster = self.get_booster()
        output_count = models.get_output_count(booster._get_model())
        return output_count > 1 and not booster._get_objective().is_multiclass

    def _get_label_parameters(self, dtrain: DMatrix) -> dict[str, Any]:
        classes = np.unique(dtrain._get_labels())
        if not np.array_equal(classes, np.arange(len(classes))):
            raise ValueError(f"y must have the labels 0 to {len(classes) - 1}, but has {classes}")
        if len(classes) <= 2:
            return {}
        objective = "multi:softmax" if self.objective == "multi:softmax" else "multi:softprob"
        return {"objective": objective, "num_class": len(classes)}


class XGBRanker(XGBModel):
    """A ranker with the API of `xgboost.XGBRanker`. `fit` requires `qid` or `group`.

    A frame may instead have the query IDs in a column called "qid".
    """

    _defaults: ClassVar[dict[str, Any]] = XGBModel._defaults | {"objective": "rank:ndcg"}

    def fit(self, X: Any, y: Any, *, verbose: bool | int | None = False, **arguments: Any) -> Self:
        """Fit the model. The arguments are those of `XGBModel.fit`."""
        return super().fit(X, y, verbose=verbose, **arguments)

    def score(self, X: Any, y: Any) -> float:
        """Return the last evaluation metric. `X` is a frame with a column called "qid"."""
        evals = [(self._make_matrix(X, y), "eval")]
        scores = self.get_booster()._evaluate_sets(evals, self._wrap_metrics(), is_raw=False)
        return list(scores.values())[-1]

    def _make_matrix(self, X: Any, y: Any = None, **fields: Any) -> DMatrix:
        if hasattr(X, "iloc") and "qid" in X.columns:
            X, fields["qid"] = X.drop(columns="qid"), None if y is None else X["qid"]
        return super()._make_matrix(X, y, **fields)


class _RandomForestMixin(XGBModel):
    """Trains `n_estimators` parallel trees in a single iteration."""

    def get_xgb_params(self) -> dict[str, Any]:
        return super().get_xgb_params() | {"num_parallel_tree": super().get_num_boosting_rounds()}

    def get_num_boosting_rounds(self) -> int:
        return 1


class XGBRFRegressor(_RandomForestMixin, XGBRegressor):
    """A random forest with the API of `xgboost.XGBRFRegressor`."""

    _defaults: ClassVar[dict[str, Any]] = XGBRegressor._defaults | _FOREST_DEFAULTS


class XGBRFClassifier(_RandomForestMixin, XGBClassifier):
    """A random forest with the API of `xgboost.XGBRFClassifier`."""

    _defaults: ClassVar[dict[str, Any]] = XGBClassifier._defaults | _FOREST_DEFAULTS
