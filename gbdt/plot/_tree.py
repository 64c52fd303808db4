"""Plot of a single decision tree."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gbdt._export import export_table
from gbdt.plot._axes import (
    GRAY,
    apply_fallback_fonts,
    format_label,
    get_or_create_axes,
    require_native_model,
)

_Node = dict[str, Any]

_MAX_DEPTH = 8
_MAX_LISTED_CATEGORY_COUNT = 3
_MAX_TIMESTAMP_SECONDS = 1e12


def tree(model: Any, index: int = 0, *, max_depth: int = 3, ax: Axes | None = None) -> Axes:
    """Plots the top levels of one tree, with the root on the left.

    Rows that satisfy a split's condition follow the upper branch.

    Parameters
    ----------
    model : estimator or Model
        A fitted model.
    index : int, default=0
        The index of the tree. A negative index counts from the last tree.
    max_depth : int, default=3
        The maximum depth to draw, from 1 to 8.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that contain the plot.
    """
    if not 1 <= max_depth <= _MAX_DEPTH:
        raise ValueError(
            f"max_depth must be from 1 to {_MAX_DEPTH}, not {max_depth}. "
            "Use to_table() to list all splits"
        )
    model = require_native_model(model)
    graph = _select_tree(model._to_graph(), index)
    table = export_table(graph)
    timestamp_columns = {
        name
        for name, field in zip(model._display_names, graph["schema"]["fields"], strict=True)
        if field["type"] == "timestamp"
    }
    nodes = {
        node["node"]: node
        for node in (
            dict(zip(table, values, strict=True)) for values in zip(*table.values(), strict=True)
        )
    }
    terminal_nodes: list[_Node] = []

    def compute_layout(node: _Node) -> None:
        node["children"] = [
            nodes[node[side]]
            for side in ("left", "right")
            if node[side] and node["depth"] < max_depth
        ]
        for child in node["children"]:
            compute_layout(child)
        node["y"] = np.mean([child["y"] for child in node["children"]] or [len(terminal_nodes)])
        if not node["children"]:
            terminal_nodes.append(node)

    compute_layout(next(iter(nodes.values())))
    visible_nodes = [node for node in nodes.values() if "y" in node]
    depth = max(node["depth"] for node in visible_nodes)
    ax, output_names = (
        get_or_create_axes(ax, 2 * len(terminal_nodes), 2.7 * (depth + 1)),
        model._score_names,
    )
    for node in visible_nodes:
        for child, side in zip(node["children"], ("left", "right"), strict=False):
            ax.plot(
                [node["depth"]] * 2 + [child["depth"]],
                [node["y"]] + [child["y"]] * 2,
                color=GRAY,
                linewidth=1,
            )
            edge_label = "yes" if side == "left" else "no"
            if node["missing"] == side:
                edge_label += ", or missing"
            ax.annotate(
                edge_label,
                (node["depth"], child["y"]),
                (3, 2),
                textcoords="offset points",
                color=GRAY,
                fontsize=7,
            )
        box = {
            "boxstyle": "round",
            "facecolor": "#e3edf8" if node["left"] else "#fbeae8",
            "edgecolor": GRAY,
        }
        label = (
            _format_split(node, node["column"] in timestamp_columns)
            if node["left"]
            else _format_leaf(node, output_names)
        )
        ax.text(node["depth"], node["y"], label, bbox=box, ha="center", va="center", fontsize=8)
    ax.set(xlim=(-0.5, depth + 0.5), ylim=(len(terminal_nodes) - 0.4, -0.6))
    ax.set_axis_off()
    return apply_fallback_fonts(ax)


def _select_tree(graph: dict[str, Any], index: int) -> dict[str, Any]:
    trees = [candidate for node in graph["nodes"] for candidate in node.get("trees", [])]
    if not -len(trees) <= index < len(trees):
        raise ValueError(f"there is no tree {index}: the model has {len(trees)}")
    for node in (node for node in graph["nodes"] if "trees" in node):
        node["trees"] = [candidate for candidate in node["trees"] if candidate is trees[index]]
    return graph


def _format_threshold(threshold: float, is_timestamp: bool) -> str:
    if not is_timestamp or abs(threshold) > _MAX_TIMESTAMP_SECONDS:
        return format_label(threshold)
    return str(np.datetime_as_string(np.datetime64(math.floor(threshold), "s"), "auto", "UTC"))


def _format_split(node: _Node, is_timestamp: bool) -> str:
    if node["one_of"] is None:
        condition = f"≤ {_format_threshold(node['at_most'], is_timestamp)}"
        condition = "is present" if node["at_most"] == np.inf else condition
    else:
        categories = node["one_of"][:_MAX_LISTED_CATEGORY_COUNT]
        omitted_count = len(node["one_of"]) - len(categories)
        condition = "is " + (
            ", ".join(format_label(category, 30 // len(categories)) for category in categories)
            or "unseen"
        )
        if omitted_count > 0:
            condition += f" (+{omitted_count})"
    return f"{format_label(node['column'], 30)}\n{condition}" + ("" if node["children"] else " …")


def _format_leaf(node: _Node, output_names: list[str]) -> str:
    pairs = sorted(
        zip(node["values"], node["outputs"], strict=True), key=lambda pair: -abs(pair[0])
    )
    has_multiple_outputs = len(output_names) > 1
    values = [
        (
            f"{format_label(output_names[k % len(output_names)], 12)}: "
            if has_multiple_outputs
            else ""
        )
        + format_label(value)
        for value, k in pairs[:2]
    ]
    return f"{', '.join(values)}\n{node['cover']:,.0f} rows"
