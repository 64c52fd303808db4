"""Edits of a model's graph that adapt it to another library's conventions."""

import numpy as np

from gbdt import _core
from gbdt._data import Array
from gbdt._model import Model

# A model with a loss in its metadata sums its rounds.
BOOSTER_METADATA = [{"name": "loss", "value": "custom"}]


def make_constant_model(schema: _core.Schema, base_scores: Array) -> Model:
    """Returns a model without trees, from which training starts at `base_scores`."""
    score_slots = list(range(len(schema), len(schema) + len(base_scores)))
    nodes = [
        {"kind": "ensemble", "start": base_scores, "divisor": 1.0, "trees": []},
        {"kind": "link", "function": "identity", "inputs": score_slots},
    ]
    return Model._from_graph({"schema": schema, "nodes": nodes, "metadata": BOOSTER_METADATA})


def replace_link(model: Model, link: str = "identity", takes_offset: bool = False) -> Model:
    """Returns the trees of `model` with another link, and without class labels."""
    graph = model._to_graph()
    graph["nodes"][-1] |= {"function": link, "takes_offset": takes_offset}
    return Model._from_graph(graph | {"classes": {}})


def scale_gains(model: Model, factor: float, first_tree_index: int) -> Model:
    graph = model._to_graph()
    for tree in graph["nodes"][-2]["trees"][first_tree_index:]:
        tree["gain"] *= factor
    return Model._from_graph(graph)


def remove_base_scores(model: Model) -> Model:
    graph = model._to_graph()
    graph["nodes"][-2]["start"] = np.zeros(get_output_count(model))
    return Model._from_graph(graph)


def rename_columns(model: Model, names: list[str] | None) -> Model:
    graph = model._to_graph()
    graph["schema"]["named"] = names is not None
    for index, column in enumerate(graph["schema"]["fields"]):
        column["name"] = names[index] if names else ""
    return Model._from_graph(graph)


def route_missing_as(model: Model, column_mask: Array, substitute: float) -> Model:
    """Returns `model` with NaN in the masked numeric columns routed as `substitute` is."""
    graph = model._to_graph()
    slot_mask = np.r_[column_mask, False]  # the last entry is for the slots of lookup nodes
    for tree in graph["nodes"][-2]["trees"]:
        is_masked = slot_mask.take(tree["slot"], mode="clip")
        tree["missing_left"][is_masked] = substitute <= tree["threshold"][is_masked]
    return Model._from_graph(graph)


def find_columns_routing_missing_as(model: Model, substitute: float) -> Array:
    """Returns a mask of the columns whose splits all route NaN as they route `substitute`."""
    slot_mask = np.ones(model.n_features + 1, bool)
    for tree in model._to_graph()["nodes"][-2]["trees"]:
        differs = tree["missing_left"] != (substitute <= tree["threshold"])
        slot_mask.put(tree["slot"][differs], False, mode="clip")
    return slot_mask[:-1]


def send_unseen_with_missing(model: Model) -> Model:
    """Returns `model` with the categories that training did not have routed as missing values."""
    graph = model._to_graph()
    *lookups, ensemble, _ = graph["nodes"]
    for lookup in lookups:  # the first row is for missing values, and the last for unseen ones
        lookup["values"][-lookup["width"] :] = lookup["values"][: lookup["width"]]
    unseen_ids = {column: len(categories) for column, categories in model.categories.items()}
    for tree in ensemble["trees"]:
        splits = np.flatnonzero(tree["set"] >= 0)
        sets = []
        for split in splits:
            unseen_id = unseen_ids[tree["slot"][split]]
            bitset = np.append(tree["sets"][tree["set"][split]], np.uint8(0))
            bits = np.unpackbits(bitset, count=unseen_id + 1, bitorder="little")
            bits[unseen_id] = tree["missing_left"][split]
            sets.append(np.packbits(bits, bitorder="little"))
        tree["sets"], tree["set"][splits] = sets, np.arange(len(splits))
    return Model._from_graph(graph)


def get_base_scores(model: Model) -> Array:
    return np.asarray(model._predictor.get_nodes()[-2]["start"])


def get_output_count(model: Model) -> int:
    return len(model._graph_outline["nodes"][-1]["inputs"])
