"""Folds a model graph into a sum of scalar trees, which is all that the peers' formats can store.

Fold averages and unclipped linear blends become factors of the leaf values. A threshold on a
category lookup or on a rank becomes a set of categories.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from gbdt import _core
from gbdt._data import Array
from gbdt._export.tree_arrays import get_leaf_values

Record = dict[str, Any]

_DERIVED_REMEDY = (
    "Train with derived_features=False or an integer n_estimators, and without linear_leaves"
)
_STACK_REMEDY = "Export a base learner, or a student that is distilled with derived_features=False"
_REMEDIES = {
    "cross": _DERIVED_REMEDY,
    "date_part": _DERIVED_REMEDY,
    "joint": _DERIVED_REMEDY,
    "linear": _DERIVED_REMEDY,
    "text_score": "Train with text_features=[]",
    "median": "Use to_onnx, or train a booster or a forest",
}


@dataclass
class TreeSum:
    """A constant plus a weighted sum of ensemble outputs."""

    constant: float = 0.0
    weights: dict[tuple[int, int], float] = field(default_factory=dict)  # by (node index, output)


@dataclass(frozen=True)
class CategoryValues:
    """A slot that is a function of one categorical or ordered column."""

    column: int
    values: Array  # for a missing value, then for each category ID, then for an unseen category


@dataclass(frozen=True)
class Unsupported:
    """A slot that depends on nodes of these `kinds`, which cannot be folded."""

    kinds: frozenset[str]


@dataclass(frozen=True)
class ScalarTree:
    graph: Record  # the tree in the model graph, whose `slot` and leaf values are not yet folded
    values: Array  # for each leaf
    gain_factor: float = 1.0


@dataclass(frozen=True)
class FoldedModel:
    base_scores: Array
    trees: list[list[ScalarTree]]  # for each raw score
    category_slots: dict[int, CategoryValues]


SlotValue = TreeSum | CategoryValues | Unsupported | None  # None is a numeric column


def fold_graph(graph: Record, library: str) -> FoldedModel:
    """Raises ValueError if the raw scores depend on a node that cannot be folded."""
    nodes = graph["nodes"]
    slots = [_read_column(*item) for item in enumerate(graph["schema"]["fields"])]
    for node_index, node in enumerate(nodes[:-1]):
        slots += _fold_node(node, node_index, slots)
    scores = [slots[slot] for slot in nodes[-1]["inputs"]]
    sums = [score for score in scores if isinstance(score, TreeSum)]
    if len(sums) < len(scores):
        kinds = sorted(_collect_unsupported_kinds(scores) or {"lookup"})
        is_stack = any(node["kind"] == "link" for node in nodes[:-1])
        remedies = {
            _STACK_REMEDY if is_stack else _REMEDIES.get(kind, _STACK_REMEDY) for kind in kinds
        }
        raise ValueError(
            f"cannot export to {library}, whose format has no {' or '.join(map(repr, kinds))} "
            f"nodes. {'. '.join(sorted(remedies))}"
        )
    return FoldedModel(
        base_scores=np.array([score.constant for score in sums]),
        trees=_make_scalar_trees(nodes, sums),
        category_slots={
            slot: value for slot, value in enumerate(slots) if isinstance(value, CategoryValues)
        },
    )


def _read_column(column: int, column_field: Record) -> SlotValue:
    if column_field["categorical"]:
        return CategoryValues(column, np.r_[np.nan, np.arange(len(column_field["levels"]) + 1)])
    if column_field["ordered_levels"]:
        return CategoryValues(column, np.r_[np.nan, column_field["ranks"], np.nan])
    return None


def _collect_unsupported_kinds(values: list[SlotValue]) -> frozenset[str]:
    kinds = (value.kinds for value in values if isinstance(value, Unsupported))
    return frozenset(chain.from_iterable(kinds))


def _fold_node(node: Record, node_index: int, slots: list[SlotValue]) -> list[SlotValue]:
    """Returns the values of the output slots of `node`."""
    kind = node["kind"]
    if kind == "ensemble":
        return _fold_ensemble(node, node_index, slots)
    if kind == "linear":
        return _fold_linear(node, [slots[slot] for slot in node["inputs"]])
    if kind == "lookup":
        source, table = slots[node["column"]], node["values"].reshape(-1, node["width"])
        if not isinstance(source, CategoryValues):
            return [source] * node["width"]
        return [CategoryValues(source.column, values.astype(np.float64)) for values in table.T]
    if kind == "link" and node["function"] == "identity":
        return [slots[slot] for slot in node["inputs"]]
    if kind == "link":
        output_count = _core.get_link_output_count(node["function"], len(node["inputs"]))
        return [Unsupported(frozenset({f"inner {node['function']} link"}))] * output_count
    return [Unsupported(frozenset({kind}))] * (node.get("score_count", 0) + 1)


def _fold_ensemble(node: Record, node_index: int, slots: list[SlotValue]) -> list[SlotValue]:
    split_slots = np.concatenate([np.empty(0, np.uint32), *(t["slot"] for t in node["trees"])])
    inputs = [slots[slot] for slot in np.flatnonzero(np.bincount(split_slots))]
    kinds = _collect_unsupported_kinds(inputs)
    if any(isinstance(value, TreeSum) for value in inputs):
        kinds |= {"second-layer ensemble"}
    if kinds:
        return [Unsupported(kinds)] * len(node["start"])
    divisor = node["divisor"]
    return [
        TreeSum(start / divisor, {(node_index, output): 1 / divisor})
        for output, start in enumerate(node["start"].tolist())
    ]


def _fold_linear(node: Record, inputs: list[SlotValue]) -> list[SlotValue]:
    is_clipped = np.isfinite(node["lows"]) | np.isfinite(node["highs"])
    outputs: list[SlotValue] = []
    for output, weights in enumerate(node["weights"].reshape(-1, len(inputs))):
        blend = TreeSum(node["biases"][output] if len(node["biases"]) else 0.0, defaultdict(float))
        kinds: set[str] = set()
        for index in np.flatnonzero(weights):
            term = inputs[index]
            if isinstance(term, TreeSum) and not is_clipped[index]:
                blend.constant += weights[index] * (term.constant - node["centres"][index])
                for key, weight in term.weights.items():
                    blend.weights[key] += weights[index] * weight
            else:
                kinds |= term.kinds if isinstance(term, Unsupported) else set()
                if is_clipped[index] or not isinstance(term, Unsupported):
                    kinds.add("linear")
        outputs.append(Unsupported(frozenset(kinds)) if kinds else blend)
    return outputs


def _make_scalar_trees(nodes: list[Record], sums: list[TreeSum]) -> list[list[ScalarTree]]:
    # For each (node index, output), the raw scores that it contributes to and its weights there.
    uses = defaultdict(list)
    for score_index, score in enumerate(sums):
        for key, weight in score.weights.items():
            uses[key].append((score_index, weight))
    scalar_trees: list[list[ScalarTree]] = [[] for _ in sums]
    for node_index, node in enumerate(nodes):
        for tree in node.get("trees", []):
            for output, values in enumerate(get_leaf_values(tree).T, tree["first_output"]):
                for score_index, weight in uses[node_index, output]:
                    scalar_tree = ScalarTree(tree, values * weight, 1 / tree["width"])
                    scalar_trees[score_index].append(scalar_tree)
    return scalar_trees
