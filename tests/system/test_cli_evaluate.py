"""`gbdt evaluate` and `gbdt inspect`."""

import json
import os

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingRegressor

import gbdt
from tests.support.cli import (
    HOUSES,
    MODEL,
    PREDICT,
    PRICE,
    ROW_COUNT,
)

TWO_TARGETS = np.column_stack([PRICE, HOUSES.garden])
EVALUATION_CASES = [
    *((gbdt.GBDTRegressor(loss=loss), PRICE) for loss in ("absolute_error", "huber", "gaussian")),
    *((gbdt.GBDTRegressor(loss=loss), PRICE) for loss in ("poisson", "gamma", "tweedie")),
    (gbdt.GBDTRegressor(metric=["mse", "rmse", "mae"]), TWO_TARGETS),
    (gbdt.GBDTRegressor(loss="quantile", quantile=[0.2, 0.9]), PRICE),
    (gbdt.GBDTRegressor(loss="cross_entropy"), PRICE / 99),
    (gbdt.GBDTRegressor(loss="cox", metric="concordance"), TWO_TARGETS),
    (gbdt.GBDTClassifier(metric=["log_loss", "accuracy", "auc", "average_precision"]), PRICE > 15),
    (gbdt.GBDTClassifier(), (PRICE // 8).astype(str)),
    (gbdt.GBDTClassifier(), np.column_stack([PRICE > 15, HOUSES.garden])),
    (gbdt.GBDTClassifier(loss="cross_entropy"), PRICE / 99),
]


@pytest.mark.parametrize(("estimator", "y"), EVALUATION_CASES, ids=lambda e: getattr(e, "loss", ""))
def test_evaluate_matches_validation_history(run_cli, estimator, y):
    weights, targets = np.arange(ROW_COUNT) % 4, pd.DataFrame(np.asarray(y)).add_prefix("y")
    estimator.set_params(n_estimators=3, early_stopping=False)
    estimator.fit(HOUSES, y, X_val=HOUSES, y_val=y, sample_weight_val=weights).save("model.gbdt")
    HOUSES.assign(w=weights, **targets).to_parquet("data.csv")
    captured = run_cli(
        "evaluate", *PREDICT[1:], "--target", ",".join(targets), "--weight=w", "--json"
    )
    expected_scores = {
        name: values[-1] for name, values in estimator.history_["validation"].items()
    }
    assert expected_scores
    assert {name: json.loads(captured.out)[name] for name in expected_scores} == pytest.approx(
        expected_scores, 1e-5
    )


@pytest.mark.parametrize("loss", ["poisson", "gamma", "absolute_error", "quantile"])
def test_evaluate_agrees_with_scikit_learn_on_an_imported_model(run_cli, loss):
    X = HOUSES.select_dtypes("number")
    source = HistGradientBoostingRegressor(loss=loss, quantile=0.3, max_iter=3).fit(X, PRICE)
    gbdt.from_sklearn(source).save("model.gbdt")
    X.assign(y=PRICE).to_parquet("data.csv")
    scores = json.loads(run_cli("evaluate", *PREDICT[1:], "--target", "y", "--json").out)
    scorers = {"mse": "mean_squared_error", "mae": "mean_absolute_error", "r2": "r2_score"}
    if loss in ("poisson", "gamma"):
        scorers[f"{loss}_deviance"] = f"mean_{loss}_deviance"
    for name, scorer in scorers.items():
        assert scores[name] == pytest.approx(getattr(metrics, scorer)(PRICE, source.predict(X)))


def test_inspect_describes_the_model(run_cli):
    output = run_cli("inspect", "model.gbdt").out
    assert f"{os.path.getsize('model.gbdt'):,} bytes" in output
    assert "3 categories: '01234', '1234', '90210'" in output
    column_table = output.partition("type\n")[2]
    assert column_table.startswith(HOUSES.columns[MODEL.importances().argmax()])
    assert json.loads(run_cli("inspect", "model.gbdt", "--json").out) == json.loads(MODEL.to_json())
