"""gbdt.compat.xgboost against XGBoost."""

import json

import numpy as np
import pytest
import scipy.sparse
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_absolute_error

import gbdt.compat.xgboost as xgb
from tests.support.peer_versions import require_xgboost_3_2

MODULES = xgboost, xgb
PARAMS = {"max_depth": 2, "nthread": 1}
PENALTIES = {"alpha": 2, "lambda": 30, "gamma": 1.5, "min_child_weight": 20}


def train_with_history(module, params, data, round_count, **options):
    history = {}
    booster = module.train(
        params, data, round_count, evals=[(data, "data")], evals_result=history, **options
    )
    return booster, history["data"]


def assert_files_are_exchangeable(peer, booster, X, **options):
    peer_data, data = xgboost.DMatrix(X, **options), xgb.DMatrix(X, **options)
    for raw_format in ("json", "ubj"):
        exported = xgboost.Booster({"nthread": 1}, model_file=booster.save_raw(raw_format))
        assert_allclose(exported.predict(peer_data), booster.predict(data), 1e-5, 1e-5, strict=True)
        imported = xgb.Booster(model_file=peer.save_raw(raw_format))
        assert_allclose(imported.predict(data), peer.predict(peer_data), 1e-5, 1e-5, strict=True)


@pytest.mark.parametrize(
    ("label_kind", "params"),
    [
        ("real", {"eval_metric": ["mae", "rmse", "mape"]}),
        ("real", {"base_score": 2, "max_delta_step": 0.7, "max_depth": 4, "max_leaves": 5}),
        ("real", {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 5}),
        ("real", {"num_parallel_tree": 3}),
        ("real", {"objective": "reg:pseudohubererror", "huber_slope": 3}),
        ("positive", {"objective": "reg:squaredlogerror"}),
        (
            "positive",
            {"objective": "reg:gamma", "eval_metric": ["gamma-deviance", "gamma-nloglik"]},
        ),
        ("count", {"objective": "count:poisson"}),
        ("count", {"objective": "reg:tweedie", "tweedie_variance_power": 1.3}),
        ("probability", {"objective": "binary:logistic"}),
        ("binary", {"objective": "reg:logistic"}),
        ("binary", {"objective": "binary:logistic", "eval_metric": ["auc", "aucpr", "error@0.4"]}),
        ("binary", {"objective": "binary:logistic", "scale_pos_weight": 4, "base_score": 0.3}),
        ("binary", {"objective": "binary:logitraw", "eval_metric": "auc"}),
        ("binary", {"objective": "binary:hinge"}),
        (
            "class",
            {"objective": "multi:softprob", "num_class": 4, "eval_metric": ["merror", "auc"]},
        ),
        ("class", {"objective": "multi:softmax", "num_class": 4}),
    ],
)
def test_trees_metrics_and_files_match_xgboost(table, labels, weights, label_kind, params):
    X, y = table[0], labels[label_kind]
    matrices = [module.DMatrix(X, y, weight=weights) for module in MODULES]
    (peer, expected_history), (booster, history) = (
        train_with_history(module, PARAMS | PENALTIES | params, data, 3)
        for module, data in zip(MODULES, matrices, strict=True)
    )
    assert_files_are_exchangeable(peer, booster, X)
    require_xgboost_3_2()
    expected = peer.predict(matrices[0], output_margin=True)
    assert_allclose(booster.predict(matrices[1], output_margin=True), expected, atol=2e-3)
    assert list(history) == list(expected_history)
    assert_allclose(list(history.values()), list(expected_history.values()), rtol=2e-3)
    assert booster.get_fscore() == peer.get_fscore()
    expected_gains = peer.get_score(importance_type="gain")
    assert booster.get_score(importance_type="gain") == pytest.approx(expected_gains, rel=0.05)


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "reg:absoluteerror"},
        {"objective": "reg:quantileerror", "quantile_alpha": [0.2, 0.8]},
        {"objective": "survival:cox"},
        {"objective": "survival:aft"},
        {"objective": "rank:ndcg"},
        {"objective": "rank:pairwise"},
        {"objective": "rank:map"},
        {"booster": "dart", "rate_drop": 0.1},
        {"subsample": 0.8, "colsample_bylevel": 0.9},
    ],
)
def test_loss_is_close_to_xgboost(table, labels, params):
    X, y = table[0], labels["positive"]
    info = {"label": y, "label_lower_bound": y, "label_upper_bound": np.where(y > 3, np.inf, y)}
    if params.get("objective", "").startswith("rank:"):
        info = {"label": labels["binary"], "qid": np.arange(len(X)) // 20}
    (peer, expected_history), (booster, history) = (
        train_with_history(module, PARAMS | params, module.DMatrix(X, **info), 15)
        for module in MODULES
    )
    assert_files_are_exchangeable(peer, booster, X)
    require_xgboost_3_2()
    assert list(history) == list(expected_history)
    for name, values in history.items():
        assert values[-1] == pytest.approx(expected_history[name][-1], rel=0.06)
        final_value = float(booster.eval(xgb.DMatrix(X, **info)).rpartition(":")[2])
        assert final_value == pytest.approx(values[-1])


@pytest.mark.parametrize("constraints", ["(0,1)", (0, 1, 0, 0), {"f1": 1}])
def test_constraints_hold(table, constraints):
    X, y = table
    params = {"monotone_constraints": constraints, "interaction_constraints": "[[0, 1]]"}
    booster = xgb.train(PARAMS | params, xgb.DMatrix(X, y))
    assert (booster.inplace_predict(X + np.eye(4)[1]) >= booster.inplace_predict(X)).all()
    interactions = booster.predict(xgb.DMatrix(X[:9]), pred_interactions=True)
    assert not interactions[:, 2, [0, 1, 3]].any()


def test_multi_output_tree_matches_xgboost(table, labels):
    X, y = table[0], np.column_stack([labels["real"], labels["class"]])
    params = PARAMS | {"multi_strategy": "multi_output_tree"}
    peer, booster = (module.train(params, module.DMatrix(X, y), 3) for module in MODULES)
    assert_allclose(booster.inplace_predict(X), peer.inplace_predict(X), atol=2e-3)
    assert booster.predict(xgb.DMatrix(X), pred_leaf=True).shape == (len(X), 3)
    assert_files_are_exchangeable(peer, booster, X)


def test_all_unsupported_parameters_are_in_one_error(table):
    params = {"booster": "gblinear", "max_dept": 3, "tree_method": "exact", "eval_metric": "pre@2"}
    with pytest.raises(ValueError, match="does not support") as error:
        xgb.train(params, xgb.DMatrix(*table))
    assert all(f"{name}=" in str(error.value) for name in params)


def test_early_stopping_and_prediction_modes_match_xgboost(table, labels):
    X, y = table[0], labels["class"]
    params = PARAMS | {"objective": "multi:softprob", "num_class": 4, "eta": 1}
    peer, booster = (
        module.train(
            params,
            module.DMatrix(X[:300], y[:300]),
            50,
            evals=[(module.DMatrix(X[300:], y[300:]), "test")],
            early_stopping_rounds=2,
        )
        for module in MODULES
    )
    assert booster.best_iteration == peer.best_iteration == booster.num_boosted_rounds() - 3
    assert booster.best_score == pytest.approx(peer.best_score, rel=0.01)
    exported = xgboost.Booster({"nthread": 1}, model_file=booster.save_raw())
    assert exported.best_iteration == booster.best_iteration
    peer_data, data = (module.DMatrix(X[:20], base_margin=X[:20] / 9) for module in MODULES)
    for options in (
        {"iteration_range": (1, 2)},
        {"output_margin": True, "strict_shape": True},
        {"pred_leaf": True},
        {"pred_leaf": True, "strict_shape": True},
        {"pred_contribs": True},
        {"pred_interactions": True},
    ):
        expected = exported.predict(peer_data, **options)
        assert_allclose(booster.predict(data, **options), expected, atol=1e-5, strict=True)
    assert_allclose(booster[1:3].inplace_predict(X), exported[1:3].inplace_predict(X), atol=1e-5)
    for importance_type in ("weight", "gain", "cover", "total_gain", "total_cover"):
        expected = exported.get_score(importance_type=importance_type)
        assert booster.get_score(importance_type=importance_type) == pytest.approx(expected, 1e-4)
    require_xgboost_3_2()
    columns = ["ID", "Feature", "Yes", "No", "Missing"]
    assert booster.trees_to_dataframe()[columns].equals(exported.trees_to_dataframe()[columns])
    tree, expected_tree = (
        json.loads(b.get_dump(dump_format="json")[0]) for b in (booster, exported)
    )
    assert tree.keys() == expected_tree.keys()


def test_pandas_categories_are_matched_by_value(frame):
    X, y = frame
    peer, booster = (
        module.train(PARAMS, module.DMatrix(X, y, enable_categorical=True)) for module in MODULES
    )
    assert {"color", "city"} <= booster.get_fscore().keys()
    reordered = X.assign(color=X["color"].cat.reorder_categories(X["color"].cat.categories[::-1]))
    assert_array_equal(booster.inplace_predict(reordered), booster.inplace_predict(X))
    assert_files_are_exchangeable(peer, booster, reordered, enable_categorical=True)
    with pytest.raises(ValueError, match="feature_names mismatch"):
        booster.inplace_predict(X[X.columns[::-1]])


@pytest.mark.parametrize("stores_zeros", [False, True])
def test_absent_sparse_entries_are_missing(stores_zeros):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random(300, 6, 0.15, "csr", np.float32, rng)
    X.data = np.floor(X.data * 3) + (not stores_zeros)
    dense = np.full(X.shape, -1.0)
    dense[X.tocoo().coords] = X.data
    y = (dense[:, 0] >= 0) + dense[:, 1]
    peer, booster = (module.train(PARAMS, module.DMatrix(X, y), 20) for module in MODULES)
    booster = xgb.train(PARAMS, xgb.DMatrix(X, y), 20, xgb_model=booster)
    assert_allclose(booster.inplace_predict(X), y, atol=0.1)
    assert_array_equal(booster.inplace_predict(dense, missing=-1), booster.inplace_predict(X))
    assert_files_are_exchangeable(peer, booster, X)


def make_sparse_problem(shape):
    """Returns a CSR matrix and labels whose splits need both directions of missing values."""
    rng = np.random.default_rng(0)
    dense = rng.choice([-2, -1, 0, 1, 2, np.nan], (shape[0], 3))
    is_stored = rng.random(dense.shape) < [0.1, 0.1, 0.5]
    values = np.where(is_stored, dense, np.nan)
    y = 3 * (values[:, 0] < -1) + 2 * (values[:, 1] > 1) + (values[:, 2] == 0)
    X = scipy.sparse.csr_matrix((dense[is_stored], np.nonzero(is_stored)), shape)
    return X, y + rng.normal(0, 0.1, len(y))


def test_splits_of_a_huge_sparse_matrix_match_xgboost():
    X, y = make_sparse_problem((20_000, 20_000))
    results = []
    for module in MODULES:
        data, history = module.DMatrix(X, y), {}
        booster = module.train(PARAMS, data, 3)
        evals = [(module.DMatrix(X[:999], y[:999]), "test")]
        booster = module.train(PARAMS, data, 3, evals, evals_result=history, xgb_model=booster)
        results.append(np.r_[booster.predict(data), history["test"]["rmse"]])
    assert_allclose(*results, atol=2e-3)


@pytest.mark.parametrize("params", [{}, {"colsample_bynode": 0.7, "subsample": 0.4}])
def test_sparse_matrix_gives_the_model_of_an_array_with_nan(params):
    X, y = make_sparse_problem((2000, 4))
    dense = np.full(X.shape, np.nan)
    dense[X.tocoo().coords] = X.data
    matrices = [xgb.DMatrix(table, y) for table in (X, dense)]
    for data, expected_data in (matrices, [data.slice(range(1, 999)) for data in matrices]):
        booster, expected = (xgb.train(PARAMS | params, d) for d in (data, expected_data))
        assert booster.save_raw() == expected.save_raw()
        for options in ({}, {"pred_leaf": True}, {"pred_contribs": True}):
            actual = booster.predict(data, **options)
            assert_array_equal(actual, booster.predict(expected_data, **options))


def test_base_margin_custom_objective_and_continued_training_match_xgboost(table):
    X, y = table

    def compute_gradients(scores, data):
        return scores - data.get_label(), np.ones(len(scores))

    def compute_metric(scores, data):
        return "bias", np.mean(scores - data.get_label())

    results = []
    for module in MODULES:
        data, margin_data = module.DMatrix(X, y), module.DMatrix(X, y, base_margin=X[:, 3] / 5)
        first, history = train_with_history(
            module, PARAMS, margin_data, 3, custom_metric=compute_metric
        )
        custom = module.train(PARAMS, data, 3, obj=compute_gradients)
        callbacks = [module.callback.LearningRateScheduler([0.8, 0.1, 0.1])]
        continued = module.train(PARAMS, data, 3, xgb_model=custom, callbacks=callbacks)
        assert (custom.num_boosted_rounds(), continued.num_boosted_rounds()) == (3, 6)
        predictions = [booster.predict(data) for booster in (first, custom, continued)]
        results.append(np.concatenate([*predictions, first.predict(margin_data), history["bias"]]))
    require_xgboost_3_2()
    assert_allclose(*results, atol=2e-3)


@pytest.mark.parametrize("options", [{"seed": 3}, {"stratified": True, "early_stopping_rounds": 1}])
def test_cv_matches_xgboost(table, labels, options):
    params = PARAMS | {"objective": "binary:logistic", "eta": 0.8, "min_child_weight": 5}
    expected, actual = (
        module.cv(params, module.DMatrix(table[0], labels["binary"]), 8, **options)
        for module in MODULES
    )
    assert list(actual) == list(expected)
    assert_allclose(actual, expected, atol=2e-3)


@pytest.mark.parametrize("label_kind", ["binary", "class", "multilabel"])
def test_classifier_matches_xgboost(table, labels, label_kind, tmp_path):
    if label_kind == "class":
        require_xgboost_3_2()
    X = table[0]
    y = labels.get(label_kind, np.column_stack([labels["binary"], labels["class"] > 0]))
    peer, model = (
        module.XGBClassifier(max_depth=2, learning_rate=1, early_stopping_rounds=2, n_jobs=1).fit(
            X[:300], y[:300], eval_set=[(X[300:], y[300:])]
        )
        for module in MODULES
    )
    assert model.best_iteration == peer.best_iteration
    assert_allclose(
        model.predict_proba(X[:300]), peer.predict_proba(X[:300]), atol=2e-3, strict=True
    )
    assert_array_equal(model.predict(X[:300]), peer.predict(X[:300]), strict=True)
    assert_allclose(model.feature_importances_, peer.feature_importances_, atol=2e-3, strict=True)
    assert_allclose(model.intercept_, peer.intercept_, atol=1e-4)
    model.save_model(tmp_path / "model.json")
    for loaded in (xgboost.XGBClassifier(), xgb.XGBClassifier()):
        loaded.load_model(tmp_path / "model.json")
        assert_allclose(loaded.predict_proba(X), model.predict_proba(X), atol=1e-5)
    require_xgboost_3_2()
    assert xgb.XGBClassifier().get_params() == xgboost.XGBClassifier().get_params()


def test_random_forest_is_as_accurate_as_that_of_xgboost(table):
    X, y = table
    peer, model = (
        module.XGBRFRegressor(n_estimators=20, eval_metric=mean_absolute_error, n_jobs=1).fit(
            X[:300], y[:300], eval_set=[(X[300:], y[300:])]
        )
        for module in MODULES
    )
    expected = peer.evals_result()["validation_0"]
    for name, values in model.evals_result()["validation_0"].items():
        assert values == pytest.approx(expected.pop(name), rel=0.1)
    assert not expected


def test_truncated_file_is_an_error(table):
    booster = xgb.train(PARAMS, xgb.DMatrix(*table), 1)
    for raw_format in ("json", "ubj"):
        with pytest.raises(ValueError, match="JSON"):
            xgb.Booster(model_file=booster.save_raw(raw_format)[:-30])
