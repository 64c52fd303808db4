"""Logging to MLflow, and scoring in Spark."""

import os
import runpy
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from sklearn.pipeline import make_pipeline

import gbdt
from tests.support.estimators import FAMILIES, FRAME, SIGNAL, fit_clone, make_estimator

SPARK_RECIPE = Path(__file__).parents[2] / "examples" / "spark_scoring.py"
TABLE = pa.table(FRAME.assign(id=range(len(FRAME))))


@pytest.fixture
def mlflow(monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    return pytest.importorskip("mlflow")


def compute_squared_error(y, raw_scores):
    return raw_scores - y, np.ones(len(y))


@pytest.mark.parametrize("suffix", ["Regressor", "Classifier"])
@pytest.mark.parametrize("family", [family for family in FAMILIES if family != "default"])
def test_mlflow_saves_and_loads_each_estimator(mlflow, family, suffix, tmp_path):
    fitted = fit_clone(make_estimator(family, suffix), FRAME[:80], SIGNAL[:80])
    # Inferring the requirements would start a Python process for each model.
    gbdt.mlflow.save_model(fitted, tmp_path, pip_requirements=[])
    loaded = mlflow.pyfunc.load_model(str(tmp_path))
    assert loaded.metadata.flavors["sklearn"]["serialization_format"] == "skops"
    assert np.array_equal(loaded.predict(FRAME), fitted.predict(FRAME))


def test_mlflow_logs_a_pipeline_and_trusts_no_foreign_type(mlflow, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tmp_path.as_uri() + "/runs")
    fitted = make_pipeline(gbdt.GBDTRegressor(3, loss=compute_squared_error)).fit(FRAME, SIGNAL)
    with mlflow.start_run():
        with pytest.raises(mlflow.MlflowException, match="compute_squared_error"):
            gbdt.mlflow.log_model(fitted, "model", pip_requirements=[])
        trusted_types = [f"{__name__}.compute_squared_error"]
        info = gbdt.mlflow.log_model(
            fitted, "model", pip_requirements=[], skops_trusted_types=trusted_types
        )
    loaded = mlflow.sklearn.load_model(info.model_uri)
    assert np.array_equal(loaded.predict(FRAME), fitted.predict(FRAME))


@pytest.mark.parametrize("is_classifier", [False, True])
def test_spark_recipe_scores_arrow_batches(is_classifier):
    estimator = gbdt.GBDTClassifier(3) if is_classifier else gbdt.GBDTRegressor(3)
    model = fit_clone(estimator, FRAME, SIGNAL).model_
    batches = TABLE.to_batches(128)
    batches.append(batches[0].slice(0, 0))
    score_batches = runpy.run_path(str(SPARK_RECIPE))["score_batches"]
    scored = pa.Table.from_batches(score_batches(model, batches))
    assert scored.drop_columns("prediction").equals(TABLE)
    expected = model.predict_proba(FRAME) if is_classifier else model.predict(FRAME)[:, None]
    assert np.array_equal(scored["prediction"].to_pylist(), expected)


def test_spark_recipe_scores_a_data_frame(monkeypatch):
    """Requires the `spark` extra and Java."""
    sql = pytest.importorskip("pyspark.sql")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("PYTHONPATH", str(SPARK_RECIPE.parents[1]), prepend=os.pathsep)
    model = gbdt.GBDTClassifier(3).fit(FRAME, SIGNAL > 0).model_
    score_data_frame = runpy.run_path(str(SPARK_RECIPE))["score_data_frame"]
    builder = sql.SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    with builder.getOrCreate() as spark:
        scored = score_data_frame(model, spark.createDataFrame(TABLE)).toArrow().sort_by("id")
    assert np.array_equal(scored["prediction"].to_pylist(), model.predict_proba(FRAME))
