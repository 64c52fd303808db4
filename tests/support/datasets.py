"""Seeded tables for the tests."""

import numpy as np
import pandas as pd

from gbdt import GBDTClassifier, GBDTRegressor

TASKS = ("regression", "poisson", "binary", "multiclass")


def make_mixed_table(row_count, seed=0):
    """Returns X (continuous, discrete, one-hot, partly NaN and constant columns) and a signal."""
    rng = np.random.default_rng(seed)
    continuous = rng.normal(size=(row_count, 4))
    low_cardinality = rng.integers(0, [3, 5, 12], size=(row_count, 3))
    one_hot = np.eye(6)[rng.integers(0, 6, row_count)]
    X = np.column_stack([continuous, low_cardinality, one_hot, np.ones(row_count)])
    signal = X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * (X[:, 4] - 1) + X[:, 6] / 8 + X[:, 8]
    X[rng.random(row_count) < 0.2, 1] = np.nan
    X[rng.random(row_count) < 0.1, 5] = np.nan
    return X, signal


def make_problem(task, row_count, seed=0, **parameters):
    """Returns an unfitted estimator, X and y for `task`."""
    X, signal = make_mixed_table(row_count, seed)
    rng = np.random.default_rng(seed + 1000)
    noisy_signal = signal + rng.normal(scale=0.5, size=row_count)
    if task == "regression":
        return GBDTRegressor(**parameters), X, noisy_signal
    if task == "poisson":
        return GBDTRegressor(loss="poisson", **parameters), X, rng.poisson(np.exp(signal / 3))
    return (
        GBDTClassifier(**parameters),
        X,
        np.digitize(noisy_signal, [1] if task == "binary" else [0, 1, 2]),
    )


def make_mixed_frame(row_count, seed=0):
    """Returns a frame (floats, NaN, low- and high-cardinality strings, a date) and a target."""
    rng = np.random.default_rng(seed)
    x, z, low_cardinality, high_cardinality = (
        *rng.normal(size=(2, row_count)),
        rng.integers(0, 4, row_count),
        rng.integers(0, 50, row_count),
    )
    days = rng.integers(0, 400, row_count)
    frame = pd.DataFrame(
        {
            "x": x,
            "z": np.where(rng.random(row_count) < 0.1, np.nan, z),
            "few": np.array(["a", "b", "c", None])[low_cardinality],
            "many": np.char.add("m", high_cardinality.astype(str)),
            "day": np.datetime64("2024-01-01") + days,
        }
    )
    signal = (
        np.sin(2 * x)
        + x * z
        + (low_cardinality == 1)
        + np.sin(high_cardinality * low_cardinality)
        + days / 400
    )
    return frame, signal + rng.normal(scale=0.3, size=row_count)


def make_low_cardinality_table(row_count):
    """Returns X, y and weights. X has few enough distinct values for lossless binning."""
    rng = np.random.default_rng(1)
    X = rng.integers(0, [200, 2, 12, 50, 4], size=(row_count, 5)).astype(float)
    signal = (
        np.sin(X[:, 0] / 30) + X[:, 1] * X[:, 2] / 9 + X[:, 3] / 40 + rng.normal(size=row_count) / 3
    )
    return X, signal, rng.uniform(0.5, 2, row_count).astype(np.float32).astype(float)


def make_integer_table(row_count, column_count):
    """Each column has 8 values, so every library evaluates the same splits. `y` has mean 0."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 8, (row_count, column_count)).astype(float)
    y = np.sin(X) @ rng.uniform(0.5, 2, column_count) + X[:, 0] * X[:, 1] / 10
    y += rng.normal(size=row_count)
    return X, y - y.mean()
