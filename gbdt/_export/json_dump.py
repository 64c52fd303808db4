"""Exports a model as human-readable JSON or as a table of tree nodes."""

import bisect
import json
import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from gbdt import _core
from gbdt._data import Array, make_column_names

Record = dict[str, Any]
# Maps a node, the schema's fields and the names of the preceding slots to the node's JSON entry
# and the names of its output slots.
NodeDescriber = Callable[[Record, list[Record], list[str]], tuple[Record, list[str]]]

_TABLE_COLUMNS = (
    *("tree", "node", "parent", "depth", "column", "at_most", "one_of", "unseen", "missing"),
    *("left", "right", "gain", "cover", "outputs", "values"),
)
_LABEL_TYPES = {"boolean": bool, "real": float}


def export_json(graph: Record) -> str:
    """Format `graph`, the result of `Model._to_graph`, as JSON."""
    return _format_json(describe_model(graph), "") + "\n"


def export_table(graph: Record) -> dict[str, list[Any]]:
    """One row per split and leaf of `graph`. docs/explaining.md describes the columns."""
    trees = (tree for node in describe_model(graph)["nodes"] for tree in node.get("trees", []))
    rows = [
        {"tree": index} | row for index, tree in enumerate(trees) for row in _make_tree_rows(tree)
    ]
    return {key: [row.get(key) for row in rows] for key in _TABLE_COLUMNS}


def _make_tree_rows(tree: Record) -> list[Record]:
    rows = {
        row["id"]: row | {"node": row["id"], "depth": 0} for row in tree["splits"] + tree["leaves"]
    }
    splits = [rows[split["id"]] for split in tree["splits"]]
    for split in splits:
        split["column"] = split["name"]
        if "one_of" in split:  # a data frame column needs one type, but categories may be mixed
            split["one_of"] = list(map(str, split["one_of"]))
        for side in ("left", "right"):
            rows[split[side]].update(parent=split["id"], depth=split["depth"] + 1)
    for split in reversed(splits):
        split["cover"] = rows[split["left"]]["cover"] + rows[split["right"]]["cover"]
    for leaf in (rows[leaf["id"]] for leaf in tree["leaves"]):
        outputs = leaf.get("outputs", range(len(leaf["values"])))
        leaf["outputs"] = [tree["first_output"] + output for output in outputs]
    return list(rows.values())


def describe_model(graph: Record) -> Record:
    schema, classes = graph["schema"], graph["classes"]
    fields = schema["fields"]
    names = make_column_names(
        [field["name"] for field in fields] if schema["named"] else None, len(fields)
    )
    columns = [
        {"slot": slot, "name": name} | _describe_field(field)
        for slot, (name, field) in enumerate(zip(names, fields, strict=True))
    ]
    nodes = []
    for node in graph["nodes"]:
        if node["kind"] not in NODE_DESCRIBERS:
            raise ValueError(f"cannot dump a model with a {node['kind']!r} node")
        entry, outputs = NODE_DESCRIBERS[node["kind"]](node, fields, names)
        output_slots = list(range(len(names), len(names) + len(outputs)))
        nodes.append({"kind": node["kind"], "outputs": output_slots} | entry)
        names += outputs
    label_type = _LABEL_TYPES.get(classes["type"], lambda label: label)
    return {
        "metadata": {entry["name"]: entry["value"] for entry in graph["metadata"]},
        "named": schema["named"],
        "absent_is_missing": schema["absent_is_missing"],
        "classes": [label_type(label) for label in classes["labels"]],
        "classes_per_target": classes["sizes"].tolist(),
        "independent_labels": classes["independent"],
        "columns": columns,
        "nodes": nodes,
    }


def _describe_field(field: Record) -> Record:
    """Entries that have their default value are omitted."""
    entry = {"levels": field["levels"]} if field["categorical"] else {}
    if field["ordered_levels"]:
        entry["ranks"], entry["levels"] = _sort_categories_by_rank(field)
    defaults: dict[str, list[Any]] = {
        "text": [False],
        "type": ["unspecified", "number", "string", "mixed"],
        "string_format": ["none"],
        "time_zone": [""],
    }
    return entry | {key: field[key] for key, values in defaults.items() if field[key] not in values}


def _sort_categories_by_rank(field: Record) -> tuple[list[int], list[Any]]:
    order = np.argsort(field["ranks"], kind="stable")
    return field["ranks"][order].tolist(), [field["ordered_levels"][index] for index in order]


def _describe_category_lookup(
    node: Record, fields: list[Record], names: list[str]
) -> tuple[Record, list[str]]:
    column, output_count = node["column"], node["width"]
    missing, *rows, unseen = node["values"].reshape(-1, output_count).tolist()
    category_values = fields[column]["levels"] if column < len(fields) else range(len(rows))
    categories = [
        {"level": category, "values": row}
        for category, row in zip(category_values, rows, strict=True)
    ]
    entry = {"slot": column, "name": names[column], "missing": missing, "unseen": unseen}
    return entry | {"levels": categories}, [
        f"statistic {k} of {names[column]}" for k in range(output_count)
    ]


def _describe_ensemble(
    node: Record, fields: list[Record], names: list[str]
) -> tuple[Record, list[str]]:
    trees = [
        {
            "first_output": tree["first_output"],
            "splits": _describe_splits(tree, fields, names),
            "leaves": _describe_leaves(tree),
        }
        for tree in node["trees"]
    ]
    entry = {"start": node["start"].tolist(), "divisor": node["divisor"], "trees": trees}
    return entry, [f"score {k}" for k in range(len(node["start"]))]


def _describe_link(
    node: Record, _fields: list[Record], _names: list[str]
) -> tuple[Record, list[str]]:
    inputs = [int(slot) for slot in node["inputs"]]
    entry = {"function": node["function"], "inputs": inputs, "takes_offset": node["takes_offset"]}
    output_count = _core.get_link_output_count(node["function"], len(inputs))
    return entry, [f"output {k}" for k in range(output_count)]


def _describe_median(
    node: Record, _fields: list[Record], _names: list[str]
) -> tuple[Record, list[str]]:
    return {"inputs": node["inputs"].tolist(), "weights": node["weights"].tolist()}, ["median"]


def _describe_category_combination(
    node: Record, fields: list[Record], names: list[str]
) -> tuple[Record, list[str]]:
    columns = node["columns"].tolist()
    digits = np.transpose(np.unravel_index(node["keys"].astype(np.int64), node["radices"]))
    values = [[None, *fields[column]["levels"], {"unseen": True}] for column in columns]
    categories = [
        {
            "level": category_id,
            "of": [column_values[digit] for column_values, digit in zip(values, row, strict=True)],
        }
        for category_id, row in enumerate(digits.tolist())
    ]
    return {"inputs": columns, "levels": categories}, [" with ".join(names[c] for c in columns)]


def _describe_arithmetic(
    node: Record, _fields: list[Record], names: list[str]
) -> tuple[Record, list[str]]:
    left, right, factor = node["left"], node["right"], node["factor"]
    symbol = {"sum": "+", "product": "*", "ratio": "/"}[node["operation"]]
    right_name = names[right] if factor == 1 else f"({factor:g} * {names[right]})"
    entry = {"operation": node["operation"], "inputs": [left, right], "factor": factor}
    entry |= {key: node[key] for key in ("left_center", "right_center", "left_fraction")}
    return entry, [f"{names[left]} {symbol} {right_name}"]


def _describe_linear(
    node: Record, _fields: list[Record], _names: list[str]
) -> tuple[Record, list[str]]:
    weights = node["weights"].reshape(-1, len(node["inputs"]))
    keys = "inputs", "lows", "highs", "centres", "biases", "gains", "missing_terms"
    entry = {key: node[key].tolist() for key in keys}
    return entry | {"weights": weights.tolist()}, [f"linear score {k}" for k in range(len(weights))]


def _describe_date_part(
    node: Record, _fields: list[Record], names: list[str]
) -> tuple[Record, list[str]]:
    column_name = names[node["column"]]
    entry = {"slot": node["column"], "name": column_name, "part": node["part"]}
    entry |= {key: node[key].tolist() for key in ("transitions", "utc_offsets")}
    return entry, [f"{node['part'].replace('_', ' ')} of {column_name}"]


def _describe_text_score(
    node: Record, _fields: list[Record], names: list[str]
) -> tuple[Record, list[str]]:
    column_name, score_count = names[node["column"]], node["score_count"]
    weights = node["weights"].reshape(len(node["vocabulary"]), score_count)
    rows = zip(node["vocabulary"].tolist(), node["idf"].tolist(), weights.tolist(), strict=True)
    terms = [dict(zip(("hash", "idf", "weights"), row, strict=True)) for row in rows]
    output_names = [*(f"text score {k}" for k in range(score_count)), "token count"]
    entry = {"slot": node["column"], "name": column_name, "terms": terms}
    return entry, [f"{name} of {column_name}" for name in output_names]


NODE_DESCRIBERS: dict[str, NodeDescriber] = {
    "lookup": _describe_category_lookup,
    "joint": _describe_category_combination,
    "cross": _describe_arithmetic,
    "linear": _describe_linear,
    "date_part": _describe_date_part,
    "text_score": _describe_text_score,
    "ensemble": _describe_ensemble,
    "median": _describe_median,
    "link": _describe_link,
}


def _describe_splits(tree: Record, fields: list[Record], names: list[str]) -> list[Record]:
    keys = ("slot", "threshold", "set", "missing_left", "left", "right", "gain")
    rows = zip(*(tree[key].tolist() for key in keys), strict=True)
    splits = []
    for index, (slot, threshold, set_index, missing_left, left, right, gain) in enumerate(rows):
        split = {"id": f"split {index}", "slot": slot, "name": names[slot]}
        if slot < len(fields) and fields[slot]["categorical"]:
            bitset = tree["sets"][set_index] if set_index >= 0 else None
            split |= _describe_category_split(fields[slot]["levels"], bitset, threshold)
        elif slot < len(fields) and fields[slot]["ordered_levels"]:
            ranks, categories = _sort_categories_by_rank(fields[slot])
            split["one_of"] = categories[: bisect.bisect_right(ranks, threshold)]
            split["unseen"] = _format_side(missing_left)  # an unseen category has no rank
        else:
            split["at_most"] = threshold
        sides = {
            "missing": _format_side(missing_left),
            "left": _format_node_id(left),
            "right": _format_node_id(right),
        }
        splits.append(split | sides | {"gain": gain})
    return splits


def _describe_category_split(
    categories: list[Any], bitset: Array | None, threshold: float
) -> Record:
    """Describe a split as a set of categories, even if it is a threshold on category IDs."""
    count = len(categories) + 1
    if bitset is None:
        goes_left = np.arange(count) <= threshold
    else:
        goes_left = (
            np.unpackbits(np.append(bitset, np.uint8(0)), count=count, bitorder="little") > 0
        )
    return {
        "one_of": [categories[i] for i in np.flatnonzero(goes_left[:-1])],
        "unseen": _format_side(goes_left[-1]),
    }


def _format_side(is_left: bool) -> str:
    return "left" if is_left else "right"


def _format_node_id(child: int) -> str:
    return f"leaf {~child}" if child < 0 else f"split {child}"


def _describe_leaves(tree: Record) -> list[Record]:
    if len(tree["value_start"]):
        values, outputs = tree["value"].tolist(), tree["value_output"].tolist()
        spans = pairwise(tree["value_start"].tolist())
        rows = [
            {"outputs": outputs[start:end], "values": values[start:end]} for start, end in spans
        ]
    else:
        rows = [{"values": row} for row in tree["value"].reshape(-1, tree["width"]).tolist()]
    return [
        {"id": _format_node_id(~leaf), **row, "cover": cover}
        for leaf, (row, cover) in enumerate(zip(rows, tree["cover"].tolist(), strict=True))
    ]


def _is_record_list(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 0 and isinstance(value[0], dict)


def _format_json(value: Any, indent: str) -> str:
    """Format `value` as JSON with one line per column, category, split and leaf."""
    inner_indent = indent + "  "
    if _is_record_list(value):
        lines, brackets = [_format_json(entry, inner_indent) for entry in value], "[]"
    elif isinstance(value, dict) and any(map(_is_record_list, value.values())):
        lines, brackets = (
            [f'"{key}": {_format_json(entry, inner_indent)}' for key, entry in value.items()],
            "{}",
        )
    else:
        try:
            return _ENCODER.encode(value)
        except ValueError:
            return _ENCODER.encode(_encode_non_finite(value))
    return (
        f"{brackets[0]}\n{inner_indent}"
        + f",\n{inner_indent}".join(lines)
        + f"\n{indent}{brackets[1]}"
    )


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False)


def _encode_non_finite(value: Any) -> Any:
    """Wrap infinity and NaN, which JSON lacks. A bare string could be mistaken for a category."""
    if isinstance(value, dict):
        return {key: _encode_non_finite(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [_encode_non_finite(entry) for entry in value]
    return {"float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value
