"""The parameters, fitting and raw prediction that the GBDT estimators share."""

import ast
import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import field
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from gbdt import _core
from gbdt._base import NativeEstimator, check_target_present, estimator_dataclass, resolve_seed
from gbdt._boosting.custom_objectives import get_core_loss_name, make_core_loss, resolve_metrics
from gbdt._boosting.fit_arguments import (
    EvalSets,
    FitArguments,
    check_validation_arguments,
    parse_eval_sets,
)
from gbdt._boosting.session import TrainingSession
from gbdt._data import (
    Array,
    FloatArray,
    TrainingInput,
    check_optional_numeric,
    copy_to_host,
    encode_groups,
    format_eval_suffix,
    get_batch_stream,
    get_raw_table,
    infer_groups_for_cv,
    make_cv_splits,
    squeeze_column,
    view_in_place,
)
from gbdt._model import Model
from gbdt._runtime import (
    COLUMN_PARAMETERS,
    Callback,
    PathLike,
    RoundMonitor,
    check_checkpoint_seed,
    is_verbose,
    monitor_rounds,
    nest_metrics,
    report_phase_times,
)

Auto = Literal["auto"]

_CHOSEN_PREFIX = "chosen."
_FIXED_ROUNDS_LEARNING_RATE = 0.1


@estimator_dataclass
class BaseGradientBoosting(NativeEstimator):
    n_estimators: int | Auto = field(default="auto", kw_only=False)
    derived_features: bool = True
    effort: Literal["quick", "default", "best"] = "default"
    loss: Any = "auto"
    learning_rate: float | Sequence[float] | Callable[[int], float] | Auto = "auto"
    grow_policy: Literal["leafwise", "depthwise"] = "leafwise"
    max_leaf_nodes: int | Auto | None = "auto"
    max_depth: int | None = None
    min_samples_leaf: int | Auto = "auto"
    min_hessian_leaf: float = 0.0
    max_delta_step: float | None = None
    linear_leaves: bool = False
    l1_regularization: float = 0.0
    l2_regularization: float | Auto = "auto"
    min_split_gain: float = 0.0
    max_features: float | Auto = "auto"
    max_features_per_tree: float = 1.0
    max_features_per_level: float = 1.0
    subsample: float | Auto = "auto"
    subsample_interval: int = 1
    sampling: str = "auto"
    random_cuts: bool | Auto = "auto"
    split_search: Literal["auto", "exact", "coarse"] = "auto"
    dropout_rate: float = 0.0
    dropout_skip_probability: float = 0.0
    min_dropout_count: int = 0
    max_dropout_count: int | None = None
    dropout_sampling: Literal["uniform", "weighted"] = "uniform"
    dropout_normalization: Literal["tree", "forest", "average"] = "tree"
    dropout_unit: Literal["round", "tree"] = "round"
    max_bins: int | Auto = "auto"
    categorical_features: Any = "auto"
    text_features: Any = "auto"
    monotonic_cst: Any = None
    interaction_cst: Any = None
    metric: Any = None
    training_metrics: bool | Auto = "auto"
    log_period: int | None = None
    early_stopping: bool | Auto = "auto"
    n_iter_no_change: int | None = None
    validation_fraction: float | None = None
    cv: Any = None
    warm_start: bool = False
    time_limit: float | None = None
    checkpoint_path: PathLike | None = None
    checkpoint_interval: float | None = None
    device: str = "cpu"
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = 0
    verbose: bool | int = False

    _parameter_table = "boosting"
    _attributes_doc = """\
n_iter_ : int
    The number of boosting rounds in the model.
history_ : dict
    The value of each metric before the first round and after every round, keyed by data set and
    then by metric, such as `history_["validation"]["mse"]`.
chosen_ : dict
    The parameter values and the numbers of derived features that automatic mode selected.
oof_prediction_ : ndarray
    In automatic mode, the out-of-fold prediction for each training row, on the scale of
    `model_.predict` or a classifier's `predict_proba`. NaN for a row in no validation fold."""

    def _iterate_stages(
        self, X: Any, offset: ArrayLike | None, raw_scores: bool = False
    ) -> Iterator[FloatArray]:
        return self._get_model()._iterate_stages(X, self.n_iter_, raw_scores, offset, self.n_jobs)

    def _get_core_parameters(self, **overrides: Any) -> dict[str, Any]:
        if callable(self.learning_rate):
            # The core rejects a schedule unless `n_estimators` is a positive integer.
            round_count = int(self.n_estimators) if isinstance(self.n_estimators, Integral) else 1
            overrides["learning_rate"] = map(self.learning_rate, range(round_count))
        return super()._get_core_parameters(loss=get_core_loss_name(self.loss), **overrides)

    def _read_labels(self, training_input: TrainingInput, y: Any, suffix: str) -> None:
        """Set the labels and class information of `training_input` from `y`.

        `suffix` is "" for the training data, and otherwise names an evaluation set in messages.
        """
        raise NotImplementedError

    def _get_label_values(self) -> Array | None:
        """The class labels if the core receives class indices as `y`, otherwise None."""
        return None

    def _fit(
        self,
        training_arguments: FitArguments,
        validation_arguments: FitArguments,
        groups: ArrayLike | None,
        callbacks: Callback | Sequence[Callback] | None,
        eval_sets: Mapping[str, FitArguments],
        init_model: Model | PathLike | None = None,
    ) -> Self:
        """Fit a shallow copy, so that the estimator is unchanged if fitting fails."""
        fitted = copy.copy(self)
        arguments = fitted._make_core_arguments(
            training_arguments, validation_arguments, groups, eval_sets, init_model
        )
        rate_overrides = _core.make_rate_overrides()
        arguments["parameters"]["learning_rate_overrides"] = rate_overrides
        with (
            report_phase_times(self.verbose) as phase_timer,
            self._monitor_rounds(callbacks, rate_overrides) as monitor,
        ):
            result = _core.train_gradient_boosting(
                **arguments,
                on_round_end=monitor.on_round_end,
                write_log_line=monitor.write_log_line,
                phase_timer=phase_timer,
            )
        fitted.n_iter_ = result.round_count
        fitted._set_fitted_model(result.predictor)
        fitted.history_ = nest_metrics(
            {key: np.array(values) for key, values in result.history.items()}
        )
        fitted._set_oof_prediction(result.oof_scores, len(arguments["training_input"].labels))
        self.__dict__ = fitted.__dict__
        return self

    def _monitor_rounds(
        self, callbacks: Callback | Sequence[Callback] | None, rate_overrides: Any
    ) -> AbstractContextManager[RoundMonitor]:
        callbacks = [callbacks] if callable(callbacks) else callbacks or []
        return monitor_rounds(callbacks, is_verbose(self.verbose), rate_overrides)

    def start_training(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        qid: ArrayLike | None = None,
        eval_sets: EvalSets | None = None,
        init_model: Model | PathLike | None = None,
    ) -> TrainingSession:
        """Bin the data, and return a session that trains one round at a time.

        The arguments are those of `fit`, and the estimator is unchanged. `n_estimators` must be an
        integer, and is the round limit. After n rounds, the model is the one that `fit` trains
        with `n_estimators=n`.
        """
        arguments = copy.copy(self)._make_core_arguments(
            self._make_fit_arguments(X, y, sample_weight, offset, qid),
            FitArguments(None, None, None, None),
            None,
            self._parse_eval_sets(eval_sets),
            init_model,
        )
        return TrainingSession(arguments)

    def refit_leaves(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        qid: ArrayLike | None = None,
        decay: float = 0.9,
    ) -> Self:
        """Return a copy of the estimator whose leaf values are refitted to new rows.

        Each value becomes `decay` times the old one, plus `1 - decay` times the refitted one. The
        splits are kept, and so is the estimator itself. See `gbdt.refit_leaves`.
        """
        model = self._get_model()
        arguments = self._make_fit_arguments(X, y, sample_weight, offset, qid)
        parameters = self._get_core_parameters(random_state=0, metric=None)
        if parameters["learning_rate"] == "auto" and not self.chosen_:
            parameters["learning_rate"] = _FIXED_ROUNDS_LEARNING_RATE
        refitted = copy.copy(self)
        refitted._init_classes = getattr(self, "classes_", None)
        arguments = FitArguments(*map(copy_to_host, arguments))
        training = refitted._make_training_input(arguments, "", model._predictor)
        del refitted._init_classes
        refitted._set_fitted_model(
            _core.refit_leaves(
                model._predictor,
                training,
                parameters,
                decay=decay,
                custom_loss=make_core_loss(self.loss, training.class_count > 0),
            )
        )
        refitted.history_ = {}
        refitted._set_oof_prediction(None, 0)
        return refitted

    def _make_fit_arguments(self, *values: Any) -> FitArguments:
        arguments = FitArguments(*values)
        if arguments.qid is not None and self._task != _core.Task.ranking:
            raise TypeError(f"qid is an argument of a ranker, not of {type(self).__name__}")
        return arguments

    def _parse_eval_sets(self, eval_sets: EvalSets | None) -> dict[str, FitArguments]:
        return parse_eval_sets(eval_sets, is_ranker=self._task == _core.Task.ranking)

    def _make_core_arguments(
        self,
        training_arguments: FitArguments,
        validation_arguments: FitArguments,
        groups: ArrayLike | None,
        eval_sets: Mapping[str, FitArguments],
        init_model: Model | PathLike | None,
    ) -> dict[str, Any]:
        """Return the core's keyword arguments, and store the seed and the classes in `self`."""
        self._check_arguments(training_arguments, validation_arguments)
        datasets = [training_arguments, validation_arguments, *eval_sets.values()]
        init_predictor = warm_start_model = self._get_init_model()
        if init_model is not None:
            init_predictor = self._adopt_init_model(init_model, *(data.X for data in datasets))
        if warm_start_model is None or isinstance(self.random_state, Integral):
            self._seed = resolve_seed(self.random_state)
        parameters = self._get_core_parameters(random_state=self._seed)
        for name in COLUMN_PARAMETERS:
            if (
                warm_start_model is not None
                and self._column_parameters.get(name, "auto") != parameters[name]
            ):
                raise ValueError(
                    f"warm_start cannot change {name}: the existing trees depend on it"
                )
        self._column_parameters: dict[str, Any] = {
            name: parameters[name] for name in COLUMN_PARAMETERS
        }
        training_arguments, validation_arguments, *eval_arguments = self._read_device_arrays(
            datasets, parameters, init_model is not None
        )
        training = self._make_training_input(training_arguments, "", init_predictor)
        training.group_ids = encode_groups(groups, len(training.labels), "groups")
        infer_groups_for_cv(self.cv, training, self.n_jobs)
        if self.cv is not None:
            cv_input = (
                get_raw_table(training_arguments.X) if training.stream is None else training.labels
            )
            training.splits = make_cv_splits(self.cv, cv_input, training)
        parameters["metric"], metrics = resolve_metrics(
            parameters["metric"], self._get_label_values(), bool(self.early_stopping)
        )
        core_arguments = {
            "training_input": training,
            "parameters": parameters,
            "custom_loss": make_core_loss(self.loss, training.class_count > 0),
            "custom_metrics": metrics,
            "init_model": init_predictor,
            "is_warm_start": bool(self.warm_start),
            "eval_inputs": {
                name: self._make_training_input(arguments, format_eval_suffix(name), init_predictor)
                for name, arguments in zip(eval_sets, eval_arguments, strict=True)
            },
        }
        if validation_arguments.X is not None:
            core_arguments["validation_input"] = self._make_training_input(
                validation_arguments, "_val", init_predictor
            )
        self.__dict__.pop("_init_classes", None)
        return core_arguments

    def _adopt_init_model(self, init_model: Model | PathLike, *tables: Any) -> _core.Predictor:
        """Read `init_model`, check that it accepts `tables`, and keep its classes for this fit."""
        from gbdt._importers import read_init_model  # deferred to keep the estimators' import fast

        if self.warm_start:
            raise ValueError("init_model cannot be used with warm_start=True: remove one of them")
        model = read_init_model(init_model)
        for X in tables:
            if X is not None and model._input_check is not None and get_batch_stream(X) is None:
                model._make_source(copy_to_host(X), self.n_jobs)
        self._init_classes = model.classes
        return model._predictor

    def _set_oof_prediction(self, oof_scores: _core.OutOfFoldScores | None, row_count: int) -> None:
        self.__dict__.pop("oof_prediction_", None)
        if oof_scores is None or self.n_estimators != "auto":
            return
        row_indices = oof_scores.row_indices
        counts = np.bincount(row_indices, minlength=row_count)
        counts = np.where(counts > 0, counts, np.nan)
        means = [
            np.bincount(row_indices, predictions, row_count) / counts
            for predictions in _core.apply_link(oof_scores.link_name, oof_scores.raw_scores).T
        ]
        self.oof_prediction_ = squeeze_column(np.column_stack(means))

    @property
    def chosen_(self) -> dict[str, Any]:
        """The values that automatic mode selected. Empty for a fixed-rounds model."""
        return {
            key.removeprefix(_CHOSEN_PREFIX): ast.literal_eval(value)
            for key, value in self._get_model().metadata.items()
            if key.startswith(_CHOSEN_PREFIX)
        }

    def _check_arguments(
        self, training_arguments: FitArguments, validation_arguments: FitArguments
    ) -> None:
        check_target_present(self, training_arguments.y)
        check_validation_arguments(self, validation_arguments)
        check_checkpoint_seed(self.checkpoint_path, self.random_state)

    def _read_device_arrays(
        self, datasets: Sequence[FitArguments], parameters: dict[str, Any], has_init_model: bool
    ) -> list[FitArguments]:
        """Return `datasets`, training set first, with each GPU array binned in place or copied."""
        training, *eval_sets = (FitArguments(X, *map(copy_to_host, rest)) for X, *rest in datasets)
        class_weight = getattr(self, "class_weight", None)
        # Categories, splitters and the removal of rows also need the host's values.
        needs_host_values = (
            self._needs_raw_table()
            or self.warm_start
            or has_init_model
            or self.cv is not None
            or any(parameters[name] != "auto" for name in ("categorical_features", "text_features"))
            or (training.weights is not None and not np.all(training.weights))
            or (isinstance(class_weight, Mapping) and not all(class_weight.values()))
        )
        array = None if needs_host_values else view_in_place(training.X, self.device)
        if array is None:
            return [training._replace(X=copy_to_host(training.X)), *eval_sets]
        binned = array.bin(parameters)
        for index, eval_set in enumerate(eval_sets):
            if (eval_array := view_in_place(eval_set.X, self.device)) is not None:
                eval_sets[index] = eval_set._replace(X=eval_array.apply_bins(binned, self.n_jobs))
        return [training._replace(X=binned), *eval_sets]

    def _needs_raw_table(self) -> bool:
        """Whether training reads the unbinned values."""
        return self.n_estimators == "auto" or bool(self.linear_leaves)

    def _make_training_input(
        self, arguments: FitArguments, suffix: str, init_model: _core.Predictor | None
    ) -> TrainingInput:
        training_input = self._make_unlabeled_input(
            arguments.X, arguments.weights, init_model, suffix, self._needs_raw_table()
        )
        row_count = len(training_input.labels)
        training_input.offsets = check_optional_numeric(
            arguments.offset, row_count, f"offset{suffix}", allow_2d=True
        )
        training_input.query_ids = encode_groups(arguments.qid, row_count, f"qid{suffix}")
        self._read_labels(training_input, arguments.y, suffix)
        return training_input
