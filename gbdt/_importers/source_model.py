"""A library-independent form of an imported model, and its conversion to the model graph.

The source libraries index splits and leaves together as nodes. They identify a category by its
code: its index in the training column's category list or, without a list, its integer value.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gbdt._data import Array, convert_array_column, make_label_array, serialize_classes
from gbdt._model import CODE_COLUMNS_KEY, LIBRARY_KEY, Model


class CategorySplit(NamedTuple):
    """`codes` go left if `go_left`. Other codes and unseen categories go the opposite way."""

    codes: Array
    go_left: bool

    @classmethod
    def from_left_mask(cls, left: Array, missing_left: bool) -> "CategorySplit":
        """Build a split from `left`, a boolean mask indexed by category code."""
        return cls(np.flatnonzero(left != missing_left), not missing_left)


@dataclass
class SourceTree:
    """Each array has an entry for each node. The root is node 0, and a leaf's `left` is -1."""

    left: Array
    right: Array
    column: Array
    threshold: Array  # float64 values <= threshold go left
    missing_left: Array
    gain: Array
    cover: Array
    value: Array  # of shape (node_count, output_count)
    first_output: int = 0
    # By node index. A categorical split overrides the node's threshold.
    category_splits: dict[int, CategorySplit] = field(default_factory=dict)


@dataclass
class SourceModel:
    library: str
    column_count: int
    feature_names: Sequence[str] | None
    trees: list[SourceTree]
    base_scores: Array
    link: str
    loss: str | None
    divisor: float = 1.0
    averages_rounds: bool = False  # whether `divisor` is proportional to the number of rounds
    trees_per_round: int | None = None  # None is one tree for each output, or one vector-leaf tree
    # For each categorical column, its categories by code, or None if they equal the codes.
    categories: dict[int, Sequence[Any] | None] = field(default_factory=dict)
    # Columns in which the source library reads a categorical dtype as its codes, not its values.
    code_columns: Sequence[int] = ()
    # Whether the model keeps the categories that no split lists. They must be in schema order.
    keeps_all_categories: bool = False
    feature_nodes: Sequence[dict[str, Any]] = ()  # precede the ensemble, which reads their slots
    labels: Array | None = None
    independent_labels: bool = False
    sparse_leaves: bool = False
    absent_is_missing: bool = False


def convert_source_model(source: SourceModel) -> Model:
    categories = _find_categories(source)
    fields = [
        {
            "name": "" if source.feature_names is None else str(source.feature_names[column]),
            "categorical": column in categories,
            "levels": categories[column].categories if column in categories else [],
        }
        for column in range(source.column_count)
    ]
    trees = [_convert_tree(tree, categories, source.sparse_leaves) for tree in source.trees]
    base_scores = np.asarray(source.base_scores, np.float64)
    first_score_slot = source.column_count + sum(n.get("width", 1) for n in source.feature_nodes)
    score_slots = list(range(first_score_slot, first_score_slot + len(base_scores)))
    metadata = {
        "loss": source.loss,
        LIBRARY_KEY: source.library,
        "averages_rounds": str(source.averages_rounds) if source.divisor != 1 else None,
        "trees_per_round": source.trees_per_round and str(source.trees_per_round),
        CODE_COLUMNS_KEY: json.dumps(list(source.code_columns)) if source.code_columns else None,
    }
    return Model._from_graph(
        {
            "schema": {
                "named": source.feature_names is not None,
                "absent_is_missing": source.absent_is_missing,
                "fields": fields,
            },
            "nodes": [
                *source.feature_nodes,
                {
                    "kind": "ensemble",
                    "start": base_scores,
                    "divisor": source.divisor,
                    "trees": trees,
                },
                {"kind": "link", "function": source.link, "inputs": score_slots},
            ],
            "classes": _serialize_source_classes(source),
            "metadata": [
                {"name": name, "value": value} for name, value in metadata.items() if value
            ],
        }
    )


def widen_float32_thresholds(thresholds: Array) -> Array:
    """For each float32 threshold, the largest float64 that rounds to at most that threshold."""
    float32_limit = 2.0**128  # the value that stands for infinity in float32 rounding
    with np.errstate(over="ignore"):
        next_thresholds = np.nextafter(thresholds, np.float32(np.inf))
        low, high = (
            np.clip(x.astype(np.float64), -float32_limit, float32_limit)
            for x in (thresholds, next_thresholds)
        )
        middle = (low + high) / 2
        rounds_up = middle.astype(np.float32) > thresholds
    widened = np.where(rounds_up, np.nextafter(middle, -np.inf), middle)
    return np.where(thresholds == np.inf, np.inf, widened)


def get_frame_categories(frame: Any, column_count: int) -> dict[int, list[Any]]:
    """The categories of each categorical column of a pandas frame, by column index."""
    if not hasattr(frame, "iloc") or frame.shape[1:] != (column_count,):
        raise ValueError(f"frame must be a pandas frame with the model's {column_count} columns")
    return {
        column: dtype.categories.tolist()
        for column, dtype in enumerate(frame.dtypes)
        if dtype.name == "category"
    }


class _CategoryMapping:
    """The categories of one column that splits distinguish from unseen ones, in schema order."""

    def __init__(self, categories_by_code: Sequence[Any] | None, split_codes: list[Array]) -> None:
        self._codes = np.unique(np.concatenate([np.empty(0, np.int64), *split_codes]))
        if categories_by_code is None:
            self.categories: list[Any] = self._codes.tolist()
            self._ids = np.arange(len(self._codes))
            return
        all_categories = _normalize_categories(categories_by_code)
        if len(self._codes) and self._codes[-1] >= len(all_categories):
            raise ValueError(
                f"the model splits on category code {self._codes[-1]} of a column that has only "
                f"{len(all_categories)} categories: "
                "frame must have the dtypes of the training frame"
            )
        used_categories = [all_categories[code] for code in self._codes]
        # Keep the minimum and maximum, which show whether the column has numbers, strings or both.
        extremes = [
            select(all_categories, key=_get_category_sort_key)
            for select in (min, max)
            if all_categories
        ]
        self.categories = sorted({*used_categories, *extremes}, key=_get_category_sort_key)
        ids = {category: index for index, category in enumerate(self.categories)}
        self._ids = np.array([ids[category] for category in used_categories], np.int64)

    def make_bitset(self, codes: Array) -> Array:
        ids = self._ids[np.searchsorted(self._codes, codes)]
        return np.packbits(np.bincount(ids, minlength=1) > 0, bitorder="little")


def _normalize_categories(values: Sequence[Any]) -> list[Any]:
    """Convert `values` to the types that prediction reads from a table."""
    categories: list[Any] = (
        convert_array_column("levels", np.fromiter(values, object)).dictionary or []
    )
    for code, category in enumerate(categories):
        if isinstance(category, bytes):
            categories[code] = category.decode()
        elif isinstance(category, float) and category.is_integer() and -(2**63) <= category < 2**64:
            categories[code] = int(category)
    return categories


def index_categories(values: list[Any]) -> tuple[list[Any], Array]:
    """Returns the distinct `values` in schema order, and the index of each value among them."""
    distinct_values = list(dict.fromkeys(values))
    normalized = _normalize_categories(distinct_values)
    categories = sorted(normalized, key=_get_category_sort_key)
    category_indices = {category: index for index, category in enumerate(categories)}
    indices = dict(zip(distinct_values, map(category_indices.get, normalized), strict=True))
    return categories, np.array(list(map(indices.get, values)), np.int64)


def _get_category_sort_key(category: Any) -> tuple[int, Any]:
    return (int, float, str).index(type(category)), category  # UTF-8 sorts as code points do


def _find_categories(source: SourceModel) -> dict[int, _CategoryMapping]:
    split_codes: dict[int, list[Array]] = {
        column: [np.arange(len(categories or []))] if source.keeps_all_categories else []
        for column, categories in source.categories.items()
    }
    for tree in source.trees:
        for node, split in tree.category_splits.items():
            split_codes.setdefault(int(tree.column[node]), []).append(split.codes)
    return {
        column: _CategoryMapping(source.categories.get(column), codes)
        for column, codes in split_codes.items()
    }


def _find_reachable_nodes(tree: SourceTree) -> tuple[Array, Array]:
    """The reachable splits, parents first, and leaves. Pruning can leave unreachable nodes."""
    layers, split_count = [np.zeros(1, np.int64)], 0
    while len(parents := layers[-1][tree.left[layers[-1]] >= 0]):
        split_count += len(parents)
        if split_count > len(tree.left):
            raise ValueError("the model is damaged: its splits do not form a tree")
        layers.append(np.concatenate([tree.left[parents], tree.right[parents]]))
    nodes = np.concatenate(layers)
    is_split = tree.left[nodes] >= 0
    return nodes[is_split], np.sort(nodes[~is_split])


def _convert_tree(
    tree: SourceTree, categories: dict[int, _CategoryMapping], is_sparse: bool
) -> dict[str, Any]:
    splits, leaves = _find_reachable_nodes(tree)
    node_ids = np.empty(len(tree.left), np.int32)
    node_ids[splits], node_ids[leaves] = np.arange(len(splits)), ~np.arange(len(leaves))
    left, right = node_ids[tree.left[splits]], node_ids[tree.right[splits]]

    sets: list[Array] = []
    set_indices = np.full(len(tree.left), -1, np.int32)
    is_mirrored = np.zeros(len(tree.left), bool)  # in the model graph, a category set goes left
    for node, split in tree.category_splits.items():
        set_indices[node], is_mirrored[node] = len(sets), not split.go_left
        sets.append(categories[int(tree.column[node])].make_bitset(split.codes))
    set_indices, is_mirrored = set_indices[splits], is_mirrored[splits]

    return {
        "first_output": tree.first_output,
        "width": tree.value.shape[1],
        "slot": tree.column[splits].astype(np.uint32),
        "threshold": np.where(set_indices < 0, tree.threshold[splits], 0.0),
        "missing_left": tree.missing_left[splits].astype(bool) ^ is_mirrored,
        "left": np.where(is_mirrored, right, left),
        "right": np.where(is_mirrored, left, right),
        "set": set_indices,
        "sets": sets,
        "gain": tree.gain[splits].astype(np.float64),
        "cover": tree.cover[leaves].astype(np.float64),
        **_pack_leaf_values(tree.value[leaves].astype(np.float64, copy=False), is_sparse),
    }


def _pack_leaf_values(values: Array, is_sparse: bool) -> dict[str, Array]:
    if not is_sparse:
        return {"value": values.ravel()}
    leaf, output = np.nonzero(values)
    starts = np.searchsorted(leaf, np.arange(len(values) + 1))
    return {"value": values[leaf, output], "value_start": starts, "value_output": output}


def _serialize_source_classes(source: SourceModel) -> dict[str, Any]:
    if source.labels is None:
        return {}
    labels = (
        make_label_array(source.labels.tolist()) if source.labels.dtype == object else source.labels
    )
    return serialize_classes(labels) | {"independent": source.independent_labels}
