"""The training loop that `BoostingRegressor` and `BoostingClassifier` share."""

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import field, replace
from numbers import Integral
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin
from sklearn.utils import Tags
from tqdm.auto import tqdm

from gbdt import _core
from gbdt._base import (
    Estimator,
    check_ensemble_table,
    check_estimator_type,
    check_target_present,
    estimator_dataclass,
    find_nested_parameters,
    fit_base_estimator,
    inherit_input_tags,
    match_columns,
    normalize_sample_weight,
    raise_save_unsupported,
    record_columns,
    resolve_seed,
    supports_sample_weight,
)
from gbdt._boosting.fit_arguments import FitArguments, check_validation_arguments
from gbdt._boosting.gradient_boosting import Auto
from gbdt._boosting.line_search import BoostingSubset, estimate_initial_step, search_step_size
from gbdt._boosting.meta_prediction import MetaPredictionMixin, predict_base_estimators
from gbdt._boosting.regressor import GBDTRegressor
from gbdt._boosting.round_selection import RoundSelector
from gbdt._data import (
    Array,
    TrainingInput,
    check_no_missing,
    check_optional_numeric,
    encode_groups,
    find_duplicate_groups,
    make_cv_splits,
    select_subset,
)
from gbdt._runtime import InputError, PathLike, is_verbose, to_builtin

History = dict[str, dict[str, Array]]

_MAX_AUTO_ROUNDS = 100
_FOLD_COUNT = 3
_MIN_CROSS_VALIDATION_ROWS = 20

_SHARED_DOC = """\
estimator : regressor, default=None
        The base estimator. None is a tree of depth 3 that accepts strings and NaN.
    n_estimators : int or 'auto', default='auto'
        The maximum number of rounds. 'auto' is at most 100 and, unless early stopping is
        configured, selects the round count and calibrates the intercept by 3-fold cross-validation.
    loss : str, default='auto'
        The name of a built-in loss of `GBDTRegressor` or `GBDTClassifier`.
    learning_rate : float, default=0.1
        The shrinkage factor applied to each base estimator's predictions.
    subsample : float, default=1.0
        The fraction of the rows sampled in each round.
    early_stopping : bool or 'auto', default='auto'
        Whether to stop when the validation loss stops improving, and keep the best round. 'auto'
        enables it if `X_val`, `cv`, `validation_fraction` or `n_iter_no_change` is set.
    n_iter_no_change : int or None, default=None
        The number of rounds without improvement after which training stops. None is 20.
    validation_fraction : float or None, default=None
        The fraction of the rows held out if `X_val` is not passed. None is 0.1, or up to 0.2 for a
        small table.
    cv : int, splitter, list of splits or None, default=None
        The last split defines the training and validation rows. With `cv` or `validation_fraction`,
        the model is then refitted on all rows for the best number of rounds.
    random_state : int, RandomState or None, default=0
        The seed for row sampling and for the base estimators.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    estimators_ : list of list
        The fitted base estimators, indexed by round and then by raw score.
    estimator_weights_ : ndarray of shape (n_iter_, n_scores)
        The factor by which each base estimator's predictions are multiplied.
    n_iter_ : int
        The number of boosting rounds in the model.
    history_ : dict
        The loss before the first round and after every round, such as
        `history_["validation"]["mse"]`.
    n_features_in_ : int
        The number of columns in `X`.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names. Defined only if `X` has column names."""


@estimator_dataclass
class BaseMetaBoosting(MetaPredictionMixin, MetaEstimatorMixin, Estimator):
    estimator: Any = field(default=None, kw_only=False)
    n_estimators: int | Auto = field(default="auto", kw_only=False)
    loss: str = "auto"
    learning_rate: float = 0.1
    subsample: float = 1.0
    early_stopping: bool | Auto = "auto"
    n_iter_no_change: int | None = None
    validation_fraction: float | None = None
    cv: Any = None
    random_state: int | np.random.RandomState | None = 0
    verbose: bool | int = False

    _task: ClassVar[_core.Task]
    _read_labels: ClassVar[Callable[[Any, TrainingInput, Any, str], None]]

    _shared_doc = _SHARED_DOC

    def __sklearn_tags__(self) -> Tags:
        return inherit_input_tags(super().__sklearn_tags__(), self._get_base_estimator())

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
    ) -> Self:
        """Fit the ensemble to `X` and `y`. If fitting fails, the estimator is unchanged.

        `X` is passed to the base estimators without conversion. See `GBDTRegressor.fit` for the
        arguments.
        """
        check_target_present(self, y)
        check_estimator_type(self._get_base_estimator(), "regressor")
        fitted = copy.copy(self)
        X = check_ensemble_table(X)
        record_columns(fitted, X)
        rng = np.random.default_rng(resolve_seed(self.random_state))
        validation_arguments = FitArguments(X_val, y_val, sample_weight_val, offset_val)
        fitted._fit(FitArguments(X, y, sample_weight, offset), validation_arguments, groups, rng)
        self.__dict__ = fitted.__dict__
        return self

    def save(self, path: PathLike) -> NoReturn:
        """Raise an error, because a model file cannot store base estimators. Use pickle instead."""
        raise_save_unsupported(self)

    def _get_base_estimator(self) -> Any:
        if self.estimator is None:
            return GBDTRegressor(1, learning_rate=1.0, max_depth=3)
        return self.estimator

    def _get_max_rounds(self) -> int:
        return _MAX_AUTO_ROUNDS if self.n_estimators == "auto" else self.n_estimators

    def _get_objective_parameters(self) -> dict[str, Any]:
        """The parameters that the core's "boosting" table declares, and therefore validates."""
        if not isinstance(self.loss, str):
            raise ValueError(f"loss must be the name of a built-in loss, not {self.loss!r}")
        parameters = self.get_params(deep=False) | {"n_estimators": self._get_max_rounds()}
        names = {parameter.name for parameter in _core.describe_parameters("boosting")} - {
            "random_state"
        }
        return {name: to_builtin(parameters[name]) for name in parameters if name in names}

    def _make_training_input(self, arguments: FitArguments, suffix: str) -> TrainingInput:
        row_count = arguments.X.shape[0]
        training_input = TrainingInput(None, self._task, np.broadcast_to(0, row_count))
        training_input.weights = normalize_sample_weight(
            arguments.weights, row_count, f"sample_weight{suffix}"
        )
        training_input.offsets = check_optional_numeric(
            arguments.offset, row_count, f"offset{suffix}", allow_2d=True
        )
        self._read_labels(training_input, arguments.y, suffix)
        check_no_missing(training_input.labels, f"y{suffix}")
        return training_input

    def _fit(
        self,
        training_arguments: FitArguments,
        validation_arguments: FitArguments,
        groups: Any,
        rng: np.random.Generator,
    ) -> None:
        check_validation_arguments(self, validation_arguments)
        round_counts: Array | int = self._get_max_rounds()
        training_input = self._make_training_input(training_arguments, "")
        training_input.group_ids = encode_groups(groups, len(training_input.labels), "groups")
        rows = _find_weighted_rows(training_input)
        self._has_offset = training_arguments.offset is not None
        parameters = self._initialize(training_input, rows)
        validation, selection_history = None, None
        intercepts = np.zeros_like(self._base_scores)
        if validation_arguments.X is not None:
            validation = self._make_validation_subset(
                training_input, validation_arguments, parameters
            )
        elif self.cv is not None or _core.requests_holdout(parameters):
            selector = copy.copy(self)
            selection_history = selector._fit_on_holdout(training_arguments.X, training_input, rng)
            round_counts = selector.n_iter_
        elif self.n_estimators == self.early_stopping == "auto":
            round_counts, intercepts = self._cross_validate(
                training_arguments.X, training_input, parameters, rng
            )
        training = self._make_subset(training_arguments.X, training_input, rows, parameters)
        history = self._boost(training, validation, round_counts, rng, intercepts)
        self.history_ = selection_history or history

    def _initialize(self, training_input: TrainingInput, rows: Array) -> dict[str, Any]:
        """Estimate the base scores from `rows`, and return the parameters with 'auto' resolved."""
        with _map_error_rows(rows):
            objective = _core.Objective(
                _select_rows(training_input, rows), self._get_objective_parameters()
            )
        constraints = find_nested_parameters(self._get_base_estimator(), "monotonic_cst").values()
        if any(constraint is not None for constraint in constraints):
            objective.check_monotone_support()
        objective.check_offset_support()
        self._base_scores = np.array(objective.compute_base_scores())
        self._link_name = objective.link_name
        self._max_steps = np.array(
            [objective.get_max_delta_step(k) for k in range(len(self._base_scores))]
        )
        return self._get_objective_parameters() | objective.resolved_parameters

    def _make_validation_subset(
        self,
        training_input: TrainingInput,
        validation_arguments: FitArguments,
        parameters: dict[str, Any],
    ) -> BoostingSubset:
        X_val = match_columns(self, validation_arguments.X)
        validation_input = self._make_training_input(validation_arguments._replace(X=X_val), "_val")
        rows = _find_weighted_rows(validation_input)
        with _map_error_rows(rows):
            _core.check_validation_input(
                training_input, _select_rows(validation_input, rows), parameters
            )
        return self._make_subset(X_val, validation_input, rows, parameters)

    def _make_splitter(self, X: Any, training_input: TrainingInput) -> _core.Objective:
        """A splitter of the rows of nonzero weight. Without `groups`, duplicates form a group."""
        return _core.Objective(
            _select_rows(
                _add_inferred_groups(X, training_input), _find_weighted_rows(training_input)
            ),
            self._get_objective_parameters(),
        )

    def _fit_on_holdout(
        self, X: Any, training_input: TrainingInput, rng: np.random.Generator
    ) -> History:
        weighted_rows = _find_weighted_rows(training_input)
        if self.cv is not None:
            is_fold_count = isinstance(self.cv, Integral)
            cv_input = _add_inferred_groups(X, training_input) if is_fold_count else training_input
            split = make_cv_splits(self.cv, X, cv_input)[-1]
        else:
            default_fraction = _core.get_default_holdout_fraction(len(weighted_rows))
            split = self._make_splitter(X, training_input).make_holdout_split(
                self.validation_fraction or default_fraction, int(rng.integers(2**63))
            )
        split_rows = [weighted_rows[indices] for indices in split]
        parameters = self._initialize(training_input, split_rows[0])
        training, validation = (
            self._make_subset(X, training_input, rows, parameters) for rows in split_rows
        )
        return self._boost(training, validation, self._get_max_rounds(), rng)

    def _cross_validate(
        self,
        X: Any,
        training_input: TrainingInput,
        parameters: dict[str, Any],
        rng: np.random.Generator,
    ) -> tuple[Array | int, Array]:
        """For each raw score, the round count with minimum out-of-fold loss, and the intercept."""
        rows = _find_weighted_rows(training_input)
        splits = []
        if len(rows) >= _MIN_CROSS_VALIDATION_ROWS:
            splits = self._make_splitter(X, training_input).make_cv_splits(
                _FOLD_COUNT, int(rng.integers(2**63))
            )
        if not splits:
            return _MAX_AUTO_ROUNDS, np.zeros_like(self._base_scores)
        folds = [
            [self._make_subset(X, training_input, rows[indices], parameters) for indices in split]
            for split in splits
        ]
        oof_rows = rows[np.concatenate([validation for _, validation in splits])]
        initial_scores = np.concatenate([validation.raw_scores for _, validation in folds])
        selector = RoundSelector(_select_rows(training_input, oof_rows), parameters, initial_scores)
        for round_number in self._iterate_rounds(_MAX_AUTO_ROUNDS):
            for training, validation in folds:
                self._update_subset_scores(validation, *self._fit_round(training, rng))
            raw_scores = np.concatenate([validation.raw_scores for _, validation in folds])
            if selector.should_stop(round_number, raw_scores):
                break
        return selector.best_rounds, selector.compute_intercepts()

    def _make_subset(
        self, X: Any, training_input: TrainingInput, rows: Array, parameters: dict[str, Any]
    ) -> BoostingSubset:
        selected = _select_rows(training_input, rows)
        weights = normalize_sample_weight(selected.weights, len(rows))
        objective = _core.Objective(selected, parameters)
        raw_scores = self._make_initial_scores(selected.offsets, len(rows))
        return BoostingSubset(
            select_subset(X, rows),
            selected.labels,
            weights,
            selected.group_ids,
            objective,
            raw_scores,
        )

    def _iterate_rounds(self, round_count: int) -> Iterable[int]:
        rounds = range(1, round_count + 1)
        return tqdm(rounds, unit="round") if is_verbose(self.verbose) else rounds

    def _boost(
        self,
        training: BoostingSubset,
        validation: BoostingSubset | None,
        round_counts: Array | int,
        rng: np.random.Generator,
        intercepts: Array | float = 0.0,
    ) -> History:
        """Train each raw score for at most its entry of `round_counts`.

        `intercepts` are added to the fitted model and to the recorded losses, but do not affect the
        gradients.
        """
        subsets = {"training": training} | ({"validation": validation} if validation else {})
        metric_name = training.objective.metric_name
        losses: dict[str, dict[str, list[float]]] = {name: {} for name in subsets}

        def record_losses() -> None:
            for name, subset in subsets.items():
                raw_scores = subset.raw_scores + intercepts
                values = {metric_name: subset.objective.compute_mean_loss(raw_scores)}
                if subset is validation:
                    relative_loss = subset.objective.compute_relative_loss(raw_scores)
                    if relative_loss is not None:
                        values = {f"relative_{metric_name}": relative_loss} | values
                for series_name, value in values.items():
                    losses[name].setdefault(series_name, []).append(value)

        def get_monitored_loss() -> float:
            return next(iter(losses["validation"].values()))[-1]

        record_losses()
        early_stopping = None
        if validation and self.early_stopping:
            early_stopping = _core.EarlyStopping(
                self._get_objective_parameters(),
                metric_name=metric_name,
                initial_loss=get_monitored_loss(),
            )
        base_estimators, step_sizes = [], []
        for round_number in self._iterate_rounds(int(np.max(round_counts))):
            round_estimators, round_step_sizes = self._fit_round(
                training, rng, round_number <= round_counts
            )
            base_estimators.append(round_estimators)
            step_sizes.append(round_step_sizes)
            if validation:
                self._update_subset_scores(validation, round_estimators, round_step_sizes)
            record_losses()
            if not np.isfinite(losses["training"][metric_name][-1]):
                raise ValueError(
                    f"the loss is not finite after round {round_number}: lower learning_rate"
                )
            if early_stopping and early_stopping.should_stop(round_number, get_monitored_loss()):
                break
        best_round = early_stopping.best_round if early_stopping else len(base_estimators)
        self.n_iter_, self.estimators_ = best_round, base_estimators[:best_round]
        self.estimator_weights_ = np.reshape(step_sizes, (-1, len(self._base_scores)))[:best_round]
        self._base_scores = self._base_scores + intercepts
        return {
            name: {series_name: np.array(values) for series_name, values in series.items()}
            for name, series in losses.items()
        }

    def _update_subset_scores(
        self, subset: BoostingSubset, base_estimators: list[Any], step_sizes: Array
    ) -> None:
        subset.raw_scores = self._add_round_predictions(
            subset.raw_scores, predict_base_estimators(base_estimators, subset.X), step_sizes
        )

    def _fit_round(
        self, subset: BoostingSubset, rng: np.random.Generator, is_active: Array | bool = True
    ) -> tuple[list[Any], Array]:
        """Fit a base estimator and a step size per raw score, and update `subset.raw_scores`."""
        base_estimator = self._get_base_estimator()
        row_count = len(subset.raw_scores)
        is_sampled = rng.permutation(row_count) < max(round(self.subsample * row_count), 1)
        derivatives = subset.objective.compute_derivatives(subset.raw_scores)
        gradients, hessians = derivatives.gradients, derivatives.hessians
        uses_newton_step = (
            supports_sample_weight(base_estimator) and not subset.objective.uses_leaf_quantiles
        )
        base_estimators, step_sizes = [], np.empty(len(self._base_scores))
        for index, (gradient, hessian) in enumerate(zip(gradients.T, hessians.T, strict=True)):
            clipped_hessian = _clip_hessians(hessian) if uses_newton_step else np.ones(row_count)
            targets = -gradient / clipped_hessian
            weights = is_sampled * subset.weights * clipped_hessian
            # Unit-scale targets make the base estimator's parameters independent of the scale of y.
            scale_weights = is_sampled * subset.step_weights * clipped_hessian
            step_sizes[index] = np.average(np.abs(targets), weights=scale_weights) or 1
            targets /= step_sizes[index]
            base_estimators.append(
                fit_base_estimator(
                    base_estimator, subset.X, targets, weights, rng, groups=subset.groups
                )
            )
        predictions = predict_base_estimators(base_estimators, subset.X)
        if not uses_newton_step:
            for index, direction in enumerate(predictions.T):
                initial_step = estimate_initial_step(
                    subset, index, direction, gradients[:, index], hessians[:, index]
                )
                step_sizes[index] = search_step_size(subset, index, direction, initial_step)
        step_sizes *= self.learning_rate * is_active
        subset.raw_scores = self._add_round_predictions(subset.raw_scores, predictions, step_sizes)
        return base_estimators, step_sizes


def _clip_hessians(hessians: Array) -> Array:
    """Clip `hessians` from below, because a zero hessian would make a target infinite."""
    return np.asarray(np.maximum(hessians, 1e-12 * hessians.mean() or 1))


def _add_inferred_groups(X: Any, training_input: TrainingInput) -> TrainingInput:
    """Groups duplicate rows and repeated entities, unless `training_input` has groups."""
    if training_input.group_ids is not None:
        return training_input
    groups = find_duplicate_groups(
        X,
        training_input.labels,
        training_input.weights,
        is_classification=training_input.class_count > 0,
    )
    return replace(training_input, group_ids=groups)


def _find_weighted_rows(training_input: TrainingInput) -> Array:
    return np.flatnonzero(
        normalize_sample_weight(training_input.weights, len(training_input.labels))
    )


@contextmanager
def _map_error_rows(rows: Array) -> Iterator[None]:
    """Converts an InputError's `row_index` from a position in `rows` to the caller's row."""
    try:
        yield
    except InputError as error:
        if error.row_index is not None:
            error._replace_fields(row_index=int(rows[error.row_index]))
        raise


def _select_rows(training_input: TrainingInput, rows: Array) -> TrainingInput:
    columns = {
        name: getattr(training_input, name)
        for name in ("labels", "weights", "offsets", "group_ids")
    }
    selected = replace(
        training_input,
        **{name: column[rows] for name, column in columns.items() if column is not None},
    )
    return replace(selected, group_ids=encode_groups(selected.group_ids, len(rows), "groups"))
