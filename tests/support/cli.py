"""A table, a model and file helpers for the tests of the gbdt command."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

import gbdt

ROW_COUNT = 120
RNG = np.random.default_rng(0)
HOUSES = pd.DataFrame(
    {
        "floor area": RNG.uniform(20, 3000, ROW_COUNT).round(2),
        "rooms": pd.array([None, *RNG.integers(1, 6, ROW_COUNT - 1)], "Int64"),
        "postcode": RNG.choice(["01234", "1234", "90210"], ROW_COUNT),
        "city": RNG.choice(np.array(["Oslo", "São Paulo", 'a "b", c', None]), ROW_COUNT),
        "built": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 999, ROW_COUNT), "D"),
        "garden": RNG.random(ROW_COUNT) < 0.5,
    }
)
PRICE = (
    HOUSES["floor area"] / 300
    + HOUSES.rooms.fillna(9).astype(float)
    + (HOUSES.postcode == "01234") * 5
    + HOUSES.city.isna() * 4
    + (HOUSES.built > "2021-06") * 6
    + HOUSES.garden * 3
).round(2)
TABLE = HOUSES.assign(price=PRICE)
MODEL = gbdt.GBDTRegressor(20).fit(HOUSES, PRICE).model_
TRAIN = ("train", "data.csv", "-o", "new.gbdt", "--n-estimators", "20")
PREDICT = ("predict", "model.gbdt", "data.csv")


def parse_output(captured, **options):
    return pd.read_csv(io.StringIO(captured.out), engine="pyarrow", **options)


def write_file(text, name="data.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


def format_csv(table=TABLE, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def assert_close(parsed, expected):
    np.testing.assert_allclose(parsed, expected, rtol=1e-12)  # pandas may misread the last digit


def assert_saved_model_matches(estimator, X):
    np.testing.assert_array_equal(gbdt.load("new.gbdt").predict(X), estimator.predict(X))
