"""Converts each node of the model graph to ONNX operators, and declares the outputs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from gbdt import _core
from gbdt._data import Array, deserialize_classes
from gbdt._export.onnx.builder import OnnxGraphBuilder
from gbdt._export.onnx.date_parts import convert_date_part
from gbdt._export.onnx.slots import SlotTensors
from gbdt._export.onnx.trees import convert_ensemble

Node = dict[str, Any]

_ZERO, _ONE = np.array(0.0), np.array(1.0)


def convert_graph(graph: dict[str, Any]) -> onnx.ModelProto:
    _require_supported_nodes(graph)
    builder = OnnxGraphBuilder(field["name"] for field in graph["schema"]["fields"])
    slots = SlotTensors(builder, graph["schema"])
    *inner_nodes, link_node = graph["nodes"]
    for node in inner_nodes:
        _NODE_CONVERTERS[node["kind"]](builder, slots, node)

    raw = slots.gather_slots(link_node["inputs"])
    score_count = len(link_node["inputs"])
    if link_node["takes_offset"]:
        raw = builder.add_operator(
            "Add",
            raw,
            builder.add_input(builder.make_unique_name("offset"), np.float64, score_count),
        )
    predictions, output_count = _apply_link(builder, link_node, raw)
    if graph["classes"]["labels"]:
        if not len(graph["classes"]["sizes"]):  # a multi-target model has no label output
            _add_label_output(builder, graph["classes"], raw, score_count)
        builder.add_output("probabilities", predictions, np.float64, output_count)
    else:
        builder.add_output("prediction", predictions, np.float64, output_count)
    builder.add_output("raw", raw, np.float64, score_count)
    return builder.build_model({entry["name"]: entry["value"] for entry in graph["metadata"]})


def _require_supported_nodes(graph: dict[str, Any]) -> None:
    fields = graph["schema"]["fields"]
    text_columns = {node["column"] for node in graph["nodes"] if node["kind"] == "text_score"}
    if text_columns:
        names = (repr(fields[column]["name"] or column) for column in sorted(text_columns))
        raise ValueError(
            f"cannot export the 'text_score' node of column {', '.join(names)} to ONNX, which has "
            "no operator for its n-gram hashes: train with text_features=[], or drop the column"
        )
    for node in graph["nodes"]:
        if node["kind"] not in _NODE_CONVERTERS:
            raise ValueError(f"cannot export a model with a {node['kind']!r} node to ONNX")


def _add_label_output(
    builder: OnnxGraphBuilder, classes: dict[str, Any], raw: str, score_count: int
) -> None:
    """Add the label output. Like `Model.predict`, it uses raw scores: probabilities can tie."""
    if score_count > 1 and not classes["independent"]:
        class_indices = builder.add_operator("ArgMax", raw, axis=1, keepdims=0)
    else:
        class_indices = builder.add_operator(
            "Cast", builder.add_operator("Greater", raw, np.array(0.0)), to=onnx.TensorProto.INT64
        )
    if classes["independent"]:
        builder.add_output("label", class_indices, np.int64, score_count)
        return
    labels = deserialize_classes(classes)
    labels = labels.astype(object) if labels.dtype.kind == "U" else labels
    if score_count == 1:
        class_indices, labels = (
            builder.add_operator("Squeeze", class_indices, np.array([1])),
            labels[[0, -1]],
        )
    builder.add_output("label", builder.add_operator("Gather", labels, class_indices), labels.dtype)


def _convert_category_lookup(builder: OnnxGraphBuilder, slots: SlotTensors, node: Node) -> None:
    table = node["values"].astype(np.float64).reshape(-1, node["width"])
    slots.add_tensor(
        builder.add_operator("Gather", table, slots.category_indices[node["column"]]), node["width"]
    )


def _convert_category_combination(
    builder: OnnxGraphBuilder, slots: SlotTensors, node: Node
) -> None:
    key: str | Array = np.array(0)
    for column, radix in zip(node["columns"].tolist(), node["radices"].tolist(), strict=True):
        key = builder.add_operator(
            "Add", builder.add_operator("Mul", key, np.array(radix)), slots.category_indices[column]
        )
    category_count = len(node["keys"])
    slots.add_categories(
        builder.add_operator(
            "LabelEncoder",
            key,
            keys_tensor=node["keys"].astype(np.int64),
            values_tensor=np.arange(category_count) + 1,
            default_tensor=np.array([category_count + 1]),
        ),
        category_count,
    )


def _convert_arithmetic(builder: OnnxGraphBuilder, slots: SlotTensors, node: Node) -> None:
    right = builder.add_operator(
        "Mul", slots.gather_slots([node["right"]]), np.array(node["factor"], np.float64)
    )
    # Replace -0 with +0.
    right = builder.add_operator("Where", builder.add_operator("Equal", right, _ZERO), _ZERO, right)
    operator = {"sum": "Add", "product": "Mul", "ratio": "Div"}[node["operation"]]
    slots.add_tensor(builder.add_operator(operator, slots.gather_slots([node["left"]]), right), 1)


def _convert_linear(builder: OnnxGraphBuilder, slots: SlotTensors, node: Node) -> None:
    values = slots.gather_slots(node["inputs"])
    weights = node["weights"].reshape(-1, len(node["inputs"]))
    clipped = builder.add_operator(
        "Min", builder.add_operator("Max", values, node["lows"]), node["highs"]
    )
    missing_terms = node["missing_terms"] if len(node["missing_terms"]) else _ZERO
    centered = builder.add_operator("Sub", clipped, node["centres"])
    terms = builder.add_operator(
        "Where", builder.add_operator("IsNaN", values), missing_terms, centered
    )
    if len(node["biases"]):
        # A network layer or a blend, for which a tensor of all products would be too large.
        sums = builder.add_operator(
            "Add", builder.add_operator("MatMul", terms, weights.T.copy()), node["biases"]
        )
        slots.add_tensor(sums, len(weights))
        return
    # CumSum fixes the summation order, unlike MatMul. That matters because trees split on the sum.
    products = builder.add_operator(
        "Mul", builder.add_operator("Unsqueeze", terms, np.array([1])), weights
    )
    sums = builder.add_operator("CumSum", products, np.array(2))
    slots.add_tensor(builder.add_operator("Gather", sums, np.array(-1), axis=2), len(weights))


def _convert_median(builder: OnnxGraphBuilder, slots: SlotTensors, node: Node) -> None:
    predictions, weights = slots.gather_slots(node["inputs"]), node["weights"]
    rows, columns = (
        builder.add_operator("Unsqueeze", predictions, np.array([axis])) for axis in (1, 2)
    )
    is_at_most = builder.add_operator(
        "CastLike", builder.add_operator("LessOrEqual", rows, columns), _ONE
    )
    half_weight = np.array(np.cumsum(weights)[-1] / 2)
    reaches_half_weight = builder.add_operator(
        "GreaterOrEqual", builder.add_operator("MatMul", is_at_most, weights), half_weight
    )
    slots.add_tensor(
        builder.add_operator(
            "ReduceMin",
            builder.add_operator("Where", reaches_half_weight, predictions, np.array(np.inf)),
            np.array([1]),
        ),
        1,
    )


def _convert_link(builder: OnnxGraphBuilder, slots: SlotTensors, node: Node) -> None:
    slots.add_tensor(*_apply_link(builder, node, slots.gather_slots(node["inputs"])))


def _apply_link(builder: OnnxGraphBuilder, node: Node, raw: str) -> tuple[str, int]:
    """Return the output tensor of the link function, and its column count."""
    function, score_count = node["function"], len(node["inputs"])
    if function not in _LINK_CONVERTERS:
        raise ValueError(f"cannot export a model with the link {function!r} to ONNX")
    return _LINK_CONVERTERS[function](builder, raw, score_count), _core.get_link_output_count(
        function, score_count
    )


def _add_sigmoid(builder: OnnxGraphBuilder, raw: str, _score_count: int) -> str:
    """Built from Exp, because a runtime's Sigmoid operator may round a small probability to 0."""
    return builder.add_operator(
        "Div",
        _ONE,
        builder.add_operator(
            "Add", _ONE, builder.add_operator("Exp", builder.add_operator("Neg", raw))
        ),
    )


def _add_binary_probabilities(builder: OnnxGraphBuilder, raw: str, _score_count: int) -> str:
    return _add_sigmoid(
        builder, builder.add_operator("Concat", builder.add_operator("Neg", raw), raw, axis=1), 2
    )


def _add_mean_and_deviation(builder: OnnxGraphBuilder, raw: str, _score_count: int) -> str:
    mean, log_std = (builder.add_operator("Gather", raw, np.array([k]), axis=1) for k in (0, 1))
    return builder.add_operator("Concat", mean, builder.add_operator("Exp", log_std), axis=1)


_NODE_CONVERTERS: dict[str, Callable[[OnnxGraphBuilder, SlotTensors, Node], None]] = {
    "lookup": _convert_category_lookup,
    "joint": _convert_category_combination,
    "cross": _convert_arithmetic,
    "linear": _convert_linear,
    "date_part": convert_date_part,
    "median": _convert_median,
    "ensemble": convert_ensemble,
    "link": _convert_link,
}
_LINK_CONVERTERS: dict[str, Callable[[OnnxGraphBuilder, str, int], str]] = {
    "identity": lambda _builder, raw, _score_count: raw,
    "exp": lambda builder, raw, _score_count: builder.add_operator("Exp", raw),
    "log": lambda builder, raw, _score_count: builder.add_operator(
        "Log", builder.add_operator("Max", raw, np.array(_core.MIN_PROBABILITY))
    ),
    "two_classes": _add_binary_probabilities,
    "softmax": lambda builder, raw, _score_count: builder.add_operator("Softmax", raw, axis=1),
    "sigmoid": _add_sigmoid,
    "sorted": lambda builder, raw, score_count: builder.add_operator(
        "TopK", raw, np.array([score_count]), output_count=2, axis=1, largest=0
    ),
    "mean_and_deviation": _add_mean_and_deviation,
}
