"""Small models of each structure, and rows on their split boundaries."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import bagging
import gbdt
from gbdt import from_sklearn


def make_categorical_frame(row_count=600):
    """Returns a frame (NaN, infinities, string and numeric categories) and a target."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "âge": np.where(rng.random(row_count) < 0.2, np.nan, rng.normal(size=row_count)),
            "label": rng.choice([-np.inf, 0.1, 0.2, np.inf], row_count),
            "市": rng.choice(np.array(["", "Oslo", 'a "b"', "東京", None], object), row_count),
            "street": np.char.add("s", rng.integers(0, 40, row_count).astype(str)),
            "code": pd.Categorical(rng.choice([-5, 0, 2.5, 100, np.inf], row_count)),
        }
    )
    signal = X["âge"].fillna(2) + np.sign(X.label) + X["市"].isin(["東京", ""]) * 2
    signal += X.street.str[1:].astype(int) % 2 * 2 + X.code.isin([0, np.inf]) * 2 - X["市"].isna()
    return X, signal.to_numpy() - 3


def make_chain_model(thresholds):
    """Returns a one-tree model that predicts the index of the first threshold >= x."""
    split_count = len(thresholds)
    tree = {
        "slot": np.zeros(split_count),
        "threshold": thresholds,
        "missing_left": np.zeros(split_count),
        "left": ~np.arange(split_count),
        "right": np.append(np.arange(1, split_count), ~split_count),
        "set": np.full(split_count, -1),
        "gain": np.ones(split_count),
        "cover": np.ones(split_count + 1),
        "value": np.arange(split_count + 1),
    }
    nodes = [{"kind": "ensemble", "start": [0], "trees": [tree]}, {"kind": "link", "inputs": [1]}]
    return gbdt.Model._from_graph({"schema": {"fields": [{}]}, "nodes": nodes})


@cache
def make_example_model(kind):
    """Returns a small model of the given `kind`, and a valid input frame."""
    X, y = make_categorical_frame()
    parameters = {"n_estimators": 3, "max_leaf_nodes": 12, "min_samples_leaf": 5, "n_jobs": 1}
    class_labels = np.array(["a", "b", "ç", "d", "e", "f"])[np.digitize(y, [-2, -1, 0, 1, 2])]
    if kind == "sparse leaves":
        X = X[["âge", "label"]].clip(-9, 9)
        return from_sklearn(
            RandomForestClassifier(3, max_depth=5, random_state=0).fit(X, class_labels)
        ), X
    if kind == "extremes":
        thresholds = np.array([-np.inf, -1e300, -5e-324, 0, 0.1, 1 + 2**-52, 1e300, np.inf])
        return make_chain_model(thresholds), pd.DataFrame({"x": [0.0]})
    estimator, labels = {
        "regression": (gbdt.GBDTRegressor(**parameters), y),
        "constant": (gbdt.GBDTRegressor(**parameters), np.full(len(y), 7.0)),
        "poisson": (gbdt.GBDTRegressor(loss="poisson", **parameters), np.exp(y / 3).round()),
        "gaussian": (gbdt.GBDTRegressor(loss="gaussian", **parameters), y),
        "quantiles": (
            gbdt.GBDTRegressor(loss="quantile", quantile=[0.49, 0.5, 0.51], **parameters),
            y,
        ),
        "binary": (gbdt.GBDTClassifier(**parameters), y > 0),
        "multiclass": (gbdt.GBDTClassifier(**parameters), class_labels),
        "vector leaves": (gbdt.GBDTClassifier(vector_leaves=True, **parameters), class_labels),
        "median": (gbdt.AdaBoostRegressor(n_estimators=5), y),
        "forest": (bagging.RandomForestClassifier(3, max_depth=4, random_state=0), class_labels),
        "derived": (
            gbdt.GBDTRegressor(learning_rate=0.7, max_leaf_nodes=4, cv=2),
            y * (1 + (X.code == 0)) * (X.street > "s2"),
        ),
        "multilabel": (gbdt.GBDTClassifier(**parameters), np.column_stack([y > 0, y < 1]) * 1),
    }[kind]
    return estimator.fit(X, labels).model_, X


MODEL_KINDS = ["regression", "constant", "poisson", "gaussian", "quantiles", "binary", "multiclass"]
MODEL_KINDS += ["vector leaves", "multilabel", "sparse leaves", "extremes"]
MODEL_KINDS += ["median", "forest", "derived"]


def make_boundary_rows(model, X, copy_count, extremes=(np.nan, -np.inf, np.inf)):
    """Returns rows of `X` with one value at or adjacent to a threshold, missing, or unseen."""
    rng, parts = np.random.default_rng(1), []
    splits = [(tree["slot"], tree["threshold"]) for tree in model.trees()]
    for column, name in enumerate(X):
        if column in model.categories:
            categories = model.categories[column]
            values = np.array(
                [*categories, None, "new" if isinstance(categories[0], str) else 777], object
            )
        else:
            thresholds = np.unique(
                np.concatenate([[], *(threshold[slot == column] for slot, threshold in splits)])
            )
            with np.errstate(over="ignore"):
                values = np.concatenate(
                    [
                        thresholds,
                        *(np.nextafter(thresholds, direction) for direction in (-np.inf, np.inf)),
                    ]
                )
            if np.inf not in extremes:
                values = values[np.abs(values) < 1e38]
            values = np.append(values, extremes)
        part = X.iloc[rng.integers(0, len(X), len(values) * copy_count)].reset_index(drop=True)
        part[name] = pd.Series(np.tile(values, copy_count), dtype=values.dtype)
        parts.append(part)
    return pd.concat(parts, ignore_index=True)
