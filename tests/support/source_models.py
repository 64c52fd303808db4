"""Training data and small models of other libraries, for the tests of the importers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

from tests.support.example_models import make_boundary_rows

lightgbm = pytest.importorskip("lightgbm")
xgboost = pytest.importorskip("xgboost")

ROW_COUNT = 400
rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "smooth": rng.normal(size=ROW_COUNT),
        "nullable": np.where(rng.random(ROW_COUNT) < 0.2, np.nan, rng.normal(size=ROW_COUNT)),
        "sign": rng.integers(-1, 2, ROW_COUNT).astype(float),
    }
)
Y = (X.smooth + X.nullable.fillna(2) + 2 * X.sign**2).to_numpy()
TARGETS = {
    "real": Y,
    "positive": np.exp(Y / 3),
    "probability": 1 / (1 + np.exp(1 - Y)),
    "two_targets": np.column_stack([Y, -X.smooth]),
    "binary": (Y > 2) * 1,
    "multilabel": np.column_stack([Y > 2, X.smooth > 0]) * 1,
    "grade": np.digitize(Y, [1, 2.5]),
    "boolean": Y > 2,
    "text": np.array(["é", "b", "a", "z", "y", "x"])[np.digitize(Y, [-1, 0.5, 1.5, 2.5, 4])],
    "constant": np.full(ROW_COUNT, 3.0),
}
X_CATEGORICAL = X.assign(
    town=pd.Categorical(rng.choice([*"qwertyui", None], ROW_COUNT), categories=[*"ytrewqui"]),
    code=pd.Categorical(rng.choice([300, -7, 2**40, 0, 1], ROW_COUNT)),
)[["smooth", "town", "nullable", "code", "sign"]]
Y_CATEGORICAL = (
    Y + X_CATEGORICAL.town.isin([*"qty", None]) * 4 + X_CATEGORICAL.code.isin([-7, 1]) * 3
)


def make_lightgbm(kind="Regressor", **parameters):
    defaults = {"n_estimators": 4, "num_leaves": 8, "min_child_samples": 5, "min_data_per_group": 5}
    return getattr(lightgbm, f"LGBM{kind}")(**defaults | parameters, n_jobs=1, verbose=-1)


def make_xgboost(kind="Regressor", **parameters):
    defaults = {"n_estimators": 4, "max_depth": 3, "enable_categorical": True}
    return getattr(xgboost, f"XGB{kind}")(**defaults | parameters, n_jobs=1)


def make_probe_rows(model, table, extremes=(np.nan, 0.0)):
    """Return rows on both sides of every threshold, with the dtypes of `table`.

    If two adjacent floats both match, the imported threshold is exact.
    """
    rows = make_boundary_rows(model, table, 12, extremes)
    return rows.astype(dict.fromkeys(table.select_dtypes("category"), "category"))


def assert_matches(model, source, rows, tolerance=1e-12):
    if is_classifier(source):
        expected = source.predict_proba(rows)
        np.testing.assert_allclose(model.predict_proba(rows), expected, tolerance, tolerance)
        assert model.predict(rows).tolist() == source.predict(rows).tolist()
        assert model.classes.dtype.kind == source.classes_.dtype.kind
    else:
        np.testing.assert_allclose(model.predict(rows), source.predict(rows), tolerance, tolerance)


def drop_unseen_categories(rows, table):
    """XGBoost raises an error for a category not seen in training."""
    dtypes = table.select_dtypes("category").dtypes.to_dict()
    for name, dtype in dtypes.items():
        rows = rows[rows[name].isna() | rows[name].isin(dtype.categories)]
    return rows.astype(dict.fromkeys(dtypes, object)).astype(dtypes)
