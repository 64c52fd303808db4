"""Imported LightGBM, XGBoost and scikit-learn models reproduce the source predictions."""

import json

import numpy as np
import pytest
from sklearn import ensemble, tree
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression

from gbdt import from_lightgbm, from_sklearn, from_xgboost
from tests.support.source_models import (
    ROW_COUNT,
    TARGETS,
    X_CATEGORICAL,
    X,
    Y,
    assert_matches,
    lightgbm,
    make_lightgbm,
    make_probe_rows,
    make_xgboost,
    xgboost,
)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        *[
            (make_lightgbm(objective=name), "real")
            for name in ("l2", "l1", "huber", "fair", "quantile")
        ],
        *[
            (make_lightgbm(objective=name), "positive")
            for name in ("poisson", "gamma", "tweedie", "mape")
        ],
        (make_lightgbm(objective="cross_entropy"), "probability"),
        (make_lightgbm(objective="binary"), "binary"),
        (make_lightgbm(objective=lambda y, raw: (raw - y, np.ones(len(y)))), "real"),
        (make_lightgbm(boosting_type="dart", drop_rate=0.5, skip_drop=0), "real"),
        (make_lightgbm(use_missing=False), "real"),
        (make_lightgbm(), "constant"),
        (make_lightgbm("Classifier"), "boolean"),
        (make_lightgbm("Classifier", sigmoid=0.7), "binary"),
        (make_lightgbm("Classifier"), "text"),
        (make_lightgbm("Classifier", objective="multiclassova", sigmoid=2), "grade"),
        (make_lightgbm("Classifier", boosting_type="rf", subsample=0.6, subsample_freq=1), "grade"),
    ],
)
def test_lightgbm_predictions_match_at_every_threshold(source, target):
    model = from_lightgbm(source.fit(X, TARGETS[target]))
    assert_matches(
        model, source, make_probe_rows(model, X, (np.nan, 0, 1e-36, -1e-36, np.inf, -np.inf))
    )


@pytest.mark.parametrize(
    ("source", "target"),
    [
        *[
            (make_xgboost(objective=f"reg:{name}"), "positive")
            for name in ("squaredlogerror", "absoluteerror", "pseudohubererror", "gamma", "tweedie")
        ],
        (make_xgboost(objective="count:poisson"), "positive"),
        (make_xgboost(objective="survival:cox"), "positive"),
        (make_xgboost(objective="reg:logistic"), "probability"),
        (make_xgboost(objective="binary:logitraw", base_score=0.3), "binary"),
        (make_xgboost(objective="reg:quantileerror", quantile_alpha=[0.49, 0.5, 0.51]), "real"),
        (make_xgboost(booster="dart", rate_drop=0.5), "real"),
        (make_xgboost(tree_method="exact", gamma=8, max_depth=6, enable_categorical=False), "real"),
        (make_xgboost(), "constant"),
        (make_xgboost(), "two_targets"),
        (make_xgboost(multi_strategy="multi_output_tree"), "two_targets"),
        (make_xgboost("Classifier"), "binary"),
        (make_xgboost("Classifier", base_score=1e-9, min_child_weight=0), "binary"),
        (make_xgboost("Classifier"), "multilabel"),
        (make_xgboost("Classifier", objective="multi:softmax"), "grade"),
        (make_xgboost("Classifier", multi_strategy="multi_output_tree"), "grade"),
        (make_xgboost("RFClassifier"), "grade"),
    ],
)
def test_xgboost_predictions_match_at_every_threshold(source, target):
    model = from_xgboost(source.fit(X, TARGETS[target]))
    assert_matches(model, source, make_probe_rows(model, X), 3e-6)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (tree.DecisionTreeRegressor(max_depth=6), "real"),
        (tree.DecisionTreeRegressor(), "constant"),
        (tree.ExtraTreeClassifier(max_depth=6), "boolean"),
        (ensemble.RandomForestRegressor(3, max_depth=4), "two_targets"),
        (ensemble.RandomForestClassifier(4, max_leaf_nodes=40), "text"),
        (ensemble.RandomForestClassifier(2), "constant"),
        (ensemble.ExtraTreesRegressor(3, max_depth=4), "real"),
        (ensemble.ExtraTreesClassifier(3, max_depth=4, class_weight="balanced"), "grade"),
        (ensemble.GradientBoostingRegressor(n_estimators=3, loss="huber"), "real"),
        (ensemble.GradientBoostingRegressor(n_estimators=3, init="zero"), "real"),
        (ensemble.GradientBoostingClassifier(n_estimators=3, loss="exponential"), "binary"),
        (ensemble.GradientBoostingClassifier(n_estimators=3), "grade"),
        (ensemble.HistGradientBoostingRegressor(max_iter=3, loss="poisson"), "positive"),
        (ensemble.HistGradientBoostingClassifier(max_iter=3), "boolean"),
        (ensemble.HistGradientBoostingClassifier(max_iter=2), "text"),
    ],
)
def test_sklearn_predictions_match_at_every_threshold(source, target):
    rejects_nan = type(source).__name__.startswith("Gradient")
    table = X.fillna(2) if rejects_nan else X
    model = from_sklearn(source.set_params(random_state=0).fit(table, TARGETS[target]))
    assert_matches(
        model, source, make_probe_rows(model, table, (0.0,) if rejects_nan else (np.nan,))
    )


def test_ranker_scores_match():
    source = make_lightgbm("Ranker").fit(X, TARGETS["grade"], group=[20] * 20)
    np.testing.assert_allclose(from_lightgbm(source).predict(X), source.predict(X), 1e-12)
    source = make_xgboost("Ranker").fit(X, TARGETS["grade"], group=[20] * 20)
    np.testing.assert_allclose(from_xgboost(source).predict(X), source.predict(X), atol=1e-6)


def test_accelerated_failure_time_predictions_match():
    times = TARGETS["positive"]
    matrix = xgboost.DMatrix(X, label_lower_bound=times, label_upper_bound=times * 2)
    booster = xgboost.train({"objective": "survival:aft", "nthread": 1}, matrix, 3)
    np.testing.assert_allclose(from_xgboost(booster).predict(X), booster.predict(matrix), 3e-6)


def test_lightgbm_booster_and_file_are_truncated_to_best_iteration(tmp_path):
    dataset = lightgbm.Dataset(X_CATEGORICAL[:200], TARGETS["binary"][:200])
    validation_set = dataset.create_valid(X_CATEGORICAL[200:], TARGETS["binary"][:199:-1])
    parameters = {"objective": "binary", "early_stopping_round": 3, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(parameters, dataset, 50, [validation_set], keep_training_booster=True)
    assert booster.best_iteration < booster.num_trees()
    booster.save_model(tmp_path / "model.txt")
    for model in map(from_lightgbm, (booster, tmp_path / "model.txt")):
        np.testing.assert_allclose(
            model.predict_proba(X_CATEGORICAL)[:, 1], booster.predict(X_CATEGORICAL), 1e-12
        )
        np.testing.assert_allclose(
            model.predict_raw(X_CATEGORICAL), booster.predict(X_CATEGORICAL, raw_score=True)
        )
        np.testing.assert_array_equal(
            model.apply(X_CATEGORICAL), booster.predict(X_CATEGORICAL, pred_leaf=True)
        )


@pytest.mark.parametrize("name", ["model.json", "model.ubj"])
def test_xgboost_best_iteration_truncates_estimators_but_not_boosters(name, tmp_path):
    y, path = TARGETS["grade"], tmp_path / name
    source = make_xgboost(
        "Classifier", n_estimators=50, early_stopping_rounds=2, num_parallel_tree=2
    )
    source.fit(X_CATEGORICAL, y, eval_set=[(X_CATEGORICAL, y[::-1])], verbose=False).save_model(
        path
    )
    for model in map(from_xgboost, (source, path)):
        assert_matches(model, source, X_CATEGORICAL, 3e-6)
    booster = source.get_booster()
    booster.save_model(path)
    expected = booster.inplace_predict(X_CATEGORICAL, predict_type="margin")
    for model in map(from_xgboost, (booster, str(path))):
        np.testing.assert_allclose(model.predict_raw(X_CATEGORICAL), expected, atol=3e-6)


def test_gains_and_covers_are_preserved():
    model = from_lightgbm(source := make_lightgbm().fit(X, Y))
    np.testing.assert_allclose(
        model.importances(), source.booster_.feature_importance("gain"), 1e-5
    )
    assert model.trees()[0]["cover"].tolist() == np.bincount(model.apply(X)[:, 0]).tolist()
    model = from_xgboost(source := make_xgboost().fit(X, Y))
    gains = source.get_booster().get_score(importance_type="total_gain")
    np.testing.assert_allclose(model.importances(), [gains[name] for name in X], 1e-5)
    assert model.trees()[0]["cover"].tolist() == np.bincount(model.apply(X)[:, 0]).tolist()
    model = from_sklearn(source := tree.DecisionTreeRegressor(max_depth=4).fit(X, Y))
    gains = model.importances()
    np.testing.assert_allclose(gains / gains.sum(), source.feature_importances_)
    assert model.trees()[0]["cover"].tolist() == np.bincount(model.apply(X)[:, 0]).tolist()


def test_many_class_forest_is_imported_with_sparse_leaves():
    forest = ensemble.ExtraTreesClassifier(2, random_state=0).fit(X, np.arange(ROW_COUNT) % 100)
    leaf_count = sum(estimator.get_n_leaves() for estimator in forest)
    assert len(from_sklearn(forest).to_bytes()) < 100 * leaf_count


@pytest.mark.parametrize(
    ("import_model", "source", "target", "message"),
    [
        (from_lightgbm, make_lightgbm(linear_tree=True), "real", "linear_tree"),
        (from_lightgbm, make_lightgbm(zero_as_missing=True), "real", "zero_as_missing"),
        (from_lightgbm, make_lightgbm(reg_sqrt=True), "real", "reg_sqrt"),
        (
            from_lightgbm,
            make_lightgbm(objective="cross_entropy_lambda"),
            "probability",
            "cross_entropy_lambda",
        ),
        (from_lightgbm, make_lightgbm("Classifier", objective="l2"), "binary", "no probabilities"),
        (from_xgboost, xgboost.XGBRegressor(booster="gblinear", n_jobs=1), "real", "gblinear"),
        (from_xgboost, make_xgboost(missing=-999), "real", "missing=-999"),
        (
            from_xgboost,
            make_xgboost("Classifier", objective="binary:hinge"),
            "binary",
            "binary:hinge",
        ),
        (
            from_xgboost,
            make_xgboost("Classifier", objective="binary:logitraw"),
            "binary",
            "no probabilities",
        ),
        (from_sklearn, tree.DecisionTreeClassifier(), "multilabel", "several outputs"),
        (
            from_sklearn,
            ensemble.GradientBoostingRegressor(n_estimators=1, init=LinearRegression()),
            "real",
            "init=LinearRegression",
        ),
    ],
)
def test_unsupported_model_error_names_the_option(import_model, source, target, message):
    source.fit(X.fillna(0), TARGETS[target])
    with pytest.raises(ValueError, match=message):
        import_model(source)


@pytest.mark.parametrize(
    ("import_model", "unfitted"),
    [
        (from_lightgbm, make_lightgbm()),
        (from_xgboost, make_xgboost()),
        (from_sklearn, tree.DecisionTreeRegressor()),
    ],
)
def test_unsupported_types_and_unfitted_estimators_are_rejected(import_model, unfitted):
    with pytest.raises(TypeError, match="LinearRegression"):
        import_model(LinearRegression())
    with pytest.raises(NotFittedError):
        import_model(unfitted)


def test_truncated_file_is_rejected(tmp_path):
    for import_model, booster, name in (
        (from_lightgbm, make_lightgbm().fit(X, Y).booster_, "model.txt"),
        (from_xgboost, make_xgboost().fit(X, Y).get_booster(), "model.json"),
    ):
        booster.save_model(path := tmp_path / name)
        path.write_bytes(path.read_bytes()[:1000])
        with pytest.raises(ValueError, match=f"{name} is not a complete"):
            import_model(path)


@pytest.mark.parametrize(("version", "probability"), [([3, 1, 1], 1e-9), ([3, 2, 0], 1e-6)])
def test_xgboost_clips_base_score_only_from_version_3_2(version, probability, tmp_path):
    source = make_xgboost("Classifier", base_score=1e-9, learning_rate=0).fit(X, TARGETS["binary"])
    document = json.loads(source.get_booster().save_raw("json")) | {"version": version}
    (tmp_path / "model.json").write_text(json.dumps(document))
    predicted = from_xgboost(tmp_path / "model.json").predict_proba(X)[:, 1]
    np.testing.assert_allclose(predicted, probability, 1e-5)


def test_subclass_that_overrides_predict_is_rejected():
    class ExponentiatedTree(tree.DecisionTreeRegressor):
        def predict(self, X):
            return np.exp(super().predict(X))

    with pytest.raises(ValueError, match="overrides predict"):
        from_sklearn(ExponentiatedTree(max_depth=1).fit(X, Y))
