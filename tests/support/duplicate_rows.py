"""Tables with known groups of duplicate rows or repeated entities."""

import numpy as np
import pandas as pd
from scipy.special import expit

from gbdt._data.arrays import Array

DUPLICATE_KINDS = [
    "copies",
    "many_copies",
    "some_copies",
    "copies_with_id",
    "jitter",
    "jitter_with_id",
    "changed_value",
    "oversampled",
    "entities",
    "mixed_entities",
    "entity_effect",
]


def make_independent_rows(
    rng: np.random.Generator, row_count: int, intercept: float = 0
) -> tuple[Array, Array]:
    X = rng.normal(size=(row_count, 8))
    return X, rng.random(row_count) < expit(intercept + X[:, 0] - 0.7 * X[:, 1])


def make_repeated_rows(kind: str, unit_count: int = 300) -> tuple[pd.DataFrame, Array, Array]:
    """Returns shuffled X and y, and the index of the source row that each row repeats."""
    rng = np.random.default_rng(0)
    X, y = make_independent_rows(rng, unit_count, -2.5 if kind == "oversampled" else 0)
    repeat_counts = {
        "many_copies": 70,
        "some_copies": 1 + (np.arange(unit_count) % 5 == 0),
        "oversampled": 1 + 9 * y,
    }.get(kind, 6 if "entit" in kind else 3)
    group_ids = rng.permutation(np.repeat(np.arange(unit_count), repeat_counts))
    row_count = len(group_ids)
    X, y = X[group_ids], y[group_ids]
    if "jitter" in kind:
        X += 0.03 * rng.normal(size=X.shape)
    if kind == "changed_value":
        X[np.arange(row_count), rng.integers(8, size=row_count)] = rng.normal(size=row_count)
    if "entit" in kind:
        X[:, 5:] = rng.normal(size=(row_count, 3))
    if kind == "entity_effect":
        effects = rng.normal(size=unit_count)[group_ids]
        y = X[:, 0] + 0.7 * X[:, 5] + effects + 0.5 * rng.normal(size=row_count)
    frame = pd.DataFrame(X).add_prefix("x")
    if kind == "mixed_entities":
        frame["x0"] = (50 + 15 * frame["x0"]).round()
        frame["x1"] = np.where(frame["x1"] > 0, "female", "male")
        frame["x2"] = frame["x2"].where(frame["x2"] < 1)
        frame["x7"] = frame["x7"] > 0
    if kind.endswith("with_id"):
        frame["id"] = np.arange(row_count)
        frame["time"] = 1.7e9 + 1e6 * rng.random(row_count)
    return frame, y, group_ids


def make_copied_rows(
    column_count: int, copy_counts: Array, noise_scale: float = 0
) -> tuple[Array, Array, Array]:
    """Returns shuffled X, y and source row indices, with `copy_counts[i]` copies of row i."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(len(copy_counts), column_count))
    y = rng.random(len(X)) < expit(X[:, 0])
    group_ids = rng.permutation(np.repeat(np.arange(len(X)), copy_counts))
    noise = noise_scale * rng.normal(size=(len(group_ids), column_count))
    return X[group_ids] + noise, y[group_ids], group_ids


def count_pairs(ids: Array) -> int:
    """Returns the number of row pairs with equal `ids`."""
    counts = np.unique(ids, return_counts=True)[1]
    return int((counts * (counts - 1) // 2).sum())
