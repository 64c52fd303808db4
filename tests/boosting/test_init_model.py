"""Training that continues from a Model or a model file."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import log_loss, mean_squared_error

import gbdt
from gbdt import GBDTClassifier, GBDTRegressor
from gbdt._cli import main
from tests.support import libgbdt
from tests.support.datasets import TASKS, make_mixed_frame, make_problem


@pytest.mark.parametrize("task", TASKS)
def test_continued_model_matches_a_single_fit(task, tmp_path):
    estimator, X, y = make_problem(task, 500, n_estimators=7, subsample=0.7)
    X = pd.DataFrame(X).assign(many=X[:, 0].round(1).astype(str))
    expected = clone(estimator).fit(X, y).model_.to_bytes()
    estimator.set_params(n_estimators=3).fit(X, y).save(tmp_path / "model.gbdt")
    for init_model in estimator.model_, tmp_path / "model.gbdt":
        continued = clone(estimator).set_params(n_estimators=4).fit(X, y, init_model=init_model)
        assert continued.n_iter_ == 7
        assert continued.model_.to_bytes() == expected


def assert_training_starts_from(model, X, y):
    """Checks the first and last recorded metrics against the two models' predictions."""
    estimator = GBDTRegressor(8, metric="mse", min_samples_leaf=5, learning_rate=0.3)
    history = estimator.fit(X, y, init_model=model).history_["training"]["mse"]
    assert history[0] == pytest.approx(mean_squared_error(y, model.predict(X)), rel=1e-9)
    assert history[-1] == pytest.approx(mean_squared_error(y, estimator.predict(X)), rel=1e-9)
    assert history[-1] < history[0]
    return estimator


def test_automatic_model_keeps_its_folds_derived_columns_and_linear_term():
    X, y = make_mixed_frame(900)
    y = y + 5 * X.x
    model = GBDTRegressor().fit(X[:500], y[:500]).model_
    assert {"linear", "lookup"} <= {node["kind"] for node in model._to_graph()["nodes"]}
    continued = assert_training_starts_from(model, X[500:], y[500:])
    assert_training_starts_from(continued.model_, gbdt.Dataset(X), y)


def test_automatic_model_keeps_its_shap_values_and_mean_fold_gains():
    rng = np.random.default_rng(0)
    common, residuals = rng.normal(size=(600, 1)), rng.normal(size=(600, 3))
    X, y = common + 0.15 * residuals, np.abs(residuals[:, 0] - residuals[:, 1]) + common[:, 0]
    parameters = {"learning_rate": 0.3, "n_iter_no_change": 5, "max_leaf_nodes": 8}
    model = GBDTRegressor(cv=2, **parameters).fit(X, y).model_
    assert {"cross", "linear"} <= {node["kind"] for node in model._to_graph()["nodes"]}
    init_rounds = GBDTRegressor(1).fit(X, y, init_model=model).model_[:-1]
    np.testing.assert_allclose(init_rounds.shap_values(X[:9]), model.shap_values(X[:9]), atol=1e-9)
    np.testing.assert_allclose(init_rounds.importances(), model.importances() / 2)


def test_imported_model_learns_categories_that_it_never_split_on():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"city": pd.Categorical(rng.choice(list("abcdefgh"), 800))})
    y = (X.city == "b") * 9.0
    peer = lightgbm.LGBMRegressor(n_estimators=2, max_cat_to_onehot=9, n_jobs=1, verbose=-1)
    model = gbdt.from_lightgbm(peer.fit(X, y))
    assert "e" not in model.categories[0]
    y += (X.city == "e") * 5.0
    assert assert_training_starts_from(model, X, y).score(X, y) > 0.99


def test_imported_model_reads_absent_entries_as_missing():
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(600, 3)) * (rng.random((600, 3)) < 0.4)
    X, y = sparse.csr_matrix(dense), dense.sum(axis=1)
    model = gbdt.from_xgboost(xgboost.XGBRegressor(n_estimators=2, n_jobs=1).fit(X, y))
    assert_training_starts_from(model, X, y)
    dense[dense == 0] = np.nan
    X.data[:2] = dense[X[:9].tocoo().row[:2], X.indices[:2]] = np.nan, 0
    expected = GBDTRegressor(3).fit(dense, y, init_model=model).model_.to_bytes()
    for table in (X, gbdt.Dataset(X)):
        assert GBDTRegressor(3).fit(table, y, init_model=model).model_.to_bytes() == expected


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_training_continues_from_peer_model_files(task, tmp_path):
    estimator, X, y = make_problem(task, 500, n_estimators=3, metric="log_loss")
    peers = {
        "lightgbm.txt": lightgbm.LGBMClassifier(n_estimators=2, n_jobs=1, verbose=-1).fit(X, y),
        "xgboost.json": xgboost.XGBClassifier(n_estimators=2, n_jobs=1).fit(X, y),
    }
    for name, peer in peers.items():
        getattr(peer, "booster_", peer).save_model(tmp_path / name)
        history = estimator.fit(X, y, init_model=tmp_path / name).history_["training"]["log_loss"]
        assert history[0] == pytest.approx(log_loss(y, peer.predict_proba(X)), rel=1e-5)
        assert estimator.n_iter_ == 5


def test_classes_are_those_of_the_init_model():
    estimator, X, y = make_problem("multiclass", 400, n_estimators=2, vector_leaves=True)
    model = estimator.fit(X, y).model_
    continued = GBDTClassifier(2).fit(X[y > 0], y[y > 0], init_model=model)
    assert continued.classes_.tolist() == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="init_model keeps the classes"):
        estimator.fit(X, y + 1, init_model=model)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"monotonic_cst": {0: -1}}, "monotonic_cst cannot hold for column 0"),
        ({"interaction_cst": [[0]]}, "interaction_cst cannot hold"),
        ({"categorical_features": [4]}, "numeric in init_model"),
        ({"loss": "poisson"}, "same link"),
        ({"warm_start": True}, "remove one of them"),
    ],
)
def test_conflicting_parameter_is_rejected(parameters, message):
    estimator, X, y = make_problem("regression", 400, n_estimators=3)
    model = estimator.fit(X, y).model_
    with pytest.raises(ValueError, match=message):
        estimator.set_params(**parameters).fit(X, abs(y), init_model=model)


def test_constraints_that_the_init_model_satisfies_are_accepted():
    constraints = {"monotonic_cst": {0: 1, 1: -1}, "interaction_cst": [[0, 1]]}
    estimator, X, y = make_problem("regression", 600, n_estimators=10, **constraints)
    assert estimator.fit(X, y, init_model=estimator.fit(X, y).model_).n_iter_ == 20


def test_command_line_and_c_api_match_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, signal = make_mixed_frame(400)
    X, y = X.drop(columns="day").round(3), np.where(signal > 1, "yes", "no")
    model = GBDTClassifier(3).fit(X[:60], y[:60]).model_
    expected = GBDTClassifier(4).fit(X, y, init_model=model).predict_proba(X)

    model.with_metadata(target="y").save("model.gbdt")
    X.assign(y=y, extra=1).to_csv("data.csv", index=False)
    options = ["--init-model", "model.gbdt", "--n-estimators", "4", "-o", "model.gbdt"]
    assert main(["train", "data.csv", *options]) == 0
    np.testing.assert_array_equal(gbdt.load("model.gbdt").predict_proba(X), expected)

    table, settings = libgbdt.make_column_table(X), libgbdt.Handle("settings_create")
    libgbdt.call_function("settings_set", settings, "n_estimators", "4")
    libgbdt.call_function("settings_set_init_model", settings, libgbdt.load_model(model))
    continued = libgbdt.Handle("train", 1, libgbdt.make_examples(table, y), None, settings, None)
    np.testing.assert_array_equal(libgbdt.predict(continued, table), expected)
