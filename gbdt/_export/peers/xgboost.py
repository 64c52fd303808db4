"""Exports XGBoost's JSON format, in which values and comparisons are float32."""

import json
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from gbdt import _core
from gbdt._data import Array
from gbdt._export.peers.columns import CategoryCodes, assign_category_codes, sanitize_column_names
from gbdt._export.peers.flat_trees import (
    FlatTrees,
    flatten_trees,
    format_by_tree,
    format_list,
    iterate_category_conditions,
)
from gbdt._export.peers.folding import FoldedModel, fold_graph
from gbdt._export.peers.objectives import select_xgboost_objective

Record = dict[str, Any]

# XGBoost rejects the brackets and "<", and its JSON parser does not decode \u escapes.
_FORBIDDEN_NAME_PATTERN = r"[\x00-\x08\x0b\x0c\x0e-\x1f\[\]<]"
_FORMAT_VERSION = [3, 2, 0]
_NO_PARENT = 2**31 - 1
_INT64_CATEGORY_TYPE = 15
_TREES_PLACEHOLDER = "\0"  # no sanitized name contains it
# A column needs float64 if more than this fraction of its thresholds merge in float32.
_MAX_MERGED_THRESHOLD_FRACTION = 0.1
# XGBoost stores the base score after the link, as a float32. Within this range of raw scores, the
# inverse of the link restores it to float32 precision.
_MAX_LINKED_BASE_SCORE = {"two_classes": 2.0, "sigmoid": 2.0, "exp": 10.0}


class _Splits(NamedTuple):
    """The splits as XGBoost tests them. It requires the right child to follow the left one."""

    condition: Array  # float32 values below it go left
    default_left: Array
    child_nodes: Array  # `FlatTrees.child_nodes`, after mirroring
    category_sets: dict[int, tuple[int, str]]  # the count and text of the codes that go right


def export_xgboost(graph: Record, raw_scores: bool) -> str:
    """Formats `graph`, the result of `Model._to_graph`, as an XGBoost JSON model."""
    schema = graph["schema"]
    model = fold_graph(graph, "XGBoost")
    link, objective = select_xgboost_objective(graph, raw_scores)
    column_codes = assign_category_codes(schema, "XGBoost")
    column_count = len(schema["fields"])
    names = [field["name"] for field in schema["fields"]] if schema["named"] else []
    base_score, raw_base_score = _choose_base_score(model, link, graph["nodes"][-1]["takes_offset"])
    flat = flatten_trees(model, model.base_scores - raw_base_score)
    splits = _convert_splits(model, flat, column_codes)
    _check_precision(flat, splits, names)
    tree_count, score_count = len(flat.trees), flat.score_count
    forest = {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(tree_count)},
        "iteration_indptr": list(range(0, tree_count + 1, score_count)),
        "tree_info": [tree % score_count for tree in range(tree_count)],
        "trees": _TREES_PLACEHOLDER,
    }
    if column_codes and (names or not all(codes.is_identity for codes in column_codes.values())):
        forest["cats"] = describe_categories(column_codes, column_count)
    types = ["c" if column in column_codes else "float" for column in range(column_count)]
    learner = {
        "attributes": {},
        "feature_names": sanitize_column_names(names, _FORBIDDEN_NAME_PATTERN),
        "feature_types": types if names or column_codes else [],
        "gradient_booster": {"model": forest, "name": "gbtree"},
        "learner_model_param": {
            "base_score": f"{base_score:.9E}",
            "boost_from_average": "0",
            "num_class": str(score_count if link == "softmax" else 0),
            "num_feature": str(column_count),
            "num_target": str(1 if link == "softmax" else score_count),
        },
        "objective": objective,
    }
    document = {"learner": learner, "version": _FORMAT_VERSION}
    text = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    prefix, _, suffix = text.rpartition(json.dumps(_TREES_PLACEHOLDER))
    return f"{prefix}[{','.join(_format_trees(flat, splits, column_count))}]{suffix}"


def find_xgboost_leaf_nodes(graph: Record) -> list[Array]:
    """Returns the node ID of each leaf of each exported tree, as `pred_leaf` reports it."""
    model = fold_graph(graph, "XGBoost")
    flat = flatten_trees(model, model.base_scores)
    splits = _convert_splits(model, flat, assign_category_codes(graph["schema"], "XGBoost"))
    return np.split(_assign_node_ids(flat, splits)[flat.split_count :], flat.leaf_boundaries[1:-1])


def _choose_base_score(model: FoldedModel, link: str, takes_offset: bool) -> tuple[float, float]:
    """Returns XGBoost's `base_score` and its raw score. The first trees add the remainder.

    A `base_margin` replaces the base score, and shap reads only one base score for all outputs.
    """
    raw_score = 0.0 if takes_offset or len(model.base_scores) > 1 else model.base_scores[0]
    if link not in _MAX_LINKED_BASE_SCORE:
        base_score = float(_round_to_float32(np.array(raw_score)))
        return base_score, base_score
    raw_score = np.clip(raw_score, -_MAX_LINKED_BASE_SCORE[link], _MAX_LINKED_BASE_SCORE[link])
    link_name = "exp" if link == "exp" else "sigmoid"
    return _core.apply_link(link_name, np.array([raw_score])).item(), raw_score


def _round_to_float32(values: Array) -> Array:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def _convert_splits(
    model: FoldedModel, flat: FlatTrees, column_codes: dict[int, CategoryCodes]
) -> _Splits:
    rounded = _round_to_float32(flat.threshold)
    with np.errstate(over="ignore"):
        next_values = np.nextafter(rounded, np.float32(np.inf))
    condition = np.where(rounded > flat.threshold, rounded, next_values)
    # No condition sends infinity left, but -infinity sends every number right.
    is_mirrored = flat.threshold == np.inf
    condition[is_mirrored] = -np.inf
    condition[flat.is_categorical] = 0
    missing_left = flat.missing_left.copy()
    category_sets: dict[int, tuple[int, str]] = {}
    for test in iterate_category_conditions(model, flat):
        # Unlisted codes go left, so the left child is that of unseen categories.
        column = column_codes[test.column]
        codes = column.codes[test.category_left != test.unseen_left]
        if not len(codes):  # XGBoost requires a code, so list one that no category has
            codes = np.array([column.code_count + 1])
        category_sets |= dict.fromkeys(test.splits, (len(codes), format_list(codes, ",")))
        is_mirrored[test.splits], missing_left[test.splits] = (
            not test.unseen_left,
            test.missing_left,
        )
    child_nodes = np.where(is_mirrored[:, None], flat.child_nodes[:, ::-1], flat.child_nodes)
    return _Splits(condition, missing_left ^ is_mirrored, child_nodes, category_sets)


def _check_precision(flat: FlatTrees, splits: _Splits, names: list[str]) -> None:
    if not np.isfinite(_round_to_float32(flat.value)).all():
        raise ValueError(
            "cannot export to XGBoost: a leaf value exceeds the range of float32. Use to_lightgbm"
        )
    numeric = np.flatnonzero(~flat.is_categorical & np.isfinite(flat.threshold))
    numeric = numeric[np.argsort(flat.threshold[numeric])]
    numeric = numeric[np.argsort(flat.column[numeric], kind="stable")]
    columns = flat.column[numeric]
    is_next_threshold = (np.diff(columns) == 0) & (np.diff(flat.threshold[numeric]) != 0)
    conditions = splits.condition[numeric]
    is_merged = is_next_threshold & (conditions[1:] == conditions[:-1])
    threshold_counts = np.bincount(columns[1:], is_next_threshold) + 1
    merged_counts = np.bincount(columns[1:], is_merged)
    imprecise = np.flatnonzero(merged_counts > _MAX_MERGED_THRESHOLD_FRACTION * threshold_counts)
    for column in imprecise[:1].tolist():
        raise ValueError(
            f"cannot export to XGBoost: float32 cannot distinguish {merged_counts[column]:.0f} of "
            f"the {threshold_counts[column]:.0f} thresholds of column "
            f"{names[column] if names else column!r}. Use to_lightgbm, or standardize the column"
        )


def describe_categories(column_codes: dict[int, CategoryCodes], column_count: int) -> Record:
    """The table with which XGBoost recodes the categorical columns of a data frame."""
    encodings: list[Record] = []
    segments, sorted_indices = [0], []
    for column in range(column_count):
        categories = column_codes[column].get_categories_by_code() if column in column_codes else []
        if categories and all(isinstance(c, int) and c < 2**63 for c in categories):
            encodings.append({"type": _INT64_CATEGORY_TYPE, "values": categories})
        else:  # XGBoost stores and compares strings as signed bytes
            categories = [np.frombuffer(str(c).encode(), np.int8).tolist() for c in categories]
            offsets = list(accumulate(map(len, categories), initial=0)) if categories else []
            encodings.append({"offsets": offsets, "values": list(chain.from_iterable(categories))})
        sorted_indices += sorted(range(len(categories)), key=categories.__getitem__)
        segments.append(len(sorted_indices))
    return {"enc": encodings, "feature_segments": segments, "sorted_idx": sorted_indices}


def _assign_node_ids(flat: FlatTrees, splits: _Splits) -> Array:
    """Numbers each tree's nodes: the root is 0, and the children of split i are 2i+1 and 2i+2."""
    local_splits = np.arange(flat.split_count) - flat.split_boundaries[flat.tree_index]
    node_ids = np.zeros(len(flat.value), np.int64)
    node_ids[splits.child_nodes] = 2 * local_splits[:, None] + [1, 2]
    return node_ids


def _format_trees(flat: FlatTrees, splits: _Splits, column_count: int) -> list[str]:
    node_ids = _assign_node_ids(flat, splits)
    boundaries = flat.split_boundaries + flat.leaf_boundaries
    leaf_trees = np.repeat(np.arange(len(flat.trees)), np.diff(flat.leaf_boundaries))
    positions = boundaries[np.concatenate([flat.tree_index, leaf_trees])] + node_ids
    parents = np.full(len(node_ids), _NO_PARENT)
    parents[splits.child_nodes] = node_ids[: flat.split_count, None]
    values = flat.value.astype(np.float32)
    max_float32 = np.finfo(np.float32).max

    def format_nodes(node_values: Array, leaf_values: Any = None) -> list[str]:
        """`node_values` has only the splits, unless `leaf_values` is None."""
        ordered = np.empty(len(positions), node_values.dtype)
        ordered[positions[: len(node_values)]] = node_values
        if leaf_values is not None:
            ordered[positions[flat.split_count :]] = leaf_values
        return format_by_tree(ordered, boundaries, ",")

    lists = {
        "base_weights": format_nodes(values),
        "default_left": format_nodes(splits.default_left, False),
        "left_children": format_nodes(node_ids[splits.child_nodes[:, 0]], -1),
        "loss_changes": format_nodes(np.minimum(flat.gain, max_float32).astype(np.float32), 0),
        "parents": format_nodes(parents),
        "right_children": format_nodes(node_ids[splits.child_nodes[:, 1]], -1),
        "split_conditions": format_nodes(splits.condition, values[flat.split_count :]),
        "split_indices": format_nodes(flat.column, 0),
        "split_type": format_nodes(flat.is_categorical, False),
        # SHAP values divide by the covers.
        "sum_hessian": format_nodes(np.maximum(flat.cover, 1e-16).astype(np.float32)),
    }
    categorical_splits = np.flatnonzero(flat.is_categorical)
    categorical_splits = categorical_splits[np.argsort(positions[categorical_splits])]
    set_boundaries = np.searchsorted(positions[categorical_splits], boundaries)
    category_sets = [splits.category_sets[split] for split in categorical_splits.tolist()]
    sizes = np.array([size for size, _ in category_sets], np.int64)
    starts = np.cumsum(sizes) - sizes
    segments = starts - starts[set_boundaries[flat.tree_index[categorical_splits]]]
    lists |= {
        "categories": [
            ",".join(codes for _, codes in category_sets[first:end])
            for first, end in pairwise(set_boundaries.tolist())
        ],
        "categories_nodes": format_by_tree(node_ids[categorical_splits], set_boundaries, ","),
        "categories_segments": format_by_tree(segments, set_boundaries, ","),
        "categories_sizes": format_by_tree(sizes, set_boundaries, ","),
    }
    return [
        "{"
        + "".join(f'"{key}":[{texts[tree]}],' for key, texts in lists.items())
        + f'"id":{tree},"tree_param":{{"num_deleted":"0","num_feature":"{column_count}",'
        + f'"num_nodes":"{node_count}","size_leaf_vector":"1"}}}}'
        for tree, node_count in enumerate(np.diff(boundaries).tolist())
    ]
