"""The base class of the forests: parameters, fitting and out-of-bag estimates."""

import copy
import hashlib
from collections.abc import Callable, Iterator
from dataclasses import field
from itertools import pairwise
from numbers import Integral
from typing import Any, ClassVar, Literal, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from bagging._out_of_bag import clear_oob_attributes, set_oob_attributes
from gbdt import _core
from gbdt._base import (
    NativeEstimator,
    check_target_present,
    estimator_dataclass,
    get_remote_backend,
    resolve_seed,
)
from gbdt._data import Array, FloatArray, TrainingInput, encode_groups
from gbdt._runtime import VersionedState, is_verbose, to_builtin


@estimator_dataclass
class BaseForest(NativeEstimator):
    n_estimators: int = field(default=100, kw_only=False)
    criterion: str = "squared_error"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = 1.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: bool | Callable[..., float] = False
    oob_importance: bool = False
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None
    max_bins: int | Literal["auto"] = "auto"
    categorical_features: Any = "auto"
    text_features: Any = "auto"
    warm_start: bool = False
    time_limit: float | None = None
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None
    verbose: bool | int = 0

    _parameter_table = "forest"
    _uses_random_cuts: ClassVar[bool] = False
    _attributes_doc = """\
estimators_ : list
    The trees, each as a fitted forest with `n_estimators=1`.
estimators_samples_ : list of ndarray
    The row indices sampled for each tree, with repetitions.
oob_score_ : float
    With `oob_score`, the weighted out-of-bag score, excluding rows that were never out of bag.
oob_errors_ : ndarray of shape (n_estimators,)
    With `oob_score`, the out-of-bag error of the first 1, 2, ... trees: the
    misclassification rate, or for regression the mean squared error.
oob_importances_ : ndarray of shape (n_features,)
    With `oob_importance`, the increase in a tree's out-of-bag squared error or Brier score when
    the column is permuted, averaged over the trees.
oob_importances_std_ : ndarray of shape (n_features,)
    The standard deviation of that increase over the trees."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Build the forest. If fitting fails, the estimator is unchanged.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            An array, a pandas, Polars or Arrow table, a sparse matrix or a `gbdt.Dataset`.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), optional
            Rows are drawn in proportion to their weight. Rows of weight 0 are dropped.
        groups : array-like of shape (n_samples,), optional
            The rows of a group are drawn together. By default, duplicate rows and
            repeated entities form groups.
        """
        check_target_present(self, y)
        fitted, init_model = copy.copy(self), self._get_init_model()
        self._check_parameters(init_model is not None)
        fit_arguments = X, y, sample_weight, groups
        training_input, targets, weights = fitted._make_training_input(*fit_arguments)
        fitted._build_trees(training_input, init_model, fit_arguments)
        fitted._set_oob_estimates(targets, weights, training_input.weights)
        self.__dict__ = fitted.__dict__
        return self

    def __len__(self) -> int:
        return self._get_model()._predictor.tree_count

    def __bool__(self) -> bool:
        return True  # otherwise `__len__` would be called, which raises before `fit`

    def __getitem__(self, index: int) -> Self:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Self]:
        return iter(self.estimators_)

    @property
    def estimators_(self) -> list[Self]:
        """The trees, each as a fitted forest with `n_estimators=1`."""
        template = clone(self).set_params(n_estimators=1, warm_start=False)
        names = "classes_", "n_classes_", "n_outputs_", "n_features_in_", "feature_names_in_"
        vars(template).update({name: value for name, value in vars(self).items() if name in names})
        estimators = [copy.copy(template) for _ in range(len(self))]
        for estimator, model in zip(estimators, self._get_model()._single_tree_models, strict=True):
            estimator.model_ = model
        return estimators

    @property
    def estimators_samples_(self) -> list[Array]:
        """The row indices sampled for each tree, with repetitions."""
        self._get_model()
        return [
            sampler.sample_rows(tree) for sampler in self._samplers for tree in sampler.tree_indices
        ]

    @property
    def tree_(self) -> NoReturn:
        raise AttributeError("these are not scikit-learn's trees: model_.trees() has their arrays")

    @property
    def estimator_(self) -> NoReturn:
        raise AttributeError("the trees are grown natively, and are not copies of an estimator")

    def decision_path(self, X: Any) -> NoReturn:
        """Not offered: `apply` gives each row's leaves, and `model_.trees()` the paths to them."""
        raise NotImplementedError(self.decision_path.__doc__)

    def _make_training_input(
        self, X: Any, y: Any, weights: Any, groups: Any
    ) -> tuple[TrainingInput, Array, Any]:
        """Return the training input, the original labels, and the weights before `class_weight`."""
        training_input = self._make_unlabeled_input(X, weights, self._get_init_model())
        training_input.group_ids = encode_groups(groups, len(training_input.labels), "groups")
        weights = training_input.weights
        return (
            training_input,
            self._set_labels(training_input, y, self._get_init_model() is not None),
            weights,
        )

    def _set_labels(self, training_input: TrainingInput, y: Any, is_warm_start: bool) -> Array:
        """Set `training_input.labels`, and return the labels before encoding."""
        raise NotImplementedError

    def _format_outputs(self, columns: FloatArray) -> Any:
        """Convert the model's outputs to the public format."""
        return columns

    def _predict_tree_std(self, X: Any) -> FloatArray:
        model = self._get_model()
        return model._predictor.predict_tree_std(model._make_source(X, self.n_jobs), self.n_jobs)

    def _check_parameters(self, is_warm_start: bool) -> None:
        if self.ccp_alpha != 0:
            raise ValueError(
                "ccp_alpha is not supported: limit the trees with min_impurity_decrease, "
                "max_leaf_nodes or min_samples_leaf"
            )
        if not (isinstance(self.oob_score, bool | np.bool_) or callable(self.oob_score)):
            raise ValueError(f"oob_score must be True, False or a metric, not {self.oob_score!r}")
        for name in ("categorical_features", "text_features", "monotonic_cst", "voting"):
            default = getattr(type(self), name, None)  # for a pickle from before the parameter
            if is_warm_start and to_builtin(
                getattr(self, name, None)
            ) != self._fitted_parameters.get(name, default):
                raise ValueError(f"warm_start cannot change {name}: the fitted trees ignore it")

    def _build_trees(
        self, training_input: TrainingInput, init_model: _core.Predictor | None, fit_arguments: Any
    ) -> None:
        reuses_seed = init_model is not None and not isinstance(self.random_state, Integral)
        seed = (
            self._fitted_parameters["random_state"]
            if reuses_seed
            else resolve_seed(self.random_state)
        )
        self._fitted_parameters: dict[str, Any] = self._get_core_parameters(random_state=seed)
        oob_statistics = self._get_initial_oob_statistics(training_input, init_model)
        with tqdm(
            total=self.n_estimators, unit=" trees", disable=not is_verbose(self.verbose)
        ) as progress_bar:
            result = _core.train_forest(
                training_input,
                self._fitted_parameters,
                random_cuts=self._uses_random_cuts,
                balanced_subsample=self._uses_balanced_subsample(),
                oob_statistics=oob_statistics,
                on_progress=lambda count: progress_bar.update(max(count - progress_bar.n, 0)),
                init_model=init_model,
                serialized_trees=self._build_trees_remotely(fit_arguments),
            )
            self._set_fitted_model(result.predictor)
            progress_bar.update(len(self) - progress_bar.n)
        if init_model is None:
            self._samplers: list[ForestSampler] = []
            self._leaf_labels: list[Array] = []
        tree_indices = range(len(self._leaf_labels), len(self))
        self._samplers = [
            *self._samplers,
            ForestSampler(training_input, seed, tree_indices, result),
        ]
        self._leaf_labels = [*self._leaf_labels, *result.leaf_labels]
        self._oob_statistics = result.oob_statistics

    def _uses_balanced_subsample(self) -> bool:
        return str(getattr(self, "class_weight", None)) == "balanced_subsample"

    def _build_trees_remotely(self, fit_arguments: Any) -> list[bytes]:
        """Build a range of trees on each worker of a remote joblib backend, such as Dask."""
        if (backend := get_remote_backend()) is None or self.time_limit or self.n_jobs == 1:
            return []
        start = len(self) if self._get_init_model() else 0
        worker_count = max(backend.effective_n_jobs(self.n_jobs or -1), 1)
        boundaries = np.unique(
            np.linspace(start, max(self.n_estimators, start), worker_count + 1).astype(int)
        )
        tasks = (
            delayed(self._build_tree_range)(*fit_arguments, *tree_range)
            for tree_range in pairwise(boundaries.tolist())
        )
        return list(Parallel(worker_count)(tasks))

    def _build_tree_range(
        self, X: Any, y: Any, weights: Any, groups: Any, start: int, end: int
    ) -> bytes:
        training_input = copy.copy(self)._make_training_input(X, y, weights, groups)[0]
        return _core.train_serialized_trees(
            training_input,
            self._fitted_parameters | {"n_jobs": 1},
            random_cuts=self._uses_random_cuts,
            balanced_subsample=self._uses_balanced_subsample(),
            computes_oob=self._oob_data_hash is not None,
            init_model=self._get_init_model(),
            first_tree=start,
            end_tree=end,
        )

    def _get_initial_oob_statistics(
        self, training_input: TrainingInput, init_model: _core.Predictor | None
    ) -> Any:
        """Return the out-of-bag statistics of the fitted trees, or None if none are requested."""
        previous_hash, self._oob_data_hash = getattr(self, "_oob_data_hash", None), None
        if not (self.oob_score or self.oob_importance):
            return None
        digest = hashlib.blake2b(bytes(self.oob_importance is True))
        for array in (training_input.labels, training_input.weights, training_input.group_ids):
            digest.update(b"" if array is None else array.tobytes())
        self._oob_data_hash = digest.digest()
        if init_model is not None and previous_hash != self._oob_data_hash:
            raise ValueError(
                "with warm_start, out-of-bag estimates need the same rows in every fit, "
                "and oob_score and oob_importance set from the first fit"
            )
        return {} if init_model is None else self._oob_statistics

    def _set_oob_estimates(
        self, y: Array, weights: Array | None, training_weights: Array | None
    ) -> None:
        clear_oob_attributes(self)
        for name in ("oob_errors_", "oob_importances_", "oob_importances_std_"):
            self.__dict__.pop(name, None)
        if self.oob_importance:
            tree_counts, sums, square_sums = self._oob_statistics["importances"].reshape(-1, 3).T
            if not len(tree_counts):
                raise ValueError("oob_importance needs rows out of bag, and no tree left any out")
            self.oob_importances_ = sums / tree_counts
            self.oob_importances_std_ = np.sqrt(
                np.maximum(square_sums / tree_counts - (sums / tree_counts) ** 2, 0)
            )
        if self.oob_score:
            counts = self._oob_statistics["counts"][:, None]
            means = self._oob_statistics["sums"].reshape(len(counts), -1) / np.where(
                counts, counts, np.nan
            )
            predicted = np.full((len(y), means.shape[1]), np.nan)
            predicted[slice(None) if training_weights is None else training_weights > 0] = means
            set_oob_attributes(self, self._format_outputs(predicted), y, weights)
            self.oob_errors_ = self._oob_statistics["errors"]


class ForestSampler(VersionedState):
    """Regenerates on demand the row samples of the trees that one `fit` call added."""

    _sampling_weights: Array = np.empty(0)  # empty for uniform draws, as in older pickles

    def __init__(
        self,
        training_input: TrainingInput,
        seed: int,
        tree_indices: range,
        result: _core.ForestResult,
    ) -> None:
        self.tree_indices = tree_indices
        self._seed = seed
        self._unit_and_draw_counts = result.unit_count, result.draw_count
        weights = training_input.weights
        self._weighted_rows = None if weights is None or weights.all() else np.flatnonzero(weights)
        self._group_ids = result.group_ids if len(result.group_ids) else None
        self._sampling_weights = result.sampling_weights

    def sample_rows(self, tree_index: int) -> Array:
        unit_count, draw_count = self._unit_and_draw_counts
        draw_counts = _core.sample_bag_counts(
            self._seed,
            tree_index,
            unit_count=unit_count,
            draw_count=draw_count,
            sampling_weights=self._sampling_weights,
        )
        counts = draw_counts.astype(np.intp)
        if self._group_ids is not None:  # the core orders groups by their first rows
            _, first_rows, group_indices = np.unique(
                self._group_ids, return_index=True, return_inverse=True
            )
            counts = counts[first_rows.argsort().argsort()[group_indices]]
        return np.repeat(
            np.arange(len(counts)) if self._weighted_rows is None else self._weighted_rows, counts
        )
