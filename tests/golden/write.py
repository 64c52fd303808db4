"""Writes the golden files of a release: `python -m tests.golden.write tests/golden/NAME`.

The directory gets `rows.parquet`, a pickle of each estimator, a model file of each that has one,
and their predictions in `expected.npz`. test_golden.py tests every such directory. Once a
directory is released, its files must never be rewritten.
"""

import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

import bagging
import gbdt
import stacking
from gbdt._model.dispatch import get_native_model, get_predict_method
from tests.support.column_kinds import make_all_kinds_frame, make_all_nodes_model


def predict_rows(model: Any, rows: pd.DataFrame) -> np.ndarray:
    """Returns probabilities for a classifier, else predictions, from the model's input columns."""
    return get_predict_method(model)(rows[list(getattr(model, "feature_names_in_", rows.columns))])


def fit_models(X: pd.DataFrame, y: np.ndarray) -> dict[str, Any]:
    labels = np.array(["low", "mid", "high"])[np.digitize(y, np.quantile(y, [0.3, 0.7]))]
    numeric_X = X[["a", "b"]]
    base_estimators = [
        ("booster", gbdt.GBDTClassifier(3)),
        ("forest", bagging.RandomForestClassifier(2, max_depth=3)),
    ]
    return {
        "all_nodes": make_all_nodes_model(X),
        "booster_auto": gbdt.GBDTRegressor(cv=2, learning_rate=0.5).fit(X, y),
        "booster_multiclass": gbdt.GBDTClassifier(3).fit(X, labels),
        "booster_quantile": gbdt.GBDTRegressor(3, loss="quantile", quantile=[0.1, 0.9]).fit(X, y),
        "booster_warm_start": gbdt.GBDTRegressor(3, warm_start=True).fit(X, y),
        "adaboost": gbdt.AdaBoostRegressor(n_estimators=3).fit(X, y),
        "forest": bagging.RandomForestClassifier(2, max_depth=4, random_state=0).fit(X, labels),
        "bagging": bagging.BaggingRegressor(Ridge(), 2).fit(numeric_X, y),
        "meta_boosting": gbdt.BoostingRegressor(n_estimators=2).fit(X, y),
        "stack_native": stacking.StackingClassifier(base_estimators, cv=2).fit(X, labels),
    }


def write_golden_files(output_directory: Path) -> None:
    output_directory.mkdir()
    X, y = make_all_kinds_frame()
    X.to_parquet(output_directory / "rows.parquet")
    models = fit_models(X, y)
    for name, model in models.items():
        (output_directory / f"{name}.pickle").write_bytes(pickle.dumps(model))
        if (native_model := get_native_model(model)) is not None:
            native_model.save(output_directory / f"{name}.gbdt")
    predictions = {name: predict_rows(model, X) for name, model in models.items()}
    np.savez_compressed(output_directory / "expected.npz", **predictions)


if __name__ == "__main__":
    write_golden_files(Path(sys.argv[1]))
