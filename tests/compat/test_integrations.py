"""The drop-in modules with scikit-learn, Optuna, Matplotlib and the benchmark's scripts."""

import pickle

import numpy as np
import optuna
import pytest
from matplotlib.figure import Figure
from optuna_integration import LightGBMPruningCallback, XGBoostPruningCallback
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gbdt.compat.lightgbm as lgb
import gbdt.compat.xgboost as xgb
from benches.harness.scripts import SCRIPT_PATHS, generate_frame, load_script
from tests.support.subprocesses import run_preloaded_python


@pytest.mark.parametrize(
    "estimator_class", [lgb.LGBMClassifier, lgb.LGBMRegressor, xgb.XGBClassifier, xgb.XGBRegressor]
)
def test_estimator_supports_clone_search_and_pickle(table, labels, estimator_class):
    X, y = table[0], labels["binary"]
    estimator = estimator_class(n_estimators=9, seed=4)
    assert clone(estimator).get_params()["seed"] == 4
    assert repr(estimator) == f"{estimator_class.__name__}(n_estimators=9, seed=4)"
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    parameter = f"{estimator_class.__name__.lower()}__max_delta_step"
    pipeline = make_pipeline(StandardScaler(), estimator)
    search = GridSearchCV(pipeline, {parameter: [1e-3, 9]}, cv=2, scoring="r2").fit(X, y)
    assert search.best_params_ == {parameter: 9}
    assert np.array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


@pytest.mark.parametrize(("module", "data_class"), [(lgb, lgb.Dataset), (xgb, xgb.DMatrix)])
def test_concurrent_folds_give_the_results_of_one_thread(table, module, data_class):
    expected, actual = (
        module.cv({"nthread": thread_count}, data_class(*table), 5, stratified=False)
        for thread_count in (1, 7)
    )
    assert list(actual) == list(expected)
    assert all(np.array_equal(actual[name], expected[name]) for name in expected)


def train_lightgbm(trial, X, y):
    callbacks = [LightGBMPruningCallback(trial, "l2")]
    lgb.train({}, lgb.Dataset(X, y), valid_sets=[lgb.Dataset(X, y)], callbacks=callbacks)


def cross_validate_lightgbm(trial, X, y):
    lgb.cv(
        {}, lgb.Dataset(X, y), stratified=False, callbacks=[LightGBMPruningCallback(trial, "l2")]
    )


def train_xgboost(trial, X, y):
    callbacks = [XGBoostPruningCallback(trial, "validation_0-rmse")]
    xgb.XGBRegressor(callbacks=callbacks).fit(X, y, eval_set=[(X, y)])


def cross_validate_xgboost(trial, X, y):
    xgb.cv({}, xgb.DMatrix(X, y), callbacks=[XGBoostPruningCallback(trial, "test-rmse")])


@pytest.mark.parametrize(
    "train", [train_lightgbm, cross_validate_lightgbm, train_xgboost, cross_validate_xgboost]
)
def test_optuna_prunes_a_trial(table, train):
    study = optuna.create_study(pruner=optuna.pruners.ThresholdPruner(upper=0, n_warmup_steps=2))
    with pytest.raises(optuna.TrialPruned):
        train(study.ask(), *table)
    assert list(study.trials[0].intermediate_values) == [0, 1, 2]


@pytest.mark.parametrize(("module", "name"), [(lgb, "LGBMClassifier"), (xgb, "XGBClassifier")])
def test_plots_show_feature_names(frame, module, name):
    X, y = frame[0][["size", "count"]], frame[1]
    model = getattr(module, name)(n_estimators=2, importance_type="gain").fit(X, y)
    ax = module.plot_importance(model, ax=Figure().subplots(), importance_type="gain")
    expected_names = X.columns[np.argsort(model.feature_importances_)].tolist()
    assert [label.get_text() for label in ax.get_yticklabels()] == expected_names
    ax = module.plot_tree(model, ax=Figure().subplots())
    assert any("size" in text.get_text() for text in ax.texts)


@pytest.mark.parametrize("name", SCRIPT_PATHS)
def test_script_runs_with_only_the_import_changed(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = load_script(name, uses_drop_in=True)
    assert script.get("lgb", lgb) is lgb
    assert script.get("xgb", xgb) is xgb
    assert 0 < script["compute_test_loss"](generate_frame(script["TASK"], 120)) < 3


def test_modules_do_not_import_the_peers():
    code = """
        import sys
        import gbdt.compat.lightgbm as lgb, gbdt.compat.xgboost as xgb
        X, y = [[0.0], [1.0]], [0, 1]
        lgb.Booster(model_str=lgb.train({}, lgb.Dataset(X, y), 1).model_to_string())
        xgb.Booster(model_file=xgb.train({}, xgb.DMatrix(X, y), 1).save_raw())
        print(sorted({"lightgbm", "xgboost"} & sys.modules.keys()))
    """
    assert run_preloaded_python(code) == "[]"
