"""XGBoost's `Booster`."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from gbdt._data import Array, squeeze_column
from gbdt._export import find_xgboost_leaf_nodes
from gbdt._model import Model
from gbdt._runtime import PathLike, write_atomically
from gbdt.compat._shared import models
from gbdt.compat._shared.booster import BaseBooster, select_bias
from gbdt.compat._shared.config import TrainingConfig
from gbdt.compat._shared.data import LabeledData
from gbdt.compat._shared.objectives import Objective
from gbdt.compat._shared.parameters import split_list
from gbdt.compat.xgboost import _dump, _model_document
from gbdt.compat.xgboost._dmatrix import DMatrix, get_display_names
from gbdt.compat.xgboost._objectives import OBJECTIVES, get_objective_name
from gbdt.compat.xgboost._parameters import PARAMETER_TABLE
from gbdt.compat.xgboost._translation import get_thread_count, translate_parameters

Parameters = Mapping[str, Any] | Iterable[tuple[str, Any]]
UserFunction = Callable[[Array, DMatrix], Any]
_IMPORTANCE_TYPES = "weight", "gain", "cover", "total_gain", "total_cover"


def collect_parameters(params: Parameters | None) -> dict[str, Any]:
    """Converts a mapping, or a list of pairs that may repeat `eval_metric`, to a dict."""
    if params is None or isinstance(params, Mapping):
        return dict(params or {})
    pairs = list(params)
    names = [name for key, value in pairs if key == "eval_metric" for name in split_list(value)]
    return dict(pairs) | {"eval_metric": names or None}


class Booster(BaseBooster):
    """A model, which `update` extends by one iteration. The API is that of `xgboost.Booster`.

    `best_iteration` counts from 0. `predict` uses every iteration unless given `iteration_range`.
    """

    _parameter_table = PARAMETER_TABLE

    def __init__(
        self,
        params: Parameters | None = None,
        cache: Sequence[DMatrix] | None = None,
        model_file: "Booster | bytes | bytearray | PathLike | None" = None,
    ) -> None:
        super().__init__()
        self.feature_types: list[str] | None = None
        self._attributes: dict[str, str] = {}
        if isinstance(model_file, Booster):
            self.__dict__.update(model_file.copy().__dict__)
        elif model_file is not None:
            self.load_model(model_file)
        self._eval_sets = [matrix for matrix in cache or [] if matrix._labels is not None]
        self.set_param(params)

    def __getitem__(self, iterations: int | slice) -> Self:
        all_iterations = range(self._iteration_count)
        if not isinstance(iterations, slice):
            iterations = slice(all_iterations[iterations], all_iterations[iterations] + 1)
        if (iterations.stop or 0) > self._iteration_count:
            raise IndexError(f"the model has only {self._iteration_count} iterations")
        booster = self.copy()
        booster._set_model(self._slice_model(all_iterations[iterations]))
        booster.set_attr(best_iteration=None, best_score=None)
        return booster

    def __iter__(self) -> Iterator[Self]:
        return (self[index] for index in range(self._iteration_count))

    @property
    def feature_names(self) -> list[str] | None:
        return self._feature_names

    @feature_names.setter
    def feature_names(self, names: Sequence[str] | None) -> None:
        self._feature_names = None if names is None else list(names)

    @property
    def best_iteration(self) -> int:
        return int(self._get_early_stopping_attribute("best_iteration"))

    @best_iteration.setter
    def best_iteration(self, iteration: int) -> None:
        self.set_attr(best_iteration=iteration)

    @property
    def best_score(self) -> float:
        return float(self._get_early_stopping_attribute("best_score"))

    @best_score.setter
    def best_score(self, score: float) -> None:
        self.set_attr(best_score=score)

    def copy(self) -> Self:
        return copy.copy(self)

    def reset(self) -> Self:
        """Release the training state."""
        self._close_trainer()
        self._eval_sets = []
        return self

    def attr(self, key: str) -> str | None:
        return self._attributes.get(key)

    def attributes(self) -> dict[str, str]:
        return dict(self._attributes)

    def set_attr(self, **kwargs: Any) -> None:
        """Set attributes that are saved with the model. None deletes one."""
        entries = (self._attributes | kwargs).items()
        self._attributes = {key: str(value) for key, value in entries if value is not None}

    def set_param(self, params: Parameters | str | None, value: Any = None) -> None:
        """Change the parameters of the following iterations."""
        params = {params: value} if isinstance(params, str) else params
        self._update_parameters(collect_parameters(params))

    def num_boosted_rounds(self) -> int:
        return self._iteration_count

    def num_features(self) -> int:
        return self._get_model().n_features

    def update(self, dtrain: DMatrix, iteration: int, fobj: UserFunction | None = None) -> None:
        """Train one iteration. `fobj(raw_scores, dtrain)` returns gradients and hessians."""
        if self._trainer is None:
            self._check_features(dtrain)
            self.feature_types = self.feature_types or dtrain.feature_types
        self._train_iteration(dtrain, fobj and (lambda raw_scores: fobj(raw_scores, dtrain)))

    def boost(self, dtrain: DMatrix, iteration: int, grad: Any, hess: Any) -> None:
        """Train one iteration on the given gradients and hessians."""
        self.update(dtrain, iteration, lambda *_: (grad, hess))

    def eval_set(
        self,
        evals: Sequence[tuple[DMatrix, str]],
        iteration: int = 0,
        feval: UserFunction | None = None,
        output_margin: bool = True,
    ) -> str:
        """Return the metrics of each named matrix as one line."""
        results = self._evaluate_sets(evals, feval, output_margin)
        entries = (f"\t{name}-{metric}:{value}" for (name, metric), value in results.items())
        return f"[{iteration}]" + "".join(entries)

    def eval(self, data: DMatrix, name: str = "eval", iteration: int = 0) -> str:
        return self.eval_set([(data, name)], iteration)

    def predict(
        self,
        data: DMatrix,
        output_margin: bool = False,
        pred_leaf: bool = False,
        pred_contribs: bool = False,
        approx_contribs: bool = False,
        pred_interactions: bool = False,
        validate_features: bool = True,
        training: bool = False,
        iteration_range: tuple[int, int] | None = (0, 0),
        strict_shape: bool = False,
    ) -> Array:
        """Predict values or probabilities, raw scores, leaf IDs or SHAP values, as float32."""
        if approx_contribs:
            raise ValueError("gbdt.compat.xgboost does not support approx_contribs")
        self._check_features(data, validate_features)
        begin, end = iteration_range or (0, 0)
        if not 0 <= begin <= (end or self._iteration_count) <= self._iteration_count:
            raise ValueError(
                f"iteration_range={iteration_range} exceeds the {self._iteration_count} iterations"
            )
        model = self._slice_model(range(begin, end or self._iteration_count))
        n_jobs = self._get_thread_count()
        if pred_leaf:
            return self._predict_leaf_ids(model, data, strict_shape)
        shifts = self._get_score_shifts(model, data)
        if pred_contribs or pred_interactions:
            result = self._predict_contributions(model, data, n_jobs, pred_interactions)
            select_bias(result)[:] += shifts
        else:
            result = self._predict_raw(model, data, n_jobs) + shifts
            result = result if output_margin else self._convert_to_output(self._apply_link(result))
        is_squeezed = result.shape[1] == 1 and not strict_shape
        return (result[:, 0] if is_squeezed else result).astype(np.float32, order="C")

    def inplace_predict(
        self,
        data: Any,
        *,
        predict_type: str = "value",
        missing: float = np.nan,
        base_margin: Any = None,
        **options: Any,
    ) -> Array:
        """Predict an array or a frame. `options` are those of `predict`."""
        matrix = DMatrix(data, missing=missing, base_margin=base_margin, enable_categorical=True)
        if matrix.feature_names is None:
            options["validate_features"] = False
        return self.predict(matrix, output_margin=predict_type == "margin", **options)

    def get_score(self, fmap: str = "", importance_type: str = "weight") -> dict[str, float]:
        """Return the importance of each feature that has a split."""
        if importance_type not in _IMPORTANCE_TYPES or fmap:
            raise ValueError(f"importance_type must be in {_IMPORTANCE_TYPES}, and fmap empty")
        model, names = self._get_model(), self._get_display_names()
        counts = np.rint(model.importances("split"))
        totals = model.importances("gain") if importance_type.endswith("gain") else counts.copy()
        if importance_type.endswith("cover"):
            totals[:] = 0
            for tree in self._get_trees():
                is_split = np.array(tree["left_children"]) >= 0
                np.add.at(totals, tree["split_indices"], is_split * tree["sum_hessian"])
        if importance_type in ("gain", "cover"):
            totals /= np.maximum(counts, 1)
        return {names[column]: float(totals[column]) for column in np.flatnonzero(counts)}

    def get_fscore(self, fmap: str = "") -> dict[str, float]:
        return self.get_score(fmap)

    def get_dump(
        self, fmap: str = "", with_stats: bool = False, dump_format: str = "text"
    ) -> list[str]:
        """Return each tree as text or as JSON."""
        if fmap:
            raise ValueError("gbdt.compat.xgboost does not support fmap: set feature_names")
        if dump_format not in ("text", "json"):
            raise ValueError(f"dump_format must be 'text' or 'json', not {dump_format!r}")
        format_tree = _dump.format_text if dump_format == "text" else _dump.format_json
        return [format_tree(nodes, with_stats) for nodes in self._iterate_tree_nodes()]

    def dump_model(
        self, fout: PathLike, fmap: str = "", with_stats: bool = False, dump_format: str = "text"
    ) -> None:
        """Write the result of `get_dump` to the file `fout`."""
        trees = self.get_dump(fmap, with_stats, dump_format)
        text = "".join(f"booster[{index}]:\n{tree}" for index, tree in enumerate(trees))
        write_atomically(fout, (text if dump_format == "text" else f"[{','.join(trees)}]").encode())

    def trees_to_dataframe(self) -> Any:
        """Return a pandas frame with a row for each node."""
        import pandas as pd

        trees = enumerate(self._iterate_tree_nodes())
        return pd.DataFrame(row for tree in trees for row in _dump.iterate_frame_rows(*tree))

    def save_raw(self, raw_format: str = "ubj") -> bytearray:
        return bytearray(_model_document.format_model_file(self._make_file(), raw_format))

    def save_model(self, fname: PathLike) -> None:
        """Write a file that XGBoost loads: JSON if its suffix is .json, and otherwise UBJSON."""
        is_json = os.fspath(fname).endswith(".json")
        write_atomically(fname, bytes(self.save_raw("json" if is_json else "ubj")))

    def load_model(self, fname: PathLike | bytes | bytearray) -> None:
        """Replace the model with one from a JSON or UBJSON file or buffer."""
        data = bytes(fname) if isinstance(fname, bytes | bytearray) else Path(fname).read_bytes()
        file = _model_document.parse_model_file(data)
        self._rounds_per_iteration = file.parallel_tree_count
        self._set_model(file.model)
        self._parameters = self._parameters | file.parameters
        self._attributes, self._category_lists = file.attributes, file.category_lists
        self.feature_names, self.feature_types = file.feature_names, file.feature_types

    def _get_early_stopping_attribute(self, name: str) -> str:
        if name not in self._attributes:
            raise AttributeError(f"{name} is defined only after training with early stopping")
        return self._attributes[name]

    def _get_display_names(self) -> list[str]:
        return get_display_names(self._feature_names, self.num_features())

    def _check_features(self, data: DMatrix, checks_names: bool = True) -> None:
        if not isinstance(data, DMatrix):
            raise TypeError(f"expected a DMatrix, not {type(data).__name__}")
        names = data._get_feature_names()
        if checks_names and self._feature_names is not None and names != self._feature_names:
            raise ValueError(
                f"feature_names mismatch: the model has {self._feature_names}, the data {names}"
            )

    def _evaluate_sets(
        self, evals: Sequence[tuple[DMatrix, str]], feval: UserFunction | None, is_raw: bool
    ) -> dict[tuple[str, str], float]:
        """Returns the values by data set name and metric name, with those of `feval` last."""
        values: dict[tuple[str, str], float] = {}
        for data, name in evals:
            self._check_features(data)
            values |= {(name, metric): float(value) for metric, value, _ in self._evaluate(data)}
        if feval is None:
            return values
        for data, name in evals:
            predictions = self._predict_eval_set(data, is_raw).reshape(data.num_row(), -1)
            outputs = predictions if is_raw else self._convert_to_output(predictions)
            result = feval(squeeze_column(outputs).astype(np.float32), data)
            results = result if isinstance(result, list) else [result]
            values |= {(name, metric): float(value) for metric, value in results}
        return values

    def _convert_to_output(self, predictions: Array) -> Array:
        if get_objective_name(self._parameters) == "multi:softmax":
            return np.asarray(predictions.argmax(axis=1, keepdims=True))
        return predictions

    def _predict_leaf_ids(self, model: Model, data: DMatrix, strict_shape: bool) -> Array:
        leaves = self._predict_leaves(model, data, self._get_thread_count())
        output_count = models.get_output_count(model)
        node_ids = find_xgboost_leaf_nodes(model._to_graph())
        # A tree with vector leaves is exported once for each output.
        node_ids = node_ids[:: len(node_ids) // leaves.shape[1]]
        ids = np.column_stack([ids[leaves[:, tree]] for tree, ids in enumerate(node_ids)])
        if strict_shape:
            shape = len(ids), -1, self._rounds_per_iteration, output_count
            return ids.reshape(shape).swapaxes(2, 3).astype(np.float32)
        return squeeze_column(ids).astype(np.float32)

    def _make_file(self) -> _model_document.ModelFile:
        return _model_document.ModelFile(
            self._get_model(),
            self._parameters,
            self._attributes,
            self._feature_names,
            self.feature_types,
            self._category_lists,
            self._rounds_per_iteration,
        )

    def _get_trees(self) -> list[dict[str, Any]]:
        document = _model_document.make_document(self._make_file())
        return list(document["learner"]["gradient_booster"]["model"]["trees"])

    def _iterate_tree_nodes(self) -> Iterator[list[dict[str, Any]]]:
        names = self._get_display_names()
        return (_dump.read_nodes(tree, names) for tree in self._get_trees())

    def _make_config(self, data: LabeledData, has_user_objective: bool) -> TrainingConfig:
        max_bin = getattr(data, "max_bin", None)
        parameters = ({} if max_bin is None else {"max_bin": max_bin}) | self._parameters
        return translate_parameters(parameters, data, has_user_objective)

    def _get_objective(self) -> Objective:
        return OBJECTIVES[get_objective_name(self._parameters)]

    def _get_thread_count(self) -> int | None:
        return get_thread_count(self._parameters.get("nthread", 0))

    def _get_score_shifts(self, model: Model, data: LabeledData) -> Any:
        """A base margin replaces the base scores."""
        if data._offsets is None:
            return 0.0
        return super()._get_score_shifts(model, data) - models.get_base_scores(model)
