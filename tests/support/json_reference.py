"""A reference predictor that reads the JSON dump."""

import json

import numpy as np
import pandas as pd
from scipy.special import expit, softmax


def parse_strict_json(text):
    def reject_constant(constant):
        raise AssertionError(f"{constant} is not JSON")

    def decode_float(entry):
        return float(entry["float"]) if list(entry) == ["float"] else entry

    return json.loads(text, parse_constant=reject_constant, object_hook=decode_float)


def find_leaf(tree, slots):
    nodes_by_id = {node["id"]: node for node in tree["splits"] + tree["leaves"]}
    node = (tree["splits"] or tree["leaves"])[0]
    while "slot" in node:
        value, categories = slots[node["slot"]]
        if pd.isna(value):
            side = node["missing"]
        elif categories is not None and value not in categories:
            side = node["unseen"]
        else:
            goes_left = value <= node["at_most"] if categories is None else value in node["one_of"]
            side = "left" if goes_left else "right"
        node = nodes_by_id[node[side]]
    return node


def compute_date_part(node, seconds):
    offset = node["utc_offsets"][np.searchsorted(node["transitions"], seconds, "right")]
    time = pd.Timestamp(seconds + offset, unit="s")
    if node["part"] == "hour":
        return (time - time.normalize()).total_seconds() / 3600
    return getattr(time, node["part"].replace("day_of_month", "day"))


def predict_from_dump(dump, row):
    slots = [(x, column.get("levels")) for x, column in zip(row, dump["columns"], strict=True)]

    def get_number(slot):
        value, categories = slots[slot]
        if categories is None:
            return value
        return dict(zip(categories, dump["columns"][slot]["ranks"], strict=True)).get(value, np.nan)

    for node in dump["nodes"]:
        if node["kind"] == "lookup":
            value = slots[node["slot"]][0]
            table = {entry["level"]: entry["values"] for entry in node["levels"]}
            outputs = node["missing"] if pd.isna(value) else table.get(value, node["unseen"])
        elif node["kind"] == "joint":
            combination = [None if pd.isna(slots[s][0]) else slots[s][0] for s in node["inputs"]]
            outputs = [
                next((entry["level"] for entry in node["levels"] if entry["of"] == combination), -1)
            ]
        elif node["kind"] == "cross":
            left, right = map(get_number, node["inputs"])
            operation = {"sum": np.add, "product": np.multiply, "ratio": np.divide}[
                node["operation"]
            ]
            with np.errstate(all="ignore"):
                outputs = [operation(left, right * node["factor"] + 0.0)]
        elif node["kind"] == "linear":
            clipped = np.clip([*map(get_number, node["inputs"])], node["lows"], node["highs"])
            missing_terms = node["missing_terms"] or 0
            terms = np.where(np.isnan(clipped), missing_terms, clipped - node["centres"])
            outputs = np.cumsum(terms * node["weights"], 1)[:, -1] + (node["biases"] or 0)
        elif node["kind"] == "date_part":
            outputs = [compute_date_part(node, slots[node["slot"]][0])]
        elif node["kind"] == "median":
            predictions = [slots[slot][0] for slot in node["inputs"]]
            outputs = np.quantile(
                predictions, [0.5], weights=node["weights"], method="inverted_cdf"
            )
        elif node["kind"] == "ensemble":
            outputs = np.array(node["start"])
            for tree in node["trees"]:
                leaf = find_leaf(tree, slots)
                output_indices = np.array(leaf.get("outputs", range(len(leaf["values"]))))
                outputs[tree["first_output"] + output_indices] += leaf["values"]
            outputs /= node["divisor"]
        else:
            outputs = {
                "identity": lambda raw: raw,
                "exp": np.exp,
                "two_classes": lambda raw: expit([-raw[0], raw[0]]),
                "softmax": softmax,
                "sigmoid": expit,
                "sorted": sorted,
                "mean_and_deviation": lambda raw: [raw[0], np.exp(raw[1])],
            }[node["function"]]([slots[slot][0] for slot in node["inputs"]])
        assert node["outputs"] == list(range(len(slots), len(slots) + len(outputs)))
        slots += [(output, None) for output in outputs]
    return outputs
