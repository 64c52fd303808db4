"""Trains one model iteration by iteration, in the units of LightGBM and XGBoost."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gbdt import _core
from gbdt._data import Array, TrainingInput
from gbdt._model import Model
from gbdt.compat._shared import models
from gbdt.compat._shared.config import TrainingConfig
from gbdt.compat._shared.custom_loss import IterationLoss, UserObjective
from gbdt.compat._shared.data import LabeledData
from gbdt.compat._shared.features import CategoryLists, find_columns_with_missing, replace_missing
from gbdt.compat._shared.objectives import make_labeled_input

_MAX_ROUND_COUNT = 10_000_000
_TRAINING_SET_NAME = "training"
# The engine drops rows of weight 0, so evaluation rows get at least this fraction of the maximum.
_MIN_WEIGHT_FRACTION = 1e-12


class Trainer:
    """A training session of the engine, which keeps the scores of its evaluation sets."""

    def __init__(
        self,
        config: TrainingConfig,
        data: LabeledData,
        eval_sets: Sequence[LabeledData],
        init_model: Model | None,
        category_lists: CategoryLists | None,
        user_objective: UserObjective | None,
    ) -> None:
        self.config, self.data = config, data
        self.has_user_objective = user_objective is not None
        self._row_arrays = {dataset: dataset._get_row_arrays() for dataset in (data, *eval_sets)}
        self._category_lists = category_lists
        self._n_jobs = config.parameters["n_jobs"]
        self._columns = (
            data._get_categorical_columns() if init_model is None else list(init_model.categories)
        )
        # In the masked columns, the model routes NaN as it routes `config.missing_substitute`.
        self._substituted_mask = np.ones(data._get_shape()[1], bool)
        self._has_missing_categories = False
        self._inspect_missing_values(init_model)
        training, loss = self._make_training_input()
        self._loss_parameters = config.loss_parameters | {"loss": loss}
        self._is_custom = loss == "custom" or config.rounds_per_iteration > 1
        self._takes_offset = any(dataset._offsets is not None for dataset in (data, *eval_sets))
        self._engine_objective = None
        if loss != "custom" and (self._is_custom or self._needs_base_scores(init_model)):
            positive_input = replace(training, weights=_make_positive(training.weights))
            self._engine_objective = _core.Objective(positive_input, self._loss_parameters)
        self._engine_metrics = self._select_engine_metrics(training, loss)
        self._seen_categories: dict[int, list[int]] = {}
        init_model = self._attach_features(training, init_model)
        if config.treats_unseen_as_missing and self._has_missing_categories:
            bins = training.binned_dataset
            self._seen_categories = {} if bins is None else bins.schema.get_categories()
        self._offset_origin = np.zeros(config.output_count)
        if config.offsets_replace_base_scores and self._takes_offset and init_model is not None:
            self._offset_origin = models.get_base_scores(init_model)
        self._eval_names: dict[int, str] = {}
        self._eval_sets = list(eval_sets)  # keeps the keys of `_eval_names` unique
        eval_inputs = self._make_eval_inputs()
        training = self._complete_input(training, data)
        if init_model is not None:
            link = "identity" if self._is_custom else config.get_engine_link(training)
            init_model = models.replace_link(init_model, link, self._takes_offset)
        self._gain_factor = config.compute_gain_factor(training.weights)
        self._init_tree_count = 0 if init_model is None else init_model._predictor.tree_count
        self._custom_loss = IterationLoss(config, data, user_objective, self._engine_objective)
        self._inputs = training, eval_inputs, init_model  # the session does not own these
        self._session = _core.TrainingSession(
            training,
            self._make_engine_parameters(training),
            eval_inputs=eval_inputs,
            custom_loss=self._custom_loss if self._is_custom else None,
            custom_metrics=(),
            init_model=None if init_model is None else init_model._predictor,
        )

    def train_iteration(self, learning_rate: float, user_objective: UserObjective | None) -> None:
        self._custom_loss.user_objective = user_objective
        self._custom_loss.start_iteration()
        for _ in range(self.config.rounds_per_iteration):
            self._session.train_round(self.config.convert_learning_rate(learning_rate))

    def build_model(self) -> Model:
        model = Model(self._session.build_predictor())
        model = models.replace_link(model) if self._takes_offset else model
        if self._gain_factor != 1:
            model = models.scale_gains(model, self._gain_factor, self._init_tree_count)
        if self.config.treats_unseen_as_missing and self._has_missing_categories:
            model = models.send_unseen_with_missing(model)
        return models.route_missing_as(
            model, self._substituted_mask, self.config.missing_substitute
        )

    def has_eval_set(self, data: LabeledData) -> bool:
        return id(data) in self._eval_names and not self._is_modified(data)

    def has_modified_data(self) -> bool:
        """Whether a label, weight or other row array was set after the session started."""
        return any(map(self._is_modified, self._row_arrays))

    def get_raw_scores(self, data: LabeledData) -> Array:
        return self._session.copy_scores(self._eval_names[id(data)], applies_link=False)

    def compute_engine_metrics(self, data: LabeledData) -> dict[str, float]:
        """Returns those of `config.metrics` that the engine computes."""
        if not self._engine_metrics:
            return {}
        values = dict(self._session.compute_metrics(self._eval_names[id(data)]))
        return {name: values[engine_name] for name, engine_name in self._engine_metrics.items()}

    def _is_modified(self, data: LabeledData) -> bool:
        return any(map(operator.is_not, self._row_arrays[data], data._get_row_arrays()))

    def _inspect_missing_values(self, init_model: Model | None) -> None:
        """Limits the substitution to the numeric columns in which training has no NaN."""
        values = self.data._get_values(self._category_lists, self._columns)
        columns = find_columns_with_missing(values, self.data._absent_is_missing)
        # Without missing categories in training, the engine routes them as it does unseen ones.
        self._has_missing_categories = bool(np.isin(self._columns, columns).any())
        self._substituted_mask[[*columns, *self._columns]] = False
        # For another number of features, the engine raises the error.
        if init_model is not None and init_model.n_features == len(self._substituted_mask):
            self._substituted_mask &= models.find_columns_routing_missing_as(
                init_model, self.config.missing_substitute
            )

    def _needs_base_scores(self, init_model: Model | None) -> bool:
        """Whether the base scores must be estimated here, because the engine's would differ."""
        has_base_scores = init_model is not None or self.config.base_scores is not None
        return not has_base_scores and (self._takes_offset or self._is_custom)

    def _make_training_input(self) -> tuple[TrainingInput, str]:
        if self.has_user_objective:
            labels = np.zeros(self.data._get_shape()[0])
            return TrainingInput(None, _core.Task.regression, labels), "custom"
        return self.config.make_training_input(self.data)

    def _attach_features(self, training: TrainingInput, init_model: Model | None) -> Model | None:
        """Sets the table of `training`, and returns the model from which training starts."""
        if init_model is None:
            bins = self.data._get_bins(self.config.parameters["max_bins"], self._n_jobs)
            training.binned_dataset = bins
            base_scores = self.config.base_scores
            if self._needs_base_scores(None):
                assert self._engine_objective is not None
                base_scores = np.array(self._engine_objective.compute_base_scores())
            if base_scores is None:
                return None
            init_model = models.make_constant_model(bins.schema, base_scores)
        elif (output_count := models.get_output_count(init_model)) != self.config.output_count:
            raise ValueError(
                f"the initial model has {output_count} outputs, "
                f"but the objective has {self.config.output_count}"
            )
        training.table = self._make_source(self.data)
        return init_model

    def _make_source(self, data: LabeledData) -> _core.Source:
        values = data._get_values(self._category_lists, self._columns)
        if data is not self.data and values.shape[1] == len(self._substituted_mask):
            values = replace_missing(
                values,
                self._substituted_mask,
                self.config.missing_substitute,
                data._absent_is_missing,
            )
        if self._seen_categories and data is not self.data:
            values = values.astype(np.result_type(values.dtype, np.float32))
            for column, categories in self._seen_categories.items():
                values[~np.isin(values[:, column], categories), column] = np.nan
        return data._make_source(values, self._n_jobs)

    def _make_eval_inputs(self) -> dict[str, TrainingInput]:
        eval_inputs = {}
        for data in self._eval_sets:
            weights = data._get_row_weights()
            has_training_weights = self.config.weight_factors is None and (
                weights is None or weights.all()
            )
            if self.has_eval_set(data):
                continue
            if data is self.data and has_training_weights:
                self._eval_names[id(data)] = _TRAINING_SET_NAME
                continue
            if self._is_custom:
                eval_input = TrainingInput(
                    None, _core.Task.regression, np.zeros(data._get_shape()[0])
                )
            else:
                eval_input, _ = make_labeled_input(
                    self.config.objective, data, self.config.output_count
                )
                eval_input.weights = _make_positive(weights)
            eval_input.table = self._make_source(data)
            name = self._eval_names[id(data)] = f"evaluation set {len(self._eval_names)}"
            eval_inputs[name] = self._complete_input(eval_input, data)
        return eval_inputs

    def _complete_input(self, labeled_input: TrainingInput, data: LabeledData) -> TrainingInput:
        """Adds the offsets. A custom loss gets a column of placeholder labels for each output."""
        shape = data._get_shape()[0], self.config.output_count
        if self._takes_offset:
            offsets = data._get_offsets(self.config.output_count)
            labeled_input.offsets = (
                np.zeros(shape) if offsets is None else offsets - self._offset_origin
            )
        if not self._is_custom:
            return labeled_input
        return replace(
            labeled_input,
            task=_core.Task.regression,
            labels=np.zeros(shape),
            class_count=0,
            class_names=[],
            query_ids=None,
            weights=_make_positive(labeled_input.weights),
        )

    def _select_engine_metrics(self, training: TrainingInput, loss: str) -> dict[str, str]:
        if self._is_custom or (self.config.objective.is_multiclass and training.class_count == 0):
            return {}
        key = "binary_log_loss" if training.class_count == 2 else loss
        names = {
            name: dict(metric.engine_names).get(key) for name, metric in self.config.metrics.items()
        }
        return {name: engine_name for name, engine_name in names.items() if engine_name}

    def _make_engine_parameters(self, training: TrainingInput) -> dict[str, Any]:
        return self.config.convert_parameters(training.weights) | {
            **({"loss": "custom"} if self._is_custom else self._loss_parameters),
            "n_estimators": _MAX_ROUND_COUNT,
            "metric": list(dict.fromkeys(self._engine_metrics.values())) or None,
            "training_metrics": _TRAINING_SET_NAME in self._eval_names.values(),
            "early_stopping": False,
        }


def _make_positive(weights: Array | None) -> Array | None:
    if weights is None:
        return None
    return np.where(weights == 0, _MIN_WEIGHT_FRACTION * weights.max(), weights)
