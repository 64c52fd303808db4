"""The parameters of the stacking estimators: their declaration, documentation and validation."""

from dataclasses import field
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import Tags, check_scalar, get_tags

from gbdt._base import Estimator, check_estimator_type, estimator_dataclass
from gbdt._runtime import to_builtin

_DEFAULT_TIME_LIMIT = 60.0

_SHARED_DOC = """\
estimators : list of (name, estimator), default=None
        The base learners. None is several boosters, two forests, a network and a linear model.
    final_estimator : 'greedy', 'linear' or an estimator, default='greedy'
        The combiner: a weighted mean, a linear model with non-negative weights, or an estimator.
        It is fitted to the base learners' out-of-fold predictions.
    cv : int, float, splitter or list of splits, default=None
        A number of shuffled folds, a holdout fraction, or explicit splits. None is 5 folds if
        `estimators` is set. Otherwise the first booster chooses its folds, and the other base
        learners use 8 or 16, or fewer if time is short, down to a single holdout of 0.1.
    n_repeats : int, default=1
        The number of times that the folds or the holdout are sampled.
    layers : int or 'auto', default='auto'
        The maximum layer count. Each layer reads the columns and the previous layer, and is kept
        only if it lowers the loss on rows that no lower layer has seen. 'auto' is 1.
    passthrough : bool, default=False
        Whether an estimator as `final_estimator` also receives the columns of `X`.
    refit : bool, default=False
        Whether each base learner is refitted on all rows instead of averaging its fold models.
        Refitting always happens if `cv` leaves some rows out of every training set.
    categorical_features, text_features : optional
        As for `gbdt.GBDTRegressor`, for default and native base learners.
    monotonic_cst : optional
        As for `gbdt.GBDTRegressor`. Every base learner must support it, and there is one layer.
    time_limit : float, None or 'auto', default='auto'
        The training time in seconds. 'auto' is 60 for the default base learners, and otherwise
        unlimited. A base learner without a `time_limit` parameter cannot be stopped within a fold.
    latency_budget : float, default=None
        The maximum total time, in seconds, for the kept base learners to predict one row.
    n_jobs : int or None, default=None
        The thread count. None uses all available cores.
    random_state : int, RandomState or None, default=0
        The seed of the folds, and of base learners that have no seed.
    verbose : bool, default=False
        Whether to show progress.

    Attributes
    ----------
    leaderboard_ : Leaderboard
        The loss, weight and costs of each base learner and layer.
    model_ : gbdt.Model
        The stack as one model. Defined only if every kept base learner is native or a default.
    named_estimators_ : Bunch
        For each kept base learner, the list of models that it averages. Their class labels are
        indices into `classes_`.
    final_estimator_ : estimator
        The fitted combiner. Defined only if `final_estimator` is an estimator.
    oof_prediction_ : ndarray
        The out-of-fold predictions or probabilities. NaN for a row that a base learner lacks.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Defined only if `X` had column names."""


@estimator_dataclass
class StackParameters(Estimator):
    estimators: list[tuple[str, Any]] | None = field(default=None, kw_only=False)
    final_estimator: Any = field(default="greedy", kw_only=False)
    cv: Any = None
    n_repeats: int = 1
    layers: int | Literal["auto"] = "auto"
    passthrough: bool = False
    refit: bool = False
    categorical_features: Any = "auto"
    text_features: Any = "auto"
    monotonic_cst: Any = None
    time_limit: float | Literal["auto"] | None = "auto"
    latency_budget: float | None = None
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = 0
    verbose: bool | int = False

    _shared_doc = _SHARED_DOC

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        input_tags = [
            get_tags(learner).input_tags
            for learner in self._get_named_estimators().values()
            if hasattr(learner, "__sklearn_tags__")
        ]
        tags.input_tags.allow_nan = (
            any(learner_tags.allow_nan for learner_tags in input_tags) or not input_tags
        )
        tags.input_tags.sparse = (
            any(learner_tags.sparse for learner_tags in input_tags) or not input_tags
        )
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, including those of base learners as `name__parameter`."""
        parameters: dict[str, Any] = super().get_params(deep)
        for name, base_learner in self._get_named_estimators().items() if deep else []:
            nested = base_learner.get_params() if hasattr(base_learner, "get_params") else {}
            parameters |= {name: base_learner} | {
                f"{name}__{key}": value for key, value in nested.items()
            }
        return parameters

    def set_params(self, **params: Any) -> Self:
        """Set parameters. `name=estimator` replaces a base learner; `name='drop'` omits it."""
        self.estimators = params.pop("estimators", self.estimators)
        if params.keys() & (named := self._get_named_estimators()).keys():
            self.estimators = [
                (name, params.pop(name, estimator)) for name, estimator in named.items()
            ]
        for path in [path for path in params if path.partition("__")[0] in named]:
            name, _, parameter = path.partition("__")
            self._get_named_estimators()[name].set_params(**{parameter: params.pop(path)})
        return super().set_params(**params)

    def _get_named_estimators(self) -> dict[str, Any]:
        try:
            return dict(self.estimators or [])
        except (TypeError, ValueError):  # `fit` reports the invalid value
            return {}

    def _check_parameters(self) -> None:
        kind = "classifier" if is_classifier(self) else "regressor"
        named = self._get_named_estimators()
        if self.estimators is not None and (not named or len(named) != len(self.estimators)):
            raise ValueError("estimators must be a list of (name, estimator), with distinct names")
        for name, base_learner in named.items():
            if (
                not isinstance(name, str)
                or "__" in name
                or name in (*self.get_params(False), "stack")
            ):
                raise ValueError(f"a base learner cannot be called {name!r}")
            if base_learner != "drop":
                check_estimator_type(base_learner, kind)
        if named and all(base_learner == "drop" for base_learner in named.values()):
            raise ValueError("every base learner is 'drop', but a stack needs one")
        if self._get_final_estimator() not in ("greedy", "linear"):
            check_estimator_type(
                self._get_final_estimator(), kind, "final_estimator, unless 'greedy' or 'linear',"
            )
        elif self.passthrough:
            raise ValueError("passthrough needs an estimator as final_estimator. Or set layers=2")
        check_scalar(self.n_repeats, "n_repeats", Integral, min_val=1)
        for name in ("passthrough", "refit"):
            check_scalar(getattr(self, name), name, (bool, np.bool_))
        if self.layers != "auto":
            check_scalar(self.layers, "layers", Integral, min_val=1)
        for name in ("time_limit", "latency_budget"):
            value = getattr(self, name)
            if not (
                value is None
                or (name, value) == ("time_limit", "auto")
                or (isinstance(value, Real) and float(value) > 0)
            ):
                raise ValueError(f"{name} must be a positive number of seconds, not {value!r}")
        if self._get_monotonic_constraint() is not None and (
            self.layers not in ("auto", 1) or not isinstance(self._get_final_estimator(), str)
        ):
            raise ValueError(
                "monotonic_cst requires one layer and final_estimator='greedy' or 'linear'"
            )

    def _get_final_estimator(self) -> Any:
        return "greedy" if self.final_estimator is None else self.final_estimator

    def _get_monotonic_constraint(self) -> Any:
        """Return `monotonic_cst`, or else the constraint common to all base learners."""
        base_learners = [
            base_learner
            for base_learner in self._get_named_estimators().values()
            if base_learner != "drop"
        ]
        constraints = [
            to_builtin(getattr(base_learner, "monotonic_cst", None))
            for base_learner in base_learners
        ]
        shared = (
            constraints[0]
            if constraints and all(other == constraints[0] for other in constraints)
            else None
        )
        return shared if self.monotonic_cst is None else self.monotonic_cst

    def _resolve_time_limit(self) -> float:
        if self.time_limit == "auto":
            return _DEFAULT_TIME_LIMIT if self.estimators is None else np.inf
        return self.time_limit or np.inf
