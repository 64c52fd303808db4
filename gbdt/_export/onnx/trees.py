"""Converts a tree ensemble to ONNX operators.

A leaf of ONNX's TreeEnsemble adds one value to one output. Trees with vector leaves therefore
output the leaf index, and later operators gather and sum the leaf values.
"""

from typing import Any

import numpy as np

from gbdt._data import Array
from gbdt._export.onnx.builder import OnnxGraphBuilder
from gbdt._export.onnx.slots import SlotTensors

Tree = dict[str, Any]

_BRANCH_LEQ, _BRANCH_MEMBER = 0, 6  # TreeEnsemble's modes
_DUMMY_SPLIT = {
    "slot": np.zeros(1, np.int64),
    "threshold": np.zeros(1),
    "missing_left": np.zeros(1, bool),
    "left": np.full(1, -1),
    "right": np.full(1, -2),
    "set": np.full(1, -1),
}


def convert_ensemble(builder: OnnxGraphBuilder, slots: SlotTensors, node: dict[str, Any]) -> None:
    output_count = len(node["start"])
    trees = [tree if len(tree["left"]) else _split_single_leaf(tree) for tree in node["trees"]]
    total = slots.repeat_row(node["start"])
    if trees and all(map(_can_sum_leaves_directly, trees)):
        targets, values = (
            [tree["first_output"] for tree in trees],
            _concatenate_field(trees, "value"),
        )
        total = builder.add_operator(
            "Add", total, _add_tree_ensemble(builder, slots, trees, output_count, targets, values)
        )
    elif trees:
        total = _sum_leaves_by_index(builder, slots, trees, total)
    if node["divisor"] != 1:
        total = builder.add_operator("Div", total, np.array(node["divisor"], np.float64))
    slots.add_tensor(total, output_count)


def _split_single_leaf(tree: Tree) -> Tree:
    """An equivalent tree with one split and two equal leaves.

    TreeEnsemble has no tree without a split. If both branches of a root lead to one leaf, the
    reference evaluator and ONNX Runtime before 1.30 read a leaf of another tree.
    """
    leaves = {key: np.tile(tree[key], 2) for key in ("cover", "value", "value_output")}
    if len(tree["value_start"]):
        leaves["value_start"] = np.arange(3) * len(tree["value"])
    return tree | _DUMMY_SPLIT | leaves


def _can_sum_leaves_directly(tree: Tree) -> bool:
    """ONNX Runtime merges set splits that lead to equal values, and then misroutes NaN."""
    if tree["width"] > 1 or len(tree["value_start"]):
        return False
    return not tree["sets"] or len(np.unique(tree["value"])) == len(tree["value"])


def _sum_leaves_by_index(
    builder: OnnxGraphBuilder, slots: SlotTensors, trees: list[Tree], total: str
) -> str:
    values, outputs = _pad_leaves(trees)
    leaf_indices = np.arange(len(values), dtype=np.float64)
    reached_leaves = _add_tree_ensemble(
        builder, slots, trees, len(trees), list(range(len(trees))), leaf_indices
    )
    leaves = builder.add_operator("CastLike", reached_leaves, np.zeros(0, np.int64))
    shape = np.array([-1, len(trees) * values.shape[1]])
    output_indices, terms = (
        builder.add_operator("Reshape", builder.add_operator("Gather", table, leaves), shape)
        for table in (outputs, values)
    )
    return builder.add_operator(
        "ScatterElements", total, output_indices, terms, axis=1, reduction="add"
    )


def _pad_leaves(trees: list[Tree]) -> tuple[Array, Array]:
    """Return the values and output indices of all leaves, one zero-padded row per leaf."""
    counts, output_indices = [], []
    for tree in trees:
        leaf_count, leaf_size, is_sparse = (
            len(tree["cover"]),
            tree["width"],
            len(tree["value_start"]) > 0,
        )
        counts.append(np.diff(tree["value_start"]) if is_sparse else np.full(leaf_count, leaf_size))
        local_outputs = (
            tree["value_output"] if is_sparse else np.tile(np.arange(leaf_size), leaf_count)
        )
        output_indices.append(local_outputs + tree["first_output"])
    value_counts = np.concatenate(counts).astype(np.int64)
    is_filled = np.arange(max(value_counts.max(), 1)) < value_counts[:, None]
    values, outputs = np.zeros(is_filled.shape), np.zeros(is_filled.shape, np.int32)
    values[is_filled], outputs[is_filled] = (
        _concatenate_field(trees, "value"),
        np.concatenate(output_indices),
    )
    return values, outputs


def _add_tree_ensemble(
    builder: OnnxGraphBuilder,
    slots: SlotTensors,
    trees: list[Tree],
    target_count: int,
    targets: list[int],
    values: Array,
) -> str:
    """Add a TreeEnsemble operator in which each tree adds its leaf value to its target."""
    split_counts, leaf_counts = (
        np.array([len(tree[key]) for tree in trees]) for key in ("left", "cover")
    )
    roots, first_leaves = (
        np.cumsum(split_counts) - split_counts,
        np.cumsum(leaf_counts) - leaf_counts,
    )
    attributes = {}
    for side, branch in (("left", "true"), ("right", "false")):
        child = _concatenate_field(trees, side)
        as_leaf, as_split = (
            ~child + first_leaves.repeat(split_counts),
            child + roots.repeat(split_counts),
        )
        attributes[f"nodes_{branch}nodeids"] = np.where(child < 0, as_leaf, as_split).tolist()
        attributes[f"nodes_{branch}leafs"] = (child < 0).astype(int).tolist()
    if category_sets := [
        _make_membership_values(tree["sets"][set_index])
        for tree in trees
        for set_index in tree["set"]
        if set_index >= 0
    ]:
        attributes["membership_values"] = np.concatenate(category_sets)
    table, columns = slots.find_tensor(_concatenate_field(trees, "slot").astype(np.int64))
    return builder.add_operator(
        "TreeEnsemble",
        table,
        n_targets=target_count,
        tree_roots=roots.tolist(),
        nodes_featureids=columns.tolist(),
        nodes_modes=np.where(
            _concatenate_field(trees, "set") < 0, _BRANCH_LEQ, _BRANCH_MEMBER
        ).astype(np.uint8),
        nodes_splits=_concatenate_field(trees, "threshold"),
        nodes_missing_value_tracks_true=_concatenate_field(trees, "missing_left")
        .astype(int)
        .tolist(),
        leaf_targetids=np.repeat(targets, leaf_counts).tolist(),
        leaf_weights=values,
        **attributes,
    )


def _make_membership_values(bitset: Array) -> Array:
    """The category IDs in `bitset`, terminated by NaN. An empty set, which ONNX forbids, is -1."""
    ids = np.flatnonzero(np.unpackbits(bitset, bitorder="little"))
    return np.append(ids if len(ids) else -1, np.nan)


def _concatenate_field(trees: list[Tree], key: str) -> Array:
    return np.concatenate([tree[key] for tree in trees])
