import numpy as np
import pandas as pd
import pytest

ROW_COUNT = 400


@pytest.fixture(scope="session")
def table():
    """Features with so few values that every library has the same bins, and a noisy signal."""
    rng = np.random.default_rng(0)
    X = rng.integers(12, size=(ROW_COUNT, 4)).astype(np.float64)
    return X, (X[:, 0] - X[:, 1] * X[:, 2] / 10) / 3 + rng.normal(size=ROW_COUNT)


@pytest.fixture(scope="session")
def labels(table):
    signal = table[1]
    return {
        "real": signal,
        "positive": np.exp(signal / 2),
        "count": np.floor(np.exp(signal / 2)),
        "probability": 1 / (1 + np.exp(-signal)),
        "binary": (signal > 1.5).astype(int),
        "sign": np.sign(signal - 1.5),
        "class": np.digitize(signal, [-0.5, 1, 2]),
    }


@pytest.fixture(scope="session")
def weights():
    return np.random.default_rng(1).uniform(1, 6, ROW_COUNT)


@pytest.fixture(scope="session")
def frame(table):
    """Low- and high-cardinality categoricals with missing values, and labels that use them."""
    X, signal = table
    rng = np.random.default_rng(2)
    colors, cities = rng.integers(-1, 4, ROW_COUNT), rng.integers(-1, 50, ROW_COUNT)
    features = pd.DataFrame(
        {
            "size": np.where(X[:, 3] == 0, np.nan, X[:, 0]),
            "color": pd.Categorical.from_codes(colors, ["red", "blue", "green", "tan", "unused"]),
            "count": X[:, 1].astype(int),
            "city": pd.Categorical.from_codes(cities, 100 + np.arange(54)),
        }
    )
    return features, (signal + 2 * (colors % 2) + 3 * (cities % 2) > 3).astype(int)
