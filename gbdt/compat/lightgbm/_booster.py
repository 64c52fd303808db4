"""LightGBM's `Booster`."""

import copy
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from gbdt._data import Array, is_sparse, squeeze_column
from gbdt._model import Model
from gbdt._runtime import PathLike, write_atomically
from gbdt.compat._shared import models
from gbdt.compat._shared.booster import BaseBooster
from gbdt.compat._shared.config import TrainingConfig
from gbdt.compat._shared.custom_loss import UserObjective
from gbdt.compat._shared.data import LabeledData
from gbdt.compat._shared.objectives import Objective
from gbdt.compat._shared.parameters import ParameterReader, split_list
from gbdt.compat.lightgbm import _model_text
from gbdt.compat.lightgbm._dataset import Dataset
from gbdt.compat.lightgbm._objectives import OBJECTIVES, get_objective_name
from gbdt.compat.lightgbm._parameters import PARAMETER_TABLE
from gbdt.compat.lightgbm._refit import refit_model
from gbdt.compat.lightgbm._translation import get_thread_count, translate_parameters
from gbdt.compat.lightgbm.callback import EvalResult


class Booster(BaseBooster):
    """A model, which `update` extends by one iteration. The API is that of `lightgbm.Booster`.

    `best_iteration` counts from 1. If it is positive, it is the default `num_iteration` of
    prediction and saving.
    """

    _parameter_table = PARAMETER_TABLE

    def __init__(
        self,
        params: Mapping[str, Any] | None = None,
        train_set: Dataset | None = None,
        model_file: PathLike | None = None,
        model_str: str | None = None,
    ) -> None:
        super().__init__()
        self.params = dict(params or {})
        self.best_iteration = -1
        self.best_score: dict[str, dict[str, float]] = defaultdict(dict)
        self.train_set = train_set
        self.valid_sets: list[Dataset] = []
        self.name_valid_sets: list[str] = []
        self._train_data_name = "training"
        if train_set is not None:
            if not isinstance(train_set, Dataset):
                raise TypeError(f"train_set must be a Dataset, not {type(train_set).__name__}")
            self._update_parameters(train_set.params)
            self._update_parameters(params)
            if "categorical_feature" in self._parameters:
                train_set.params["categorical_feature"] = self._parameters["categorical_feature"]
            self._feature_names = train_set.get_feature_name()
        elif model_file is not None:
            self.model_from_string(Path(model_file).read_text("utf-8"))
        elif model_str is not None:
            self.model_from_string(model_str)
        else:
            raise TypeError("a Booster requires train_set, model_file or model_str")

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"train_set": None, "valid_sets": [], "name_valid_sets": []}

    @property
    def pandas_categorical(self) -> list[list[Any]] | None:
        """The categories of each categorical column of the training frame."""
        return self._category_lists

    def update(
        self, train_set: Dataset | None = None, fobj: Callable[..., Any] | None = None
    ) -> bool:
        """Train one iteration. `fobj(raw_scores, train_set)` returns gradients and hessians."""
        self.train_set = train_set or self.train_set
        self._train_iteration(self._get_train_set(), self._wrap_objective(fobj))
        return False

    def rollback_one_iter(self) -> Self:
        """Remove the last iteration."""
        self._set_model(self._slice_model(range(max(self._iteration_count - 1, 0))))
        return self

    def reset_parameter(self, params: Mapping[str, Any]) -> Self:
        """Change the parameters of the following iterations."""
        self._update_parameters(params)
        self.params.update(params)
        return self

    def add_valid(self, data: Dataset, name: str) -> Self:
        """Add a validation set, which `eval_valid` evaluates."""
        if not isinstance(data, Dataset):
            raise TypeError(f"validation data must be a Dataset, not {type(data).__name__}")
        self.valid_sets.append(data)
        self.name_valid_sets.append(name)
        self._eval_sets.append(data)
        return self

    def set_train_data_name(self, name: str) -> Self:
        self._train_data_name = name
        return self

    def free_dataset(self) -> Self:
        """Release the training state and the data sets."""
        self._close_trainer()
        self.train_set, self.valid_sets, self.name_valid_sets, self._eval_sets = None, [], [], []
        return self

    def eval(self, data: Dataset, name: str, feval: Any = None) -> list[EvalResult]:
        """Evaluate the metrics, and then each function in `feval`, on `data`."""
        results = self._evaluate(data)
        for function in split_list(feval):
            result = function(self._predict_eval_set(data, is_raw=False), data)
            results += result if isinstance(result, list) else [result]
        return [EvalResult(name, *result) for result in results]

    def eval_train(self, feval: Any = None) -> list[EvalResult]:
        return self.eval(self._get_train_set(), self._train_data_name, feval)

    def eval_valid(self, feval: Any = None) -> list[EvalResult]:
        named_sets = zip(self.valid_sets, self.name_valid_sets, strict=True)
        return [result for data, name in named_sets for result in self.eval(data, name, feval)]

    def predict(
        self,
        data: Any,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        raw_score: bool = False,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        data_has_header: bool = False,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Predict values or probabilities, raw scores, leaf indices or SHAP values."""
        if isinstance(data, Dataset):
            raise TypeError("predict takes an array or a frame, not a Dataset")
        if kwargs:
            ParameterReader(PARAMETER_TABLE, kwargs, has_categories=False).raise_errors()
        dataset = Dataset(data)
        if validate_features and dataset._get_table().names is not None:
            names = dataset.get_feature_name()
            if names != self._feature_names:
                raise ValueError(f"the data has the features {names}, not {self._feature_names}")
        model = self._select_iterations(start_iteration, num_iteration)
        n_jobs = self._get_thread_count(kwargs)
        if pred_leaf:
            return self._predict_leaves(model, dataset, n_jobs)
        if pred_contrib:
            contributions = self._predict_contributions(model, dataset, n_jobs)
            return _format_contributions(contributions, data)
        raw_scores = self._predict_raw(model, dataset, n_jobs)
        return squeeze_column(raw_scores if raw_score else self._apply_link(raw_scores))

    def refit(
        self,
        data: Any,
        label: Any,
        decay_rate: float = 0.9,
        reference: Dataset | None = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        **kwargs: Any,
    ) -> "Booster":
        """Return a Booster with the same splits, whose leaves are refitted to new rows."""
        dataset = Dataset(data, label, reference, weight, group, init_score)
        booster = copy.copy(self)
        booster._update_parameters(kwargs)
        if get_objective_name(booster._parameters.get("objective")) == "custom":
            raise ValueError("refit requires a built-in objective")
        model, config = self._get_model(), booster._make_config(dataset, has_user_objective=False)
        leaves = self._predict_leaves(model, dataset, self._get_thread_count())
        booster._set_model(refit_model(model, config, dataset, leaves, decay_rate))
        return booster

    def current_iteration(self) -> int:
        return self._iteration_count

    def num_model_per_iteration(self) -> int:
        return int(self._parameters.get("num_class", 1))

    def num_trees(self) -> int:
        return self._iteration_count * self.num_model_per_iteration()

    def num_feature(self) -> int:
        return len(self.feature_name())

    def feature_name(self) -> list[str]:
        return list(self._feature_names or [])

    def feature_importance(
        self, importance_type: str = "split", iteration: int | None = None
    ) -> Array:
        """Return each feature's number of splits, or its total gain."""
        model = self._select_iterations(0, iteration)
        if importance_type == "split":
            return np.rint(model.importances("split")).astype(np.int32)
        if importance_type != "gain":
            raise ValueError(f"importance_type must be 'split' or 'gain', not {importance_type!r}")
        return model.importances("gain")

    def model_to_string(
        self,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> str:
        """Return the model in LightGBM's text format."""
        return _model_text.format_model_file(self._make_file(start_iteration, num_iteration))

    def save_model(
        self,
        filename: PathLike,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> Self:
        """Write a model file that LightGBM loads."""
        write_atomically(filename, self.model_to_string(num_iteration, start_iteration).encode())
        return self

    def model_from_string(self, model_str: str) -> Self:
        """Replace the model with one in LightGBM's text format."""
        file = _model_text.parse_model_file(model_str)
        self._set_model(file.model)
        self._parameters, self.params = file.parameters, dict(file.parameters)
        self._feature_names, self._category_lists = file.feature_names, file.category_lists
        return self

    def dump_model(
        self,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> dict[str, Any]:
        """Return the model as nested dictionaries."""
        return _model_text.convert_to_dict(self._make_file(start_iteration, num_iteration))

    def trees_to_dataframe(self) -> Any:
        """Return a pandas frame with a row for each node."""
        import pandas as pd

        return pd.DataFrame(_model_text.iterate_node_records(self.dump_model()))

    def _get_train_set(self) -> Dataset:
        if self.train_set is None:
            raise ValueError("the Booster has no train_set: pass keep_training_booster=True")
        return self.train_set

    def _wrap_objective(self, function: Callable[..., Any] | None) -> UserObjective | None:
        objective = self._parameters.get("objective")
        if function is None and callable(objective):
            function = objective
        if function is None:
            if get_objective_name(objective) == "custom":
                raise ValueError(f"objective={objective!r} requires a function as fobj")
            return None
        if not callable(objective):
            self._parameters["objective"] = "custom"  # predictions are raw scores from here on
        train_set = self._get_train_set()

        def compute_gradients(raw_scores: Array) -> tuple[Any, Any]:
            gradients, hessians = map(np.asarray, function(raw_scores, train_set))
            if gradients.ndim < raw_scores.ndim:  # flat arrays are class-major
                shape = raw_scores.shape
                return gradients.reshape(shape, order="F"), hessians.reshape(shape, order="F")
            return gradients, hessians

        return compute_gradients

    def _select_iterations(self, start_iteration: int, num_iteration: int | None) -> Model:
        start = max(start_iteration, 0)
        if num_iteration is None:
            num_iteration = self.best_iteration if start == 0 else -1
        iterations = range(self._iteration_count)[start:]
        model = self._slice_model(iterations[:num_iteration] if num_iteration > 0 else iterations)
        # In LightGBM, the first iteration includes the base scores.
        return models.remove_base_scores(model) if start > 0 else model

    def _make_file(self, start_iteration: int, num_iteration: int | None) -> _model_text.ModelFile:
        model = self._select_iterations(start_iteration, num_iteration)
        return _model_text.ModelFile(
            model, self._parameters, self.feature_name(), self._category_lists
        )

    def _make_config(self, data: LabeledData, has_user_objective: bool) -> TrainingConfig:
        return translate_parameters(self._parameters, data, has_user_objective)

    def _get_objective(self) -> Objective:
        # The only other objective that a loaded model can have is for ranking, and has no link.
        name = get_objective_name(self._parameters.get("objective"))
        return OBJECTIVES.get(name, OBJECTIVES["custom"])

    def _get_thread_count(self, overrides: Mapping[str, Any] | None = None) -> int | None:
        parameters = self._parameters | PARAMETER_TABLE.resolve_aliases(overrides)
        return get_thread_count(parameters.get("num_threads", 0))


def _format_contributions(contributions: Array, data: Any) -> Any:
    """LightGBM concatenates the classes, or returns a matrix for each if `data` is sparse."""
    if not is_sparse(data):
        return contributions.reshape(len(contributions), -1)
    matrices = [type(data)(values) for values in contributions.swapaxes(0, 1)]
    return matrices[0] if len(matrices) == 1 else matrices
