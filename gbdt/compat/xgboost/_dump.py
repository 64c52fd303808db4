"""Formats the trees of a model document for `get_dump` and `trees_to_dataframe`."""

import json
from collections.abc import Iterator
from typing import Any

from gbdt.compat.xgboost._model_document import Document


def read_nodes(tree: Document, feature_names: list[str]) -> list[dict[str, Any]]:
    """Returns a record for each node, by node ID, with the keys of XGBoost's JSON dump."""
    keys = "categories_nodes", "categories_segments", "categories_sizes"
    category_sets = {
        node_id: tree["categories"][start : start + size]
        for node_id, start, size in zip(*(tree[key] for key in keys), strict=True)
    }
    nodes, depths = [], {0: 0}
    for node_id, (left, right) in enumerate(
        zip(tree["left_children"], tree["right_children"], strict=True)
    ):
        node = {"nodeid": node_id, "leaf": tree["split_conditions"][node_id]}
        if left >= 0:
            depths[left] = depths[right] = depths[node_id] + 1
            is_categorical = node_id in category_sets
            node = {
                "nodeid": node_id,
                "depth": depths[node_id],
                "split": feature_names[tree["split_indices"][node_id]],
                "split_condition": category_sets.get(node_id, node["leaf"]),
                "yes": right if is_categorical else left,
                "no": left if is_categorical else right,
                "missing": left if tree["default_left"][node_id] else right,
                "gain": tree["loss_changes"][node_id],
            }
        nodes.append(node | {"cover": tree["sum_hessian"][node_id]})
    return nodes


def format_json(nodes: list[dict[str, Any]], with_stats: bool) -> str:
    excluded_keys = () if with_stats else ("gain", "cover")
    records = [{key: node[key] for key in node if key not in excluded_keys} for node in nodes]
    for record in records:
        if "split" in record:
            record["children"] = [records[record["yes"]], records[record["no"]]]
    return json.dumps(records[0])


def format_text(nodes: list[dict[str, Any]], with_stats: bool) -> str:
    lines, stack = [], [(nodes[0], 0)]
    while stack:
        node, depth = stack.pop()
        if "split" in node:
            condition = node["split_condition"]
            is_set = isinstance(condition, list)
            test = f":{{{','.join(map(str, condition))}}}" if is_set else f"<{condition}"
            children = ",".join(f"{key}={node[key]}" for key in ("yes", "no", "missing"))
            text = f"[{node['split']}{test}] {children}"
            stack += [(nodes[node[key]], depth + 1) for key in ("no", "yes")]
        else:
            text = f"leaf={node['leaf']}"
        stats = (f",{key}={node[key]}" for key in ("gain", "cover") if with_stats and key in node)
        lines.append("\t" * depth + f"{node['nodeid']}:{text}{''.join(stats)}\n")
    return "".join(lines)


def iterate_frame_rows(tree_index: int, nodes: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for node in nodes:
        condition = node.get("split_condition")
        is_set = isinstance(condition, list)
        yield {
            "Tree": tree_index,
            "Node": node["nodeid"],
            "ID": f"{tree_index}-{node['nodeid']}",
            "Feature": node.get("split", "Leaf"),
            "Split": None if is_set else condition,
            **{
                key.title(): f"{tree_index}-{node[key]}" if key in node else None
                for key in ("yes", "no", "missing")
            },
            "Gain": node.get("gain", node.get("leaf")),
            "Cover": node["cover"],
            "Category": condition if is_set else None,
        }
