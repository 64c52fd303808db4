"""Refitting the leaves of a boosted model to new rows."""

import lightgbm
import numpy as np
import pytest
from scipy.special import expit, logit

import gbdt

RNG = np.random.default_rng(0)
X, X_NEW = RNG.normal(size=(2, 400, 3))
Y, Y_NEW = X[:, 0] + X[:, 1] ** 2, 2 * X_NEW[:, 0] + RNG.normal(size=400) + 5
WEIGHTS = RNG.integers(0, 3, 400).astype(float)


def test_loaded_classifier_matches_sequential_newton_steps():
    estimator = gbdt.GBDTClassifier(4, max_leaf_nodes=5).fit(X, np.where(Y > 1, "b", "a"))
    model, y = gbdt.Model.from_bytes(estimator.model_.to_bytes()), Y_NEW > 4
    weights = WEIGHTS / WEIGHTS[WEIGHTS > 0].mean()
    scores = np.full(400, 0.6 * logit(np.mean(Y > 1)) + 0.4 * logit(np.average(y, weights=weights)))
    for tree, leaves in zip(model.trees(), model.apply(X_NEW).T, strict=True):
        gradient_sums = np.bincount(leaves, weights * (expit(scores) - y))
        hessian_sums = np.bincount(leaves, weights * expit(scores) * expit(-scores))
        new_values = -0.1 * gradient_sums / (hessian_sums + 2)
        scores += (0.6 * tree["value"][:, 0] + 0.4 * new_values)[leaves]
    parameters = {"decay": 0.6, "learning_rate": 0.1, "l2_regularization": 2}
    refitted = gbdt.refit_leaves(model, X_NEW, np.where(y, "b", "a"), WEIGHTS, **parameters)
    np.testing.assert_allclose(refitted.predict_raw(X_NEW), scores, atol=1e-6)


@pytest.mark.parametrize(
    ("estimator", "y", "arguments"),
    [
        (gbdt.GBDTRegressor(4, loss="poisson"), np.exp(Y / 3), {"offset": X[:, 2] / 4}),
        (gbdt.GBDTRegressor(4, loss="quantile", quantile=0.3), Y, {}),
        (gbdt.GBDTRegressor(3, learning_rate=[0.5, 0.2, 0.1], max_delta_step=0.7), Y, {}),
        (gbdt.GBDTRegressor(3, learning_rate=np.array([0.5, 0.2, 0.1])), Y, {}),
        (gbdt.GBDTRegressor(4, vector_leaves=True), np.c_[Y, -Y], {}),
        (
            gbdt.GBDTRegressor(4, loss="aft", aft_distribution="logistic"),
            np.exp(np.c_[Y, Y + 1]),
            {},
        ),
        (gbdt.GBDTRegressor(4, loss=lambda y, raw_scores: (raw_scores - y, None)), Y, {}),
        (gbdt.GBDTClassifier(4, class_weight="balanced"), np.digitize(Y, [0, 2]), {}),
        (gbdt.GBDTRanker(1, label_gain="linear"), Y.round(), {"qid": np.arange(400) // 20}),
    ],
)
def test_refit_to_the_training_rows_reproduces_the_model(estimator, y, arguments):
    model = estimator.fit(X, y, **arguments).model_
    refitted = estimator.refit_leaves(X, y, decay=0, **arguments)
    assert estimator.model_ is model
    offset = arguments.get("offset")
    np.testing.assert_allclose(
        refitted.model_.predict_raw(X, offset=offset),
        model.predict_raw(X, offset=offset),
        atol=1e-3,
    )


def test_automatic_model_with_folds_follows_the_new_rows():
    estimator = gbdt.GBDTRegressor(cv=2, learning_rate=0.4, n_iter_no_change=3, n_jobs=1).fit(X, Y)
    assert (
        estimator.refit_leaves(X_NEW, Y_NEW, decay=1).model_.to_bytes()
        == estimator.model_.to_bytes()
    )
    refitted = gbdt.refit_leaves(estimator.model_, X_NEW, Y_NEW, decay=0)
    assert np.mean((refitted.predict(X_NEW) - Y_NEW) ** 2) < 1.2


def test_leaf_without_rows_keeps_its_value():
    model = gbdt.GBDTRegressor(1, max_leaf_nodes=2).fit([[0], [1]], [0, 1])
    refitted = model.refit_leaves([[0]], [0.5], decay=0)
    np.testing.assert_allclose(refitted.predict([[0], [1]]), [0.5, 0.55])


def test_imported_model_matches_the_refit_of_lightgbm():
    parameters = {"num_leaves": 5, "verbose": -1, "num_threads": 1, "boost_from_average": False}
    booster = lightgbm.train(parameters, lightgbm.Dataset(X, Y - Y.mean()), 10)
    y = Y_NEW - Y_NEW.mean()  # with a mean of 0, neither library has a base score
    expected = booster.refit(X_NEW, y, decay_rate=0.5).predict(X_NEW)
    model = gbdt.refit_leaves(gbdt.from_lightgbm(booster), X_NEW, y, decay=0.5, learning_rate=0.1)
    np.testing.assert_allclose(model.predict(X_NEW), expected, atol=1e-5)


def test_base_score_in_the_first_tree_of_lightgbm_is_not_shrunk():
    parameters = {"num_leaves": 5, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(parameters, lightgbm.Dataset(X, Y + 100), 3)
    model = gbdt.refit_leaves(gbdt.from_lightgbm(booster), X, Y + 100, decay=0.5, learning_rate=0.1)
    np.testing.assert_allclose(model.predict(X), booster.predict(X), atol=1e-4)


def test_unsupported_refits_are_rejected():
    estimator = gbdt.GBDTRegressor(2, monotonic_cst=[1, 0, 0]).fit(X, Y)
    with pytest.raises(ValueError, match="monotonic_cst cannot hold"):
        estimator.refit_leaves(X, Y)
    loaded_model = gbdt.Model.from_bytes(estimator.model_.to_bytes())
    with pytest.raises(ValueError, match="monotonic_cst cannot hold"):
        gbdt.refit_leaves(loaded_model, X, Y, learning_rate=0.1)
    with pytest.raises(ValueError, match="dropout_rate cannot be used when leaves are refitted"):
        gbdt.GBDTRegressor(2, dropout_rate=0.5).fit(X, Y).refit_leaves(X, Y)
    model = gbdt.GBDTRegressor(2).fit(X, Y).model_
    for arguments, message in (
        ({}, "learning_rate is required"),
        ({"decay": 1.5}, r"decay must be in \[0, 1\]"),
        ({"learning_rate": 0.1, "offset": Y}, "offset must be given if and only if"),
        ({"learning_rate": 0.1, "loss": "gaussian"}, "another link or number of outputs"),
    ):
        with pytest.raises(ValueError, match=message):
            gbdt.refit_leaves(model, X, Y, **arguments)
    with pytest.raises(TypeError, match="max_depth"):
        gbdt.refit_leaves(model, X, Y, max_depth=3)
