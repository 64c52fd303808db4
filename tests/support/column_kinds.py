"""A frame with every kind of column, and a model with every kind of node."""

from typing import Any

import numpy as np
import pandas as pd

import gbdt

DATE_PARTS = ("hour", "day_of_week", "day_of_month", "month", "day_of_year")
GRADES = pd.CategoricalDtype(["poor", "fair", "good", "excellent"], ordered=True)
# Europe/Berlin in 2024, in the fields of a date_part node.
BERLIN_OFFSETS = {"transitions": [1711846800, 1729990800], "utc_offsets": [3600, 7200, 3600]}


def make_all_kinds_frame(row_count: int = 400) -> tuple[pd.DataFrame, np.ndarray]:
    """Returns the frame, and a target that depends on most of its columns."""
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, row_count))
    is_positive = rng.random(row_count) < 0.5
    words = [f"word{index}" for index in range(60)]
    seconds = 1704067200 + rng.integers(366 * 86400, size=row_count)
    times = pd.to_datetime(seconds, unit="s", utc=True).tz_convert("Europe/Berlin")
    amounts = rng.uniform(0, 100, row_count).round(2)
    X = pd.DataFrame(
        {
            "a": a,
            "b": b,
            "city": rng.choice(np.array(["Lima", "Oslo", "東京", None]), row_count),
            "shop": [f"shop{index}" for index in rng.integers(40, size=row_count)],
            "time": times,
            "review": [
                " ".join([*rng.choice(words, 9), ("bad", "good")[int(p)]]) for p in is_positive
            ],
            "grade": pd.Categorical.from_codes(rng.integers(-1, 4, row_count), dtype=GRADES),
            "amount": amounts.astype(str),
            "date_string": times.strftime("%Y-%m-%d"),
            "duration": pd.to_timedelta(rng.integers(1000, size=row_count), unit="m"),
            "month": times.tz_localize(None).to_period("M"),
            "band": pd.cut(b, [-9, -0.5, 0.5, 9]).astype("interval[float64, right]"),
            "ratio": rng.random(row_count, np.float32),
        }
    )
    y = a + a * b + (X["city"] == "Oslo") + 3 * (times.day_of_week >= 5) + 3 * is_positive
    y += X["grade"].cat.codes + amounts / 30 + times.month / 4
    return X, y.to_numpy() + rng.normal(scale=0.1, size=row_count)


def make_stump(slot: int, threshold: float, value: float) -> dict[str, Any]:
    split = {"slot": [slot], "threshold": [threshold], "left": [-1], "right": [-2], "set": [-1]}
    return split | {"gain": [1], "cover": [1, 1], "value": [-value, value]}


def make_all_nodes_model(X: pd.DataFrame, reads_text: bool = True) -> gbdt.Model:
    """Returns a model of `make_all_kinds_frame`'s columns: the default graph plus a median node."""
    schema = gbdt.GBDTRegressor(1).fit(X, np.zeros(len(X))).model_._to_graph()["schema"]
    column_index = X.columns.get_loc
    city, shop, review = map(column_index, ("city", "shop", "review"))
    schema["fields"][review] = {"name": "review", "text": True}
    radices = [len(schema["fields"][column]["levels"]) + 2 for column in (city, shop)]
    rng = np.random.default_rng(0)
    nodes: list[dict[str, Any]] = []
    slot_count = X.shape[1]

    def add_node(kind: str, output_count: int = 1, **fields: Any) -> list[int]:
        nonlocal slot_count
        nodes.append({"kind": kind} | fields)
        slot_count += output_count
        return list(range(slot_count - output_count, slot_count))

    def add_linear(inputs: list[int], limit: float, **fields: Any) -> list[int]:
        ones = np.ones(len(inputs))
        bounds = {"lows": -limit * ones, "highs": limit * ones, "centres": ones / 4}
        return add_node(
            "linear", inputs=inputs, weights=rng.normal(size=len(ones)), **bounds, **fields
        )

    [joint] = add_node("joint", columns=[city, shop], radices=radices, keys=np.arange(40, 140))
    [lookup] = add_node("lookup", column=joint, width=1, values=rng.normal(size=102))
    centers = {"left_center": 0.1, "right_center": -0.2, "left_fraction": 0.7}
    [cross] = add_node("cross", operation="product", left=0, right=1, **centers)
    thresholds = {lookup: 0.0, cross: 0.0, column_index("grade"): 1.5}
    for part, threshold in zip(DATE_PARTS, (11.5, 4, 15, 6, 100), strict=True):
        [slot] = add_node("date_part", column=column_index("time"), part=part, **BERLIN_OFFSETS)
        thresholds[slot] = threshold
    if reads_text:
        terms = {"vocabulary": [1, 2, 3], "idf": [1, 2, 3], "weights": [0.5, -1, 2]}
        score, token_count = add_node("text_score", 2, column=review, score_count=1, **terms)
        thresholds |= {score: 0.0, token_count: 5}
    trees = [make_stump(*split, rng.normal()) for split in thresholds.items()]
    terms = add_node("ensemble", start=[0.5], trees=trees)
    terms += add_linear([0, 1, lookup], 1.5, gains=[3, 2, 1])
    terms += add_linear([1], 0.5, gains=[1])
    terms += add_node("median", inputs=list(terms), weights=[1, 1, 1])
    add_node("link", inputs=add_linear(terms, np.inf, biases=[0.25]))
    return gbdt.Model._from_graph({"schema": schema, "nodes": nodes})
