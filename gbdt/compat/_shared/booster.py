"""The base class of both `Booster` classes: a model, and the trainer that extends it."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from gbdt._data import Array, is_sparse, squeeze_column
from gbdt._model import Model
from gbdt.compat._shared import models
from gbdt.compat._shared.config import TrainingConfig
from gbdt.compat._shared.custom_loss import UserObjective
from gbdt.compat._shared.data import LabeledData
from gbdt.compat._shared.features import CategoryLists
from gbdt.compat._shared.objectives import Objective, apply_link
from gbdt.compat._shared.parameters import ParameterTable
from gbdt.compat._shared.trainer import Trainer


def select_bias(contributions: Array) -> Array:
    """Returns a view, by row and output, of the bias in SHAP values or their interactions."""
    return contributions[:, :, -1, -1] if contributions.ndim == 4 else contributions[:, :, -1]


class BaseBooster:
    """The features of the model are unnamed, and its categories are integer codes."""

    _parameter_table: ClassVar[ParameterTable]
    _training_thread_count: int | None = None  # set while the folds of `cv` run concurrently

    def __init__(self) -> None:
        self._parameters: dict[str, Any] = {}  # by main name
        self._feature_names: list[str] | None = None
        self._category_lists: CategoryLists | None = None
        self._iteration_count = 0
        self._rounds_per_iteration = 1
        self._model: Model | None = None  # None also if the trainer has a newer model
        self._trainer: Trainer | None = None
        self._eval_sets: list[LabeledData] = []

    def __getstate__(self) -> dict[str, Any]:
        model = self._get_model() if self._trainer is not None else self._model
        state = self.__dict__ | {"_model": model}
        return state | {"_trainer": None, "_eval_sets": []}

    def _make_config(self, data: LabeledData, has_user_objective: bool) -> TrainingConfig:
        raise NotImplementedError

    def _get_objective(self) -> Objective:
        raise NotImplementedError

    def _get_thread_count(self) -> int | None:
        raise NotImplementedError

    def _get_model(self) -> Model:
        if self._model is None:
            if self._trainer is None:
                raise ValueError("the Booster has no model: train it or load a model first")
            self._model = self._trainer.build_model()
        return self._model

    def _set_model(self, model: Model) -> None:
        self._model, self._trainer = model, None
        self._iteration_count = model._get_round_count() // self._rounds_per_iteration

    def _close_trainer(self) -> None:
        """Frees the training state. The next update continues from the model."""
        if self._trainer is not None:
            self._get_model()
            self._trainer = None

    def _update_parameters(self, parameters: Mapping[str, Any] | None) -> None:
        updates = self._parameter_table.resolve_aliases(parameters)
        if any(
            name != "learning_rate" and repr(value) != repr(self._parameters.get(name))
            for name, value in updates.items()
        ):
            self._close_trainer()
        self._parameters = self._parameters | updates

    def _start_trainer(self, data: LabeledData, user_objective: UserObjective | None) -> Trainer:
        """Returns the trainer for `data`, which is reused if it exists."""
        trainer = self._trainer
        if (
            trainer is not None
            and trainer.data is data
            and not trainer.has_modified_data()
            and trainer.has_user_objective == (user_objective is not None)
        ):
            return trainer
        self._close_trainer()
        config = self._make_config(data, user_objective is not None)
        if self._training_thread_count is not None:
            config.parameters["n_jobs"] = self._training_thread_count
        if self._model is None:
            self._feature_names = data._get_feature_names()
            table = data._get_table()
            self._category_lists = None if table.dtypes is None else table.category_lists
            self._rounds_per_iteration = config.rounds_per_iteration
        elif config.rounds_per_iteration != self._rounds_per_iteration:
            raise ValueError("num_parallel_tree must equal that of the initial model")
        self._trainer = Trainer(
            config, data, self._eval_sets, self._model, self._category_lists, user_objective
        )
        return self._trainer

    def _train_iteration(self, data: LabeledData, user_objective: UserObjective | None) -> None:
        trainer = self._start_trainer(data, user_objective)
        learning_rate = self._parameters.get("learning_rate", trainer.config.learning_rate)
        trainer.train_iteration(float(learning_rate), user_objective)
        self._model = None
        self._iteration_count += 1

    def _evaluate(self, data: LabeledData) -> list[tuple[str, float, bool]]:
        """Returns the name, value and direction of each built-in metric."""
        trainer = self._trainer
        config = self._make_config(data, False) if trainer is None else trainer.config
        values = {}
        if trainer is not None and trainer.has_eval_set(data):
            values = trainer.compute_engine_metrics(data)
        if names := [name for name in config.metrics if name not in values]:
            predictions = self._predict_eval_set(data, is_raw=False)
            values |= {name: config.metrics[name].compute(data, predictions) for name in names}
        return [(name, values[name], metric.maximize) for name, metric in config.metrics.items()]

    def _predict_eval_set(self, data: LabeledData, is_raw: bool) -> Array:
        """Predicts `data` with its offsets, from the trainer's scores if it has them."""
        if self._trainer is not None and self._trainer.has_eval_set(data):
            raw_scores = self._trainer.get_raw_scores(data)
        else:
            model = self._get_model()
            raw_scores = self._predict_raw(model, data, self._get_thread_count())
            raw_scores += self._get_score_shifts(model, data)
        return squeeze_column(raw_scores if is_raw else self._apply_link(raw_scores))

    def _get_score_shifts(self, model: Model, data: LabeledData) -> Any:
        """Returns the values that the offsets of `data` add to the raw scores of `model`."""
        offsets = data._get_offsets(models.get_output_count(model))
        return 0.0 if offsets is None else offsets

    def _apply_link(self, raw_scores: Array) -> Array:
        return apply_link(self._get_objective().link, raw_scores)

    def _slice_model(self, iterations: range) -> Model:
        """Returns the model with only the trees of `iterations`."""
        model, size = self._get_model(), self._rounds_per_iteration
        if iterations == range(self._iteration_count):
            return model
        if iterations.step != 1 and size != 1:
            raise ValueError("a model with num_parallel_tree > 1 cannot be sliced with a step")
        if iterations.start == 0 and iterations.step == 1:  # cached by the model
            return model._select_first_rounds(iterations.stop * size)
        return model[iterations.start * size : iterations.stop * size : iterations.step]

    def _get_prediction_input(self, model: Model, data: LabeledData, n_jobs: int | None) -> Any:
        if data._get_shape()[1] != model.n_features:
            raise ValueError(
                f"the data has {data._get_shape()[1]} features, "
                f"but the model was trained on {model.n_features}"
            )
        values = data._get_values(self._category_lists, list(model.categories))
        return data._make_source(values, n_jobs) if is_sparse(values) else values

    def _predict_raw(self, model: Model, data: LabeledData, n_jobs: int | None) -> Array:
        """Returns raw scores of shape (row_count, output_count), without the offsets."""
        values = self._get_prediction_input(model, data, n_jobs)
        raw_scores = model.predict_raw(values, n_jobs=n_jobs)
        return raw_scores.reshape(len(values), models.get_output_count(model))

    def _predict_leaves(self, model: Model, data: LabeledData, n_jobs: int | None) -> Array:
        return model.apply(self._get_prediction_input(model, data, n_jobs), n_jobs=n_jobs)

    def _predict_contributions(
        self, model: Model, data: LabeledData, n_jobs: int | None, interactions: bool = False
    ) -> Array:
        """Returns SHAP values by row, output and feature. The last feature is the bias."""
        values = self._get_prediction_input(model, data, n_jobs)
        shap_values = model.shap_values(values, interactions=interactions, n_jobs=n_jobs)
        is_single_output = models.get_output_count(model) == 1
        shap_values = shap_values[:, None] if is_single_output else np.moveaxis(shap_values, -1, 1)
        feature_axis_count = shap_values.ndim - 2
        padded = np.pad(shap_values, [(0, 0), (0, 0), *[(0, 1)] * feature_axis_count])
        select_bias(padded)[:] = model.expected_value()
        return padded
