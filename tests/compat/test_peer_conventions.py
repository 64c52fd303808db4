"""Conventions that the parameter documentation of LightGBM and XGBoost does not state."""

import lightgbm
import numpy as np
import pytest
import scipy.sparse
import xgboost
from numpy.testing import assert_allclose

import gbdt.compat.lightgbm as lgb
import gbdt.compat.xgboost as xgb
from tests.support.peer_versions import require_xgboost_3_2

LIGHTGBM_PARAMS = {"num_leaves": 4, "verbose": -1, "num_threads": 1}
XGBOOST_PARAMS = {"max_depth": 2, "nthread": 1}


def insert_missing(X, columns):
    X = X.copy()
    for column in columns:
        X[column :: 3 + column, column] = np.nan
    return X


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_matrix])
@pytest.mark.parametrize("initial_columns", [None, [0, 1]])
def test_lightgbm_reads_nan_as_zero_if_training_had_none(table, convert, initial_columns):
    X, y = table[0] - 4, table[1]
    X_train, X_valid = convert(insert_missing(X, [1])), convert(insert_missing(X, range(4)))
    results = []
    for module in (lightgbm, lgb):
        init_model = None
        if initial_columns is not None:
            initial_set = module.Dataset(insert_missing(X, initial_columns), y)
            init_model = module.train(LIGHTGBM_PARAMS, initial_set, 2)
        train_set = module.Dataset(X_train, y)
        valid_sets = [train_set.create_valid(X_valid, y)]
        booster = module.train(LIGHTGBM_PARAMS, train_set, 6, valid_sets, init_model=init_model)
        predictions = booster.predict(X_valid)
        assert_allclose(booster.best_score["valid_0"]["l2"], np.mean((predictions - y) ** 2), 1e-5)
        results.append(predictions if init_model is None else booster.predict(X_valid, 0, 2))
    assert_allclose(results[1], results[0], atol=1e-3)


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_matrix])
def test_xgboost_sends_nan_right_if_training_had_none(table, convert):
    X, y = table[0] + 1, table[1]
    results = []
    for module in (xgboost, xgb):
        dtrain = module.DMatrix(convert(insert_missing(X, [1])), y)
        dvalid, history = module.DMatrix(convert(insert_missing(X, range(4))), y), {}
        booster = module.train(
            XGBOOST_PARAMS, dtrain, 4, evals=[(dvalid, "valid")], evals_result=history
        )
        results.append(np.r_[booster.predict(dvalid), history["valid"]["rmse"]])
    assert_allclose(results[1], results[0], atol=1e-3)


@pytest.mark.parametrize("fraction", [0.05, 0.3, 0.62, 0.7, 0.78, 0.97])
def test_column_fraction_selects_as_many_columns_as_the_peer(fraction):
    X = np.random.default_rng(0).integers(2, size=(1000, 10)).astype(np.float64)
    params = {"colsample_bytree": fraction, "max_depth": 8, "n_estimators": 1, "n_jobs": 1}
    for classes, options in (
        ((lightgbm.LGBMRegressor, lgb.LGBMRegressor), {"num_leaves": 256, "min_child_samples": 1}),
        ((xgboost.XGBRegressor, xgb.XGBRegressor), {"reg_lambda": 0}),
    ):
        expected, actual = (
            np.count_nonzero(cls(**params, **options).fit(X, X.sum(axis=1)).feature_importances_)
            for cls in classes
        )
        assert actual == expected


@pytest.mark.parametrize(
    "params",
    [
        {"reg_lambda": 90, "lambda": 1, "alpha": 0, "reg_alpha": 9},
        {"min_split_loss": 5, "gamma": 0, "learning_rate": 0.5, "eta": 0.1},
        {"objective": "binary:logistic", "scale_pos_weight": 12},
        {"objective": "binary:logitraw", "scale_pos_weight": 12},
        {"objective": "reg:squarederror", "scale_pos_weight": 12},
        {"objective": "reg:gamma", "scale_pos_weight": 3},
    ],
)
def test_alias_precedence_and_reweighted_base_score_match_xgboost(table, labels, weights, params):
    require_xgboost_3_2()
    y = labels["binary"] + (params.get("objective") == "reg:gamma")
    results = []
    for module in (xgboost, xgb):
        data = module.DMatrix(table[0], y, weight=weights)
        booster = module.train(XGBOOST_PARAMS | params, data, 2)
        results.append(booster.predict(data, output_margin=True))
    assert_allclose(results[1], results[0], atol=1e-3)


def test_cv_columns_have_the_order_of_xgboost(table):
    options = {"metrics": ["mae", "rmse"], "custom_metric": lambda p, _: ("mean", p.mean())}
    expected, actual = (
        module.cv(XGBOOST_PARAMS, module.DMatrix(*table), 1, **options) for module in (xgboost, xgb)
    )
    assert list(actual) == list(expected)


def test_lightgbm_values_are_case_insensitive_and_unread_names_are_accepted(table, labels):
    X, y = table[0], labels["binary"]
    params = LIGHTGBM_PARAMS | {"boosting_type": "GBDT", "metric": "AUC", "eval_metric": "l1"}
    expected, actual = (
        module.LGBMClassifier(n_estimators=2, **params).fit(X, y, eval_X=X, eval_y=y)
        for module in (lightgbm, lgb)
    )
    assert actual.best_score_["valid_0"] == pytest.approx(expected.best_score_["valid_0"])
    assert actual.booster_.params["num_iterations"] == 2


def test_string_labels_are_an_error_that_suggests_encoding(table):
    with pytest.raises(ValueError, match="Encode class labels"):
        xgb.XGBClassifier().fit(table[0][:2], ["no", "yes"])


@pytest.mark.parametrize("field", ["label", "weight"])
def test_field_that_is_set_between_updates_takes_effect(table, weights, field):
    X, y = table
    lightgbm_results, xgboost_results = [], []
    for module in (lightgbm, lgb):
        train_set = module.Dataset(X, y, free_raw_data=False)
        booster = module.Booster(LIGHTGBM_PARAMS, train_set)
        booster.update()
        train_set.set_field(field, weights)
        booster.update()
        lightgbm_results.append(booster.predict(X))
    for module in (xgboost, xgb):
        dtrain = module.DMatrix(X, y)
        booster = module.Booster(XGBOOST_PARAMS, [dtrain])
        booster.update(dtrain, 0)
        dtrain.set_float_info(field, weights)
        error = float(booster.eval(dtrain).partition(":")[2])
        booster.update(dtrain, 1)
        xgboost_results.append(np.r_[booster.predict(dtrain), error])
    assert_allclose(xgboost_results[1], xgboost_results[0], atol=1e-3)
    if field == "label":  # LightGBM ignores weights that an unweighted Dataset gains later
        assert_allclose(lightgbm_results[1], lightgbm_results[0], atol=1e-3)


def test_config_context_restores_the_global_options():
    with xgb.config_context(verbosity=0):
        assert xgb.get_config()["verbosity"] == 0
    assert xgb.get_config()["verbosity"] == 1
    with pytest.raises(ValueError, match="nthread"):
        xgb.set_config(nthread=1)
