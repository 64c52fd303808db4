"""DART against its formulas, LightGBM and XGBoost."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss

from gbdt import GBDTClassifier, GBDTRegressor, InputError
from tests.support import reference
from tests.support.datasets import make_integer_table, make_problem
from tests.support.peer_versions import require_xgboost_3_2

lightgbm = pytest.importorskip("lightgbm")
xgboost = pytest.importorskip("xgboost")

X, Y = make_integer_table(400, 4)


def trace_dropout(round_count, **parameters):
    """Returns the trees after each round, and the factors by which it scaled the earlier ones."""
    stages = [
        GBDTRegressor(count, max_leaf_nodes=3, **parameters).fit(X, Y).model_.trees()
        for count in range(1, round_count + 1)
    ]
    factors = [
        np.array([new["value"][0, 0] / old["value"][0, 0] for old, new in zip(*pair, strict=False)])
        for pair in zip([[], *stages], stages, strict=False)
    ]
    return stages, factors


@pytest.mark.parametrize("normalization", ["tree", "forest"])
@pytest.mark.parametrize("target_count", [1, 2])
def test_dropping_every_tree_matches_xgboost(normalization, target_count):
    if target_count > 1:
        require_xgboost_3_2()
    y = Y if target_count == 1 else np.column_stack([Y, X[:, 2] - X[:, 2].mean() - Y])
    shared = {"n_estimators": 4, "learning_rate": 0.4, "max_depth": 2, "n_jobs": 1}
    expected = xgboost.XGBRegressor(
        booster="dart", rate_drop=1, normalize_type=normalization, base_score=0, **shared
    )
    actual = GBDTRegressor(
        dropout_rate=1,
        dropout_normalization=normalization,
        dropout_unit="tree",
        min_samples_leaf=1,
        l2_regularization=1,
        **shared,
    )
    np.testing.assert_allclose(
        actual.fit(X, y).predict(X), expected.fit(X, y).predict(X), atol=1e-4
    )


@pytest.mark.parametrize("normalization", ["average", "tree"])
def test_dropping_every_round_matches_lightgbm(normalization):
    shared = {"n_estimators": 4, "learning_rate": 0.4, "n_jobs": 1}
    expected = lightgbm.LGBMRegressor(
        boosting_type="dart",
        num_leaves=4,
        drop_rate=1,
        skip_drop=0,
        uniform_drop=True,
        xgboost_dart_mode=normalization == "tree",
        verbose=-1,
        **shared,
    ).fit(X, Y)
    actual = GBDTRegressor(
        max_leaf_nodes=4, dropout_rate=1, dropout_normalization=normalization, **shared
    ).fit(X, Y)
    np.testing.assert_allclose(actual.predict(X), expected.booster_.predict(X), atol=1e-4)


def test_each_tree_is_a_newton_step_without_the_dropped_trees():
    stages, factors = trace_dropout(12, dropout_rate=0.3, learning_rate=0.5)
    for (*old_trees, tree), round_factors in zip(stages, factors, strict=True):
        is_dropped = round_factors != 1
        count = is_dropped.sum()
        np.testing.assert_allclose(round_factors[is_dropped], count / (count + 0.5))
        residuals = Y.copy()
        for index in np.flatnonzero(~is_dropped):
            residuals -= reference.predict_tree(old_trees[index], X)[:, 0]
        steps = np.array([residuals[rows].mean() for rows in reference.route_rows(tree, X)[1]])
        rate = 0.5 / (count + 0.5) if count else 0.5
        np.testing.assert_allclose(tree["value"][:, 0], rate * steps, atol=1e-5)


@pytest.mark.parametrize(
    ("parameters", "expected_counts"),
    [
        ({"min_dropout_count": 1}, {1}),
        ({"dropout_rate": 1, "max_dropout_count": 2}, {0, 1, 2}),
        ({"min_dropout_count": 2, "dropout_skip_probability": 0.5}, {0, 2}),
    ],
    ids=str,
)
def test_dropout_counts_follow_their_limits(parameters, expected_counts):
    factors = trace_dropout(20, **parameters)[1]
    assert {np.sum(round_factors != 1) for round_factors in factors[2:]} == expected_counts


@pytest.mark.parametrize("sampling", ["uniform", "weighted"])
def test_dropout_frequency_follows_the_probabilities(sampling):
    parameters = {"dropout_normalization": "average", "dropout_skip_probability": 0}
    factors = trace_dropout(40, dropout_rate=0.2, dropout_sampling=sampling, **parameters)[1]
    weights, probabilities, outcomes, is_heavy = np.ones(1), [], [], []
    for round_factors in factors[1:]:
        relative_weights = weights / weights.mean()
        scale = relative_weights if sampling == "weighted" else np.ones(len(weights))
        probabilities += list(np.minimum(0.2 * scale, 1))
        outcomes += list(round_factors != 1)
        is_heavy += list(relative_weights > 1)
        weights = np.append(weights * round_factors, 1 / (np.sum(round_factors != 1) + 1))
    for subset in (np.array(is_heavy), ~np.array(is_heavy)):
        p = np.array(probabilities)[subset]
        assert abs(np.array(outcomes)[subset].sum() - p.sum()) < 3 * np.sqrt(p @ (1 - p))


@pytest.mark.parametrize(
    "parameters",
    [{}, {"dropout_unit": "tree", "subsample": 0.7}, {"vector_leaves": True}, {"sketch_size": 2}],
    ids=str,
)
def test_early_stopping_returns_the_model_of_the_best_round(parameters):
    estimator, table, y = make_problem("multiclass", 500, n_estimators=100, **parameters)
    estimator.set_params(dropout_rate=0.1, learning_rate=0.5, l2_regularization=1, n_jobs=3)
    stopped = clone(estimator).set_params(n_iter_no_change=8)
    stopped.fit(table[:300], y[:300], X_val=table[300:], y_val=y[300:])
    losses = stopped.history_["validation"]["log_loss"]
    assert 1 < stopped.n_iter_ < len(losses) - 1
    assert losses[stopped.n_iter_] == pytest.approx(
        log_loss(y[300:], stopped.predict_proba(table[300:])), rel=1e-9
    )
    expected = estimator.set_params(n_estimators=stopped.n_iter_, n_jobs=1)
    assert stopped.model_.to_bytes() == expected.fit(table[:300], y[:300]).model_.to_bytes()


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
def test_warm_start_keeps_the_existing_trees(loss):
    estimator = GBDTRegressor(4, loss=loss, dropout_rate=0.5, warm_start=True, metric="mse")
    old_trees = estimator.fit(X, Y).model_.trees()
    new_trees = estimator.set_params(n_estimators=10).fit(X, Y).model_.trees()
    for old_tree, new_tree in zip(old_trees, new_trees[:4], strict=True):
        np.testing.assert_array_equal(new_tree["value"], old_tree["value"])
    mse = np.mean((estimator.predict(X) - Y) ** 2)
    assert estimator.history_["training"]["mse"][-1] == pytest.approx(mse, rel=1e-9)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"dropout_rate": 0.1, "n_estimators": "auto"}, "dropout_rate requires an integer"),
        ({"dropout_rate": 0.1, "ordered_boosting": True}, "dropout_rate .* ordered_boosting"),
        ({"max_dropout_count": 5}, "max_dropout_count has no effect"),
        ({"min_dropout_count": 3, "max_dropout_count": 2}, "exceeds max_dropout_count"),
    ],
)
def test_invalid_combinations_are_errors(parameters, message):
    with pytest.raises(InputError, match=message):
        GBDTClassifier(**{"n_estimators": 3} | parameters).fit(X, Y > 0)
