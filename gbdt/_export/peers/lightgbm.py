"""Exports LightGBM's text format, in which values and comparisons are float64."""

import json
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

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
from gbdt._export.peers.objectives import select_lightgbm_objective

LIGHTGBM_ZERO_THRESHOLD = float(np.float32(1e-35))  # LightGBM treats magnitudes up to this as 0

# Whitespace and "=" delimit the text format, and LightGBM's JSON dump does not escape names.
_FORBIDDEN_NAME_PATTERN = r'[\s\x00-\x1f",:=\[\]{}\\]'
_CATEGORICAL, _DEFAULT_LEFT, _NAN_IS_MISSING = 1, 2, 8  # the bits of a decision type
_MAX_ROW_COUNT = 1 << 30


def export_lightgbm(graph: dict[str, Any], raw_scores: bool) -> str:
    """Formats `graph`, the result of `Model._to_graph`, as a LightGBM model file."""
    schema = graph["schema"]
    model = fold_graph(graph, "LightGBM")
    objective = select_lightgbm_objective(graph, raw_scores)
    column_codes = assign_category_codes(schema, "LightGBM")
    names = (
        sanitize_column_names([f["name"] for f in schema["fields"]], _FORBIDDEN_NAME_PATTERN)
        if schema["named"]
        else [f"Column_{column}" for column in range(len(schema["fields"]))]
    )
    flat = flatten_trees(model, model.base_scores)
    _check_thresholds(flat, names)
    tree_blocks = _format_trees(model, flat, column_codes)
    ranges = (
        format_list(np.append(-1, column_codes[column].codes), ":")
        if column in column_codes
        else "[-inf:inf]"
        for column in range(len(names))
    )
    header = {
        "version": "v4",
        "num_class": flat.score_count,
        "num_tree_per_iteration": flat.score_count,
        "label_index": 0,
        "max_feature_idx": len(names) - 1,
        "objective": objective,
        "feature_names": " ".join(names),
        "feature_infos": " ".join(ranges),
        "tree_sizes": " ".join(str(len(block)) for block in tree_blocks),
    }
    if objective == "custom":  # LightGBM omits it
        del header["objective"]
    parameters = {
        "boosting": "gbdt",
        "objective": objective.partition(" ")[0],
        "num_class": flat.score_count,
        "categorical_feature": ",".join(map(str, column_codes)),
    }
    has_category_lists = schema["named"] or not all(c.is_identity for c in column_codes.values())
    category_lists = (
        [codes.get_categories_by_code() for codes in column_codes.values()]
        if has_category_lists
        else None
    )
    return "".join(
        [
            "tree\n",
            *(f"{key}={value}\n" for key, value in header.items()),
            "\n",
            *tree_blocks,
            "end of trees\n\nparameters:\n",
            *(f"[{key}: {value}]\n" for key, value in parameters.items()),
            f"\nend of parameters\n\npandas_categorical:{json.dumps(category_lists)}\n",
        ]
    )


def _check_thresholds(flat: FlatTrees, names: list[str]) -> None:
    magnitudes = np.abs(flat.threshold)
    is_tiny = (magnitudes > 0) & (magnitudes < LIGHTGBM_ZERO_THRESHOLD) & ~flat.is_categorical
    for split in np.flatnonzero(is_tiny)[:1]:
        raise ValueError(
            f"cannot export to LightGBM, which reads magnitudes below 1e-35 as 0: column "
            f"{names[flat.column[split]]!r} has the threshold {flat.threshold[split]}. "
            "Rescale the column"
        )


def _format_category_sets(
    model: FoldedModel, flat: FlatTrees, column_codes: dict[int, CategoryCodes]
) -> tuple[dict[int, tuple[int, str]], Array]:
    """Returns the word count and text of each split's bitset, and which splits are mirrored.

    LightGBM sends NaN right at a categorical split, so the other side must become the left one.
    """
    bitsets: dict[int, tuple[int, str]] = {}
    is_mirrored = np.zeros(flat.split_count, bool)
    for condition in iterate_category_conditions(model, flat):
        codes = column_codes[condition.column]
        is_listed = np.zeros((codes.code_count // 32 + 1) * 32, bool)
        is_listed[: codes.code_count + 1] = condition.unseen_left != condition.missing_left
        is_listed[codes.codes] = condition.category_left != condition.missing_left
        words = np.packbits(is_listed, bitorder="little").view(np.uint32)
        words = words[: np.flatnonzero(words).max(initial=0) + 1]
        bitsets |= dict.fromkeys(condition.splits, (len(words), format_list(words, " ")))
        is_mirrored[condition.splits] = condition.missing_left
    return bitsets, is_mirrored


def _compute_row_counts(flat: FlatTrees) -> Array:
    """Returns an integer for each node. SHAP values depend on their ratios, and divide by them."""
    covers = flat.cover[flat.split_count :]
    max_cover = flat.cover.max()
    if (covers % 1).any() or covers.min() < 1 or max_cover > _MAX_ROW_COUNT:
        covers = np.maximum(np.rint(covers * (_MAX_ROW_COUNT / (max_cover or 1))), 1)
    return flat.sum_leaves(covers).astype(np.int64)


def _format_trees(
    model: FoldedModel, flat: FlatTrees, column_codes: dict[int, CategoryCodes]
) -> list[str]:
    bitsets, is_mirrored = _format_category_sets(model, flat, column_codes)
    categorical_splits = np.flatnonzero(flat.is_categorical)
    set_boundaries = np.searchsorted(categorical_splits, flat.split_boundaries)
    threshold = flat.threshold.copy()  # at a categorical split, the index of its bitset
    threshold[categorical_splits] = (
        np.arange(len(categorical_splits)) - set_boundaries[flat.tree_index[categorical_splits]]
    )
    children = np.where(is_mirrored[:, None], flat.children[:, ::-1], flat.children)
    row_counts = _compute_row_counts(flat)
    splits, leaves = flat.split_boundaries, flat.split_count + flat.leaf_boundaries
    arrays = {
        "split_feature": (flat.column, splits),
        "split_gain": (np.minimum(flat.gain, np.finfo(np.float32).max).astype(np.float32), splits),
        "threshold": (threshold, splits),
        "decision_type": (
            _NAN_IS_MISSING
            + np.where(flat.is_categorical, _CATEGORICAL, _DEFAULT_LEFT * flat.missing_left),
            splits,
        ),
        "left_child": (children[:, 0], splits),
        "right_child": (children[:, 1], splits),
        "leaf_value": (flat.value, leaves),
        "leaf_weight": (flat.cover, leaves),
        "leaf_count": (row_counts, leaves),
        "internal_value": (flat.value, splits),
        "internal_weight": (flat.cover, splits),
        "internal_count": (row_counts, splits),
    }
    lines = {key: format_by_tree(*arguments, " ") for key, arguments in arrays.items()}
    leaf_counts = np.diff(flat.leaf_boundaries).tolist()
    blocks = []
    for tree, (first_set, end_set) in enumerate(pairwise(set_boundaries.tolist())):
        block = [
            f"Tree={tree}",
            f"num_leaves={leaf_counts[tree]}",
            f"num_cat={end_set - first_set}",
        ]
        block += [f"{key}={values[tree]}" for key, values in lines.items()]
        if end_set > first_set:
            word_counts, words = zip(
                *(bitsets[split] for split in categorical_splits[first_set:end_set].tolist()),
                strict=True,
            )
            block.append("cat_boundaries=" + " ".join(map(str, accumulate(word_counts, initial=0))))
            block.append("cat_threshold=" + " ".join(words))
        blocks.append("\n".join([*block, "is_linear=0", "shrinkage=1\n\n\n"]))
    return blocks
