"""Reads and writes XGBoost's model files, around the library's importer and exporter."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gbdt._data import Array
from gbdt._export.peers.columns import CategoryCodes
from gbdt._export.peers.xgboost import describe_categories
from gbdt._importers.xgboost import decode_categories, from_xgboost
from gbdt._model import Model
from gbdt.compat._shared import models
from gbdt.compat._shared.features import CategoryLists
from gbdt.compat._shared.objectives import apply_link
from gbdt.compat._shared.parameters import split_list
from gbdt.compat.xgboost._objectives import OBJECTIVES, get_objective_name
from gbdt.compat.xgboost._parameters import PARAMETER_TABLE
from gbdt.compat.xgboost._ubjson import decode_ubjson, encode_ubjson

Document = dict[str, Any]

# The record in which XGBoost stores the parameters of an objective, by a prefix of its name.
_OBJECTIVE_RECORDS = {
    "reg:pseudohubererror": ("pseudo_huber_param", "huber_slope"),
    "reg:quantileerror": ("quantile_loss_param", "quantile_alpha"),
    "reg:tweedie": ("tweedie_regression_param", "tweedie_variance_power"),
    "count:": ("poisson_regression_param",),
    "multi:": ("softmax_multiclass_param", "num_class"),
    "survival:aft": ("aft_loss_param", "aft_loss_distribution", "aft_loss_distribution_scale"),
    "rank:": ("lambdarank_param",),
    "": ("reg_loss_param", "scale_pos_weight"),
}
# The element type of each array of a tree in UBJSON, if it is not int32.
_TREE_ARRAY_TYPES = {
    **dict.fromkeys(("base_weights", "loss_changes", "split_conditions", "sum_hessian"), "f4"),
    **dict.fromkeys(("default_left", "split_type"), "u1"),
    **dict.fromkeys(("categories_segments", "categories_sizes"), "i8"),
}


@dataclass(frozen=True)
class ModelFile:
    model: Model
    parameters: dict[str, Any]  # by main name
    attributes: dict[str, str]
    feature_names: list[str] | None
    feature_types: list[str] | None
    category_lists: CategoryLists | None
    parallel_tree_count: int


def compute_base_score(file: ModelFile) -> Array:
    """XGBoost stores the base scores after a sigmoid or exponential link."""
    raw_scores = models.get_base_scores(file.model)
    link = OBJECTIVES[get_objective_name(file.parameters)].link
    return apply_link(link if link in ("sigmoid", "exp") else "identity", raw_scores[None])[0, :]


def make_document(file: ModelFile) -> Document:
    document: Document = json.loads(
        models.remove_base_scores(file.model).to_xgboost(raw_scores=True)
    )
    learner, name = document["learner"], get_objective_name(file.parameters)
    learner["attributes"], learner["feature_names"] = file.attributes, file.feature_names or []
    learner["feature_types"] = types = file.feature_types or learner["feature_types"]
    learner["objective"] = _describe_objective(name, file.parameters)
    base_scores = compute_base_score(file)
    model_parameters = learner["learner_model_param"]
    model_parameters["base_score"] = f"[{','.join(f'{score:.9E}' for score in base_scores)}]"
    if int(file.parameters.get("num_class", 0)) > 1:
        model_parameters |= {"num_class": str(len(base_scores)), "num_target": "1"}
    forest = learner["gradient_booster"]["model"]
    forest["iteration_indptr"] = forest["iteration_indptr"][:: file.parallel_tree_count]
    forest["gbtree_model_param"]["num_parallel_tree"] = str(file.parallel_tree_count)
    columns = [column for column, feature_type in enumerate(types) if feature_type == "c"]
    if file.category_lists and len(columns) == len(file.category_lists):
        column_codes = {
            column: CategoryCodes(categories, np.arange(len(categories)), is_identity=False)
            for column, categories in zip(columns, file.category_lists, strict=True)
        }
        forest["cats"] = describe_categories(column_codes, len(types))
    return document


def format_model_file(file: ModelFile, file_format: str) -> bytes:
    if file_format not in ("json", "ubj"):
        raise ValueError(f"raw_format must be 'json' or 'ubj', not {file_format!r}")
    document = make_document(file)
    if file_format == "json":
        return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()
    forest = document["learner"]["gradient_booster"]["model"]
    for record in (*forest["trees"], forest.get("cats", {})):
        for key, values in record.items():
            if isinstance(values, list) and key != "enc":
                record[key] = np.array(values, _TREE_ARRAY_TYPES.get(key, "i4"))
    for column in forest.get("cats", {}).get("enc", []):
        column["values"] = np.array(column["values"], "i1" if "offsets" in column else "i8")
        if "offsets" in column:
            column["offsets"] = np.array(column["offsets"], "i4")
    return b"".join(encode_ubjson(document))


def parse_model_file(data: bytes) -> ModelFile:
    try:
        return _read_document(decode_ubjson(data) if data.startswith(b"{L") else json.loads(data))
    except (KeyError, TypeError, json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ValueError("the data is not a complete XGBoost model in JSON or UBJSON") from error


def _read_document(document: Document) -> ModelFile:
    learner = document["learner"]
    booster, objective = learner["gradient_booster"], learner["objective"]
    forest = booster.get("gbtree", booster)["model"]
    parameters = {
        name: value
        for record in objective.values()
        if isinstance(record, dict)
        for name, value in record.items()
        if name in PARAMETER_TABLE.defaults
    }
    parameters["objective"] = objective["name"]
    parameters["num_class"] = int(learner["learner_model_param"]["num_class"])
    parallel_tree_count = int(forest.get("gbtree_model_param", {}).get("num_parallel_tree", 1))
    parameters["num_parallel_tree"] = parallel_tree_count
    # Without names and categories, the importer gives a model of category codes.
    names, encodings = learner.pop("feature_names", None), forest.pop("cats", {}).get("enc", [])
    if objective["name"] == "binary:hinge":  # its link is applied here
        objective["name"] = "binary:logitraw"
    graph = from_xgboost(document)._to_graph()
    return ModelFile(
        model=Model._from_graph(graph | {"metadata": models.BOOSTER_METADATA}),
        parameters=parameters,
        attributes=learner["attributes"],
        feature_names=names or None,
        feature_types=learner.get("feature_types") or None,
        category_lists=[values for values in map(_decode_categories, encodings) if values],
        parallel_tree_count=parallel_tree_count,
    )


def _decode_categories(encoding: Document) -> list[Any]:
    try:
        return decode_categories(encoding)
    except UnicodeDecodeError as error:
        raise ValueError("XGBoost has truncated the non-ASCII categories of this model") from error


def _describe_objective(name: str, parameters: Mapping[str, Any]) -> Document:
    record_name, *parameter_names = next(
        record for prefix, record in _OBJECTIVE_RECORDS.items() if name.startswith(prefix)
    )
    values = PARAMETER_TABLE.defaults | dict(parameters)
    values["quantile_alpha"] = list(map(float, split_list(values["quantile_alpha"])))
    return {"name": name, record_name: {key: str(values[key]) for key in parameter_names}}
