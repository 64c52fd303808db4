"""gbdt.compat.lightgbm against LightGBM."""

import pickle

import lightgbm
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import gbdt.compat.lightgbm as lgb

MODULES = lightgbm, lgb
PARAMS = {"num_leaves": 5, "verbose": -1, "num_threads": 1}
PENALTIES = {"lambda_l1": 2, "lambda_l2": 30, "min_gain_to_split": 1.5, "min_child_weight": 20}
# LightGBM skips a feature that had no valid split in the parent node, which large penalties cause.
LIGHT_PENALTIES = {"lambda_l1": 0, "lambda_l2": 5, "min_gain_to_split": 0}


def assert_histories_close(actual, expected, rtol=1e-3):
    assert list(actual) == list(expected)
    for name in expected:
        assert list(actual[name]) == list(expected[name])
        for metric, values in expected[name].items():
            assert_allclose(actual[name][metric], values, rtol=rtol, err_msg=metric)


@pytest.mark.parametrize(
    ("label_kind", "params"),
    [
        ("real", {"metric": "l2,mae,rmse,r2"}),
        ("real", {"boost_from_average": False, "max_delta_step": 0.7, "max_depth": 2}),
        ("real", {"objective": "huber", "alpha": 1.2}),
        ("real", {"objective": "fair", "fair_c": 2}),
        ("count", {"objective": "poisson"}),
        ("positive", {"objective": "gamma", "metric": "gamma,gamma_deviance,mape,quantile"}),
        ("count", {"objective": "tweedie", "tweedie_variance_power": 1.3}),
        ("probability", {"objective": "xentropy", "metric": ["xentropy", "kldiv"]}),
        ("binary", {"objective": "binary", "metric": ["auc", "binary_error", "average_precision"]}),
        ("binary", {"objective": "binary", "scale_pos_weight": 4, **LIGHT_PENALTIES}),
        ("sign", {"objective": "binary", "is_unbalance": True}),
        (
            "class",
            {
                "objective": "softmax",
                "num_class": 4,
                "metric": "softmax,multi_error",
                **LIGHT_PENALTIES,
            },
        ),
        ("binary", {"objective": "multiclass", "num_class": 2, **LIGHT_PENALTIES}),
        ("class", {"objective": "ova", "num_class": 4}),
    ],
)
def test_trees_metrics_and_files_match_lightgbm(table, labels, weights, label_kind, params):
    X, y = table[0], labels[label_kind]
    boosters, histories = [], [{}, {}]
    for module, history in zip(MODULES, histories, strict=True):
        train_set = module.Dataset(X, y, weight=weights)
        valid_sets = [train_set, train_set.create_valid(X[::2], y[::2])]
        callbacks = [module.record_evaluation(history)]
        all_params = PARAMS | PENALTIES | {"min_data_in_leaf": 0} | params
        boosters.append(module.train(all_params, train_set, 4, valid_sets, callbacks=callbacks))
    peer, booster = boosters
    assert_allclose(booster.predict(X), peer.predict(X), atol=2e-3)
    assert_histories_close(histories[1], histories[0])
    assert_array_equal(booster.feature_importance(), peer.feature_importance())
    assert_allclose(booster.feature_importance("gain"), peer.feature_importance("gain"), rtol=0.01)
    exported = lightgbm.Booster(model_str=booster.model_to_string())
    assert_allclose(exported.predict(X), booster.predict(X), atol=1e-12)
    imported = lgb.Booster(model_str=peer.model_to_string())
    assert_allclose(imported.predict(X), peer.predict(X), atol=1e-12)


@pytest.mark.parametrize("objective", ["l1", "quantile", "mape", "lambdarank"])
def test_loss_is_close_to_lightgbm(table, labels, objective):
    scores = []
    for module in MODULES:
        y = labels["class" if objective == "lambdarank" else "positive"]
        data = module.Dataset(table[0], y, group=[10] * 40)
        scores.append(module.train(PARAMS | {"objective": objective}, data, 20, [data]).best_score)
    assert_histories_close(scores[1], scores[0], rtol=0.06)


@pytest.mark.parametrize(
    "params",
    [
        {"bagging_fraction": 0.5, "bagging_freq": 2},
        {"data_sample_strategy": "goss"},
        {"colsample_bytree": 0.5},
        {"feature_fraction_bynode": 0.5},
        {"boosting": "dart", "drop_rate": 0.5},
        {"extra_trees": True},
        {"max_bin": 3},
        {"monotone_constraints": "-1,0,0,0"},
        {"interaction_constraints": "[0],[1,2,3]"},
        {"categorical_feature": "0"},
    ],
)
def test_parameter_takes_effect(table, params):
    X, y = table
    baseline = lgb.train(PARAMS, lgb.Dataset(X, y), 10).predict(X)
    assert not np.allclose(lgb.train(PARAMS | params, lgb.Dataset(X, y), 10).predict(X), baseline)


def test_bagging_fraction_requires_bagging_freq(table):
    data = lgb.Dataset(*table)
    models = [lgb.train(PARAMS | extra, data, 3) for extra in ({}, {"bagging_fraction": 0.5})]
    assert_array_equal(models[0].predict(table[0]), models[1].predict(table[0]))
    assert len(data._bin_cache) == 1


def test_all_unsupported_parameters_are_in_one_error(table):
    params = {"linear_tree": True, "num_leafs": 3, "boosting": "rf", "metric": "x", "cat_l2": 1}
    with pytest.raises(ValueError, match="does not support") as error:
        lgb.train(params, lgb.Dataset(*table, categorical_feature=[0]))
    assert all(f"{name}=" in str(error.value) for name in params)
    lgb.train(PARAMS | {"cat_l2": 1, "linear_tree": "false"}, lgb.Dataset(*table), 1)


def test_every_lightgbm_parameter_and_alias_is_known():
    aliases = lightgbm.basic._ConfigAliases._get_all_param_aliases()
    expected = {alias: name for name, names in aliases.items() for alias in names}
    assert expected.items() <= lgb.Booster._parameter_table.main_names.items()


def test_early_stopping_and_prediction_modes_match_lightgbm(table, labels):
    X, y = table[0], labels["class"]
    params = PARAMS | {"objective": "multiclass", "num_class": 4, "eta": 0.5, "min_data": 0}
    params |= {"early_stopping_rounds": 2, "min_hessian": 5}
    peer, booster = (
        module.train(
            params, module.Dataset(X[:300], y[:300]), 50, [module.Dataset(X[300:], y[300:])]
        )
        for module in MODULES
    )
    assert 1 < booster.best_iteration == peer.best_iteration < 48
    assert booster.num_trees() == peer.num_trees()
    assert_histories_close(booster.best_score, peer.best_score, rtol=0.01)
    exported = lightgbm.Booster(model_str=booster.model_to_string())
    for options in (
        {"raw_score": True},
        {"num_iteration": 1},
        {"start_iteration": 1, "num_iteration": 1, "raw_score": True},
        {"pred_leaf": True},
        {"pred_contrib": True},
    ):
        expected = exported.predict(X, **options)
        assert_allclose(booster.predict(X, **options), expected, atol=1e-9, strict=True)
    expected_frame = exported.trees_to_dataframe().drop(columns=["split_gain", "value", "weight"])
    assert booster.trees_to_dataframe()[expected_frame.columns].equals(expected_frame)


def test_pandas_categories_are_matched_by_value(frame, tmp_path):
    X, y = frame
    reordered = X.assign(color=X["color"].cat.reorder_categories(X["color"].cat.categories[::-1]))
    unseen = X.assign(color=X["color"].fillna("unused"), city=X["city"].fillna(153))
    for trainer, loader in (MODULES, MODULES[::-1]):
        booster = trainer.train(PARAMS | {"objective": "binary"}, trainer.Dataset(X, y), 15)
        booster.save_model(tmp_path / "model.txt")
        loaded = loader.Booster(model_file=tmp_path / "model.txt")
        assert loaded.feature_name() == list(X)
        assert loaded.feature_importance()[[1, 3]].all() or trainer is lightgbm
        assert_allclose(booster.predict(reordered), booster.predict(X))
        for rows in (reordered, unseen):
            assert_allclose(loaded.predict(rows), booster.predict(rows), atol=1e-12)


def test_init_score_custom_objective_and_init_model_match_lightgbm(table, weights):
    X, y = table

    def compute_gradients(scores, data):
        return (scores - data.get_label()) * data.get_weight(), data.get_weight()

    def compute_metric(scores, data):
        return "bias", np.mean(scores - data.get_label()), False

    results = []
    for module in MODULES:
        params = PARAMS | {"min_data": 0}
        data = module.Dataset(X, y, weight=weights, init_score=X[:, 3] / 5, free_raw_data=False)
        first = module.train(params, data, 3, [data], feval=compute_metric)
        custom = module.train(params | {"objective": compute_gradients}, data, 3)
        schedule = module.reset_parameter(learning_rate=[0.5, 0.2], num_leaves=[2, 4])
        data = module.Dataset(scipy.sparse.csr_matrix(X), y)
        continued = module.train(params, data, 2, init_model=first, callbacks=[schedule])
        assert continued.current_iteration() == 5
        predictions = [booster.predict(X) for booster in (first, custom, continued)]
        results.append([*np.concatenate(predictions), first.best_score["training"]["bias"]])
    assert_allclose(*results, atol=2e-3)


@pytest.mark.parametrize(
    "options", [{"stratified": False, "nfold": 3}, {"eval_train_metric": True}]
)
def test_cv_matches_lightgbm(table, labels, weights, options):
    params = PARAMS | {"objective": "binary", "min_data": 0, "min_hessian": 5}
    expected, actual = (
        module.cv(params, module.Dataset(table[0], labels["binary"], weight=weights), 3, **options)
        for module in MODULES
    )
    assert list(actual) == list(expected)
    assert_allclose(list(actual.values()), list(expected.values()), atol=2e-3)


def test_update_equals_train_across_pickling_and_rollback(table):
    X, y = table
    data = lgb.Dataset(X, y)
    booster = lgb.Booster(PARAMS, data)
    for _ in range(3):
        booster.update()
    booster = pickle.loads(pickle.dumps(booster.rollback_one_iter()))
    booster.update(data)
    assert_allclose(booster.predict(X), lgb.train(PARAMS, data, 3).predict(X))
    assert booster.eval_train()[0].metric_value == pytest.approx(
        np.mean((booster.predict(X) - y) ** 2)
    )


@pytest.mark.parametrize("objective", ["regression", "binary"])
def test_refit_matches_lightgbm(table, labels, objective):
    X, y = table[0], labels["binary"]
    boosters = [m.train(PARAMS | {"objective": objective}, m.Dataset(X, y), 5) for m in MODULES]
    expected, actual = (booster.refit(X, 1 - y, 0.5).predict(X) for booster in boosters)
    assert_allclose(actual, expected, atol=1e-3)


def test_classifier_matches_lightgbm(table, labels):
    X, y = table[0], labels["class"]
    options = {
        "n_estimators": 3,
        "class_weight": "balanced",
        "min_child_samples": 1,
        "reg_lambda": 5,
    }
    peer, model = (
        module.LGBMClassifier(**PARAMS, **options).fit(
            X, y, eval_X=(X, X[::2]), eval_y=(y, y[::2]), eval_metric="logloss"
        )
        for module in MODULES
    )
    assert model.get_params() == peer.get_params()
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-3)
    assert_array_equal(model.predict(X), peer.predict(X))
    assert_histories_close(model.evals_result_, peer.evals_result_)
    assert_array_equal(model.feature_importances_, peer.feature_importances_, strict=True)
    assert (model.best_iteration_, model.n_iter_) == (peer.best_iteration_, peer.n_iter_)
