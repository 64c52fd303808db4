"""Converts a tree of the model graph to the arrays that `Model.trees` returns."""

from typing import Any

import numpy as np

from gbdt._data import Array


def get_leaf_values(tree: dict[str, Any]) -> Array:
    """Returns the leaf values as a dense array of shape (n_leaves, n_outputs)."""
    leaf_count = len(tree["cover"])
    if not len(tree["value_start"]):
        return np.reshape(tree["value"], (leaf_count, tree["width"]))
    values = np.zeros((leaf_count, tree["width"]))
    leaf_indices = np.repeat(np.arange(leaf_count), np.diff(tree["value_start"]))
    np.add.at(values, (leaf_indices, tree["value_output"]), tree["value"])
    return values


def unpack_category_ids(category_bitset: Array) -> Array:
    return np.flatnonzero(np.unpackbits(category_bitset, bitorder="little"))


def make_tree_arrays(tree: dict[str, Any], slot_columns: Array) -> dict[str, Any]:
    """Returns the entry of `Model.trees` for `tree`."""
    copied_fields = "slot", "threshold", "left", "right", "gain", "cover", "first_output"
    categorical_splits = np.flatnonzero(tree["set"] >= 0).tolist()
    return {name: tree[name] for name in copied_fields} | {
        "column": slot_columns[tree["slot"]],
        "missing_left": tree["missing_left"].astype(bool),
        "left_levels": {
            split: unpack_category_ids(tree["sets"][tree["set"][split]]).tolist()
            for split in categorical_splits
        },
        "value": get_leaf_values(tree),
    }
