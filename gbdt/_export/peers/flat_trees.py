"""The trees of a folded model in concatenated arrays, so that no Python loop visits a node."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np

from gbdt import _core
from gbdt._data import Array
from gbdt._export.peers.folding import FoldedModel, ScalarTree

_SPLIT_FIELDS = "slot", "threshold", "missing_left", "left", "right", "set", "gain"
# The tree of a raw score that has fewer trees than another, or none.
_ZERO_TREE = ScalarTree(
    {name: np.empty(0, np.int32) for name in _SPLIT_FIELDS} | {"cover": np.ones(1)}, np.zeros(1)
)


class CategoryCondition(NamedTuple):
    """A categorical test, and the splits that apply it."""

    column: int
    category_left: Array  # whether each category ID goes left
    missing_left: bool
    unseen_left: bool
    splits: list[int]


@dataclass
class FlatTrees:
    """Tree `t` adds to the raw score `t % score_count`, and includes its share of the constant.

    The node arrays have an entry for each split of all trees, followed by one for each leaf.
    """

    score_count: int
    split_boundaries: Array  # the first split of each tree, and the total
    leaf_boundaries: Array
    trees: list[dict[str, Any]]  # as in the model graph
    # For each split:
    tree_index: Array
    slot: Array
    column: Array
    is_categorical: Array
    threshold: Array
    missing_left: Array
    set_index: Array
    gain: Array
    children: Array  # of shape (split_count, 2), as indices within the tree
    child_nodes: Array  # the same, as node indices
    # For each node:
    cover: Array
    value: Array  # for a split, the mean of its leaves

    @property
    def split_count(self) -> int:
        return len(self.slot)

    def sum_leaves(self, leaf_values: Array) -> Array:
        """Returns, for each node, the sum of `leaf_values` over the leaves at or below it."""
        sums = np.concatenate([np.zeros((self.split_count, *leaf_values.shape[1:])), leaf_values])
        levels, splits = [], self.split_boundaries[:-1][np.diff(self.split_boundaries) > 0]
        while len(splits):
            levels.append(splits)
            nodes = self.child_nodes[splits].ravel()
            splits = nodes[nodes < self.split_count]
        for splits in reversed(levels):
            sums[splits] = sums[self.child_nodes[splits, 0]] + sums[self.child_nodes[splits, 1]]
        return sums


def flatten_trees(model: FoldedModel, base_scores: Array) -> FlatTrees:
    """Interleaves the trees of the raw scores, and adds `base_scores` to the first of each."""
    rounds = zip_longest(*(trees or [_ZERO_TREE] for trees in model.trees), fillvalue=_ZERO_TREE)
    trees = list(chain.from_iterable(rounds))
    fields = {
        name: np.concatenate([tree.graph[name] for tree in trees])
        for name in (*_SPLIT_FIELDS, "cover")
    }
    leaf_counts = np.array([len(tree.values) for tree in trees])
    leaf_boundaries = np.r_[0, np.cumsum(leaf_counts)]
    split_boundaries = leaf_boundaries - np.arange(len(trees) + 1)
    tree_index = np.repeat(np.arange(len(trees)), leaf_counts - 1)
    leaf_values = np.concatenate([tree.values for tree in trees])
    score_count = len(base_scores)
    leaf_values[: leaf_boundaries[score_count]] += np.repeat(base_scores, leaf_counts[:score_count])

    children = np.column_stack([fields["left"], fields["right"]]).astype(np.int64)
    first_leaf_nodes = len(tree_index) + leaf_boundaries[tree_index, None]
    slot = fields["slot"].astype(np.int64)
    slot_columns = np.arange(max([slot.max(initial=0), *model.category_slots]) + 1)
    slot_columns[list(model.category_slots)] = [s.column for s in model.category_slots.values()]
    flat = FlatTrees(
        score_count=score_count,
        split_boundaries=split_boundaries,
        leaf_boundaries=leaf_boundaries,
        trees=[tree.graph for tree in trees],
        tree_index=tree_index,
        slot=slot,
        column=slot_columns[slot],
        is_categorical=np.isin(slot, list(model.category_slots)),
        threshold=fields["threshold"].astype(np.float64),
        missing_left=fields["missing_left"].astype(bool),
        set_index=fields["set"],
        gain=fields["gain"] * np.array([tree.gain_factor for tree in trees])[tree_index],
        children=children,
        child_nodes=np.where(
            children < 0,
            first_leaf_nodes + ~children,
            split_boundaries[tree_index, None] + children,
        ),
        cover=fields["cover"],
        value=leaf_values,
    )
    flat.cover, weighted_sums = flat.sum_leaves(
        np.column_stack([flat.cover, flat.cover * leaf_values])
    ).T
    flat.value = weighted_sums / np.where(flat.cover > 0, flat.cover, 1)
    flat.value[flat.split_count :] = leaf_values
    return flat


def iterate_category_conditions(model: FoldedModel, flat: FlatTrees) -> Iterator[CategoryCondition]:
    """Yields each distinct test of the categorical splits once."""
    splits = np.flatnonzero(flat.is_categorical)
    arrays = flat.tree_index, flat.slot, flat.threshold, flat.missing_left, flat.set_index
    splits_by_test: dict[tuple[int, bool, float | bytes], list[int]] = {}
    for split, tree, slot, threshold, missing_left, set_index in zip(
        splits.tolist(), *(array[splits].tolist() for array in arrays), strict=True
    ):
        test = threshold if set_index < 0 else flat.trees[tree]["sets"][set_index].tobytes()
        splits_by_test.setdefault((slot, missing_left, test), []).append(split)
    for (slot, missing_left, test), test_splits in splits_by_test.items():
        source = model.category_slots[slot]
        if isinstance(test, bytes):
            bitset = np.frombuffer(test + b"\0", np.uint8)
            bits = np.unpackbits(bitset, count=len(source.values) - 1, bitorder="little")
            goes_left = np.append(missing_left, bits > 0)
        else:
            goes_left = np.where(np.isnan(source.values), missing_left, source.values <= test)
        yield CategoryCondition(
            source.column, goes_left[1:-1], bool(goes_left[0]), bool(goes_left[-1]), test_splits
        )


def format_by_tree(values: Array, boundaries: Array, separator: str) -> list[str]:
    """Formats each range of `values` between consecutive `boundaries`. Floats round-trip."""
    dtype = values.dtype if values.dtype.kind == "f" else np.int64
    return _core.format_number_lists(
        np.ascontiguousarray(values, dtype), np.ascontiguousarray(boundaries, np.int64), separator
    )


def format_list(values: Array, separator: str) -> str:
    return format_by_tree(values, np.array([0, len(values)]), separator)[0]
