"""Reads and writes LightGBM's text model files, around the library's importer and exporter."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from gbdt._importers import from_lightgbm
from gbdt._model import Model
from gbdt.compat._shared import models
from gbdt.compat._shared.features import CategoryLists
from gbdt.compat._shared.parameters import convert_value, split_list
from gbdt.compat.lightgbm._objectives import get_objective_name
from gbdt.compat.lightgbm._parameters import PARAMETER_TABLE

_END_OF_TREES = "end of trees\n"
_CATEGORIES_PREFIX = "pandas_categorical:"
_OBJECTIVE_OPTIONS = {
    "binary": " sigmoid:1",
    "multiclass": " num_class:{}",
    "multiclassova": " num_class:{} sigmoid:1",
}


@dataclass(frozen=True)
class ModelFile:
    model: Model
    parameters: dict[str, Any]  # by main name
    feature_names: list[str]
    category_lists: CategoryLists | None


def format_model_file(file: ModelFile) -> str:
    text = file.model.to_lightgbm(raw_scores=True).partition(_END_OF_TREES)[0]
    header_text, _, trees = text.partition("\n\n")
    objective = get_objective_name(file.parameters.get("objective"))
    options = _OBJECTIVE_OPTIONS.get(objective, "").format(models.get_output_count(file.model))
    header = _parse_entries(header_text.removeprefix("tree\n")) | {
        "objective": objective + options,
        "feature_names": " ".join(file.feature_names),
    }
    header["tree_sizes"] = header.pop("tree_sizes")  # LightGBM expects it last
    if objective == "custom":
        del header["objective"]
    parameters = {
        name: ",".join(map(str, split_list(value)))
        for name, value in file.parameters.items()
        if name in PARAMETER_TABLE.defaults and name != "interaction_constraints"
    } | {"objective": objective, "categorical_feature": ",".join(map(str, file.model.categories))}
    return "".join(
        [
            "tree\n",
            *(f"{key}={value}\n" for key, value in header.items()),
            f"\n{trees}{_END_OF_TREES}\nparameters:\n",
            *(f"[{name}: {value}]\n" for name, value in parameters.items()),
            f"\nend of parameters\n\n{_CATEGORIES_PREFIX}",
            json.dumps(file.category_lists, default=str) + "\n",
        ]
    )


def parse_model_file(text: str) -> ModelFile:
    body, end_marker, footer = text.partition(_END_OF_TREES)
    if not (body.startswith("tree\n") and end_marker):
        raise ValueError("the text is not a complete LightGBM model")
    header = _parse_entries(body.partition("\n\n")[0])
    names = header["feature_names"].split(" ")
    # Without names and category lists, the importer gives a model of category codes.
    generated_names = " ".join(f"Column_{column}" for column in range(len(names)))
    body = body.replace(
        f"feature_names={header['feature_names']}\n", f"feature_names={generated_names}\n", 1
    )
    model = from_lightgbm(SimpleNamespace(model_to_string=lambda: body + end_marker))
    parameters = {
        name: convert_value(value, PARAMETER_TABLE.defaults[name])
        for name, value in re.findall(r"^\[(\w+): (.+)\]$", footer, re.MULTILINE)
        if name in PARAMETER_TABLE.defaults and name != "num_threads"
    }
    parameters["objective"] = header.get("objective", "custom").partition(" ")[0]
    parameters["num_class"] = int(header["num_class"])
    category_lists = json.loads(footer.partition(_CATEGORIES_PREFIX)[2] or "null")
    return ModelFile(model, parameters, names, category_lists)


def convert_to_dict(file: ModelFile) -> dict[str, Any]:
    """Returns the model in the layout of `Booster.dump_model`."""
    text = format_model_file(file).partition(_END_OF_TREES)[0]
    header, *trees = map(_parse_entries, text.split("\nTree="))
    counts = "num_class", "num_tree_per_iteration", "label_index", "max_feature_idx"
    split_counts = file.model.importances("split").astype(int).tolist()
    return {
        "name": "tree",
        "version": header["version"],
        **{name: int(header[name]) for name in counts},
        "objective": header.get("objective", "custom"),
        "average_output": False,
        "feature_names": file.feature_names,
        "tree_info": [
            {
                "tree_index": index,
                "num_leaves": int(tree["num_leaves"]),
                "num_cat": int(tree["num_cat"]),
                "shrinkage": 1,
                "tree_structure": _link_nodes(tree),
            }
            for index, tree in enumerate(trees)
        ],
        "feature_importances": {
            name: count
            for name, count in zip(file.feature_names, split_counts, strict=True)
            if count
        },
        "pandas_categorical": file.category_lists,
    }


def iterate_node_records(model_dict: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields the rows of `Booster.trees_to_dataframe`, in depth-first order."""
    for tree in model_dict["tree_info"]:
        tree_index = tree["tree_index"]
        stack = [(tree["tree_structure"], 1, None)]
        while stack:
            node, depth, parent_id = stack.pop()
            is_split = "split_index" in node
            prefix = "internal" if is_split else "leaf"
            node_id = _format_node_id(tree_index, node)
            yield {
                "tree_index": tree_index,
                "node_depth": depth,
                "node_index": node_id,
                "left_child": _format_node_id(tree_index, node.get("left_child")),
                "right_child": _format_node_id(tree_index, node.get("right_child")),
                "parent_index": parent_id,
                "split_feature": (
                    model_dict["feature_names"][node["split_feature"]] if is_split else None
                ),
                **{key: node.get(key) for key in ("split_gain", "threshold", "decision_type")},
                "missing_direction": {True: "left", False: "right"}.get(node.get("default_left")),
                "missing_type": node.get("missing_type"),
                **{key: node[f"{prefix}_{key}"] for key in ("value", "weight", "count")},
            }
            if is_split:
                stack += [(node[key], depth + 1, node_id) for key in ("right_child", "left_child")]


def _format_node_id(tree_index: int, node: Mapping[str, Any] | None) -> Any:
    if node is None:
        return None
    is_split = "split_index" in node
    return f"{tree_index}-" + (f"S{node['split_index']}" if is_split else f"L{node['leaf_index']}")


def _parse_entries(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.split("\n"))


def _link_nodes(tree: dict[str, str]) -> dict[str, Any]:
    """Converts the arrays of one tree to nested dictionaries, and returns the root."""

    def read_records(index_name: str, **types: type) -> list[dict[str, Any]]:
        rows = zip(*(map(types[key], tree[key].split()) for key in types), strict=True)
        return [{index_name: i, **dict(zip(types, row, strict=True))} for i, row in enumerate(rows)]

    leaves = read_records("leaf_index", leaf_value=float, leaf_weight=float, leaf_count=int)
    splits = read_records(
        "split_index",
        **dict.fromkeys(("split_gain", "threshold", "internal_value", "internal_weight"), float),
        **dict.fromkeys(("split_feature", "decision_type", "internal_count"), int),
        **dict.fromkeys(("left_child", "right_child"), int),
    )
    boundaries = list(map(int, tree.get("cat_boundaries", "").split()))
    words = np.array(tree.get("cat_threshold", "").split(), np.uint32)
    for split in splits:
        flags = split["decision_type"]
        split |= {"decision_type": "<=", "default_left": bool(flags & 2), "missing_type": "NaN"}
        if flags & 1:
            start, end = boundaries[int(split["threshold"]) :][:2]
            bits = np.unpackbits(words[start:end].view(np.uint8), bitorder="little")
            split |= {"decision_type": "==", "threshold": "||".join(map(str, np.flatnonzero(bits)))}
        for key in ("left_child", "right_child"):
            split[key] = splits[split[key]] if split[key] >= 0 else leaves[~split[key]]
    return (splits or leaves)[0]
