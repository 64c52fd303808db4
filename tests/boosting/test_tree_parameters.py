"""Column sampling, leaf limits, growth policies and learning-rate schedules."""

import numpy as np
import pytest
from scipy import sparse

from gbdt import GBDTClassifier, GBDTRegressor, InputError
from tests.support import reference
from tests.support.datasets import make_integer_table, make_problem

lightgbm = pytest.importorskip("lightgbm")
xgboost = pytest.importorskip("xgboost")

X, Y = make_integer_table(1000, 6)
LABELS = (Y > 1).astype(float)


def get_split_depths(tree):
    depths = np.zeros(len(tree["left"]), int)
    for index, children in enumerate(zip(tree["left"], tree["right"], strict=True)):
        depths[[child for child in children if child >= 0]] = depths[index] + 1
    return depths


@pytest.mark.parametrize(
    ("parameters", "xgboost_parameters"),
    [
        ({}, {}),
        ({"max_leaf_nodes": 11}, {"max_leaves": 11}),
        ({"max_leaf_nodes": 6, "max_depth": None}, {"max_leaves": 6, "max_depth": 0}),
        ({"min_hessian_leaf": 70}, {"min_child_weight": 70}),
        ({"max_delta_step": 1.5}, {"max_delta_step": 1.5}),
    ],
    ids=str,
)
def test_depthwise_trees_match_xgboost(parameters, xgboost_parameters):
    shared = {"n_estimators": 2, "learning_rate": 0.3, "max_depth": 4, "n_jobs": 1}
    expected = xgboost.XGBRegressor(base_score=Y.mean(), **shared | xgboost_parameters).fit(X, Y)
    defaults = {"min_samples_leaf": 1, "min_hessian_leaf": 1, "l2_regularization": 1}
    actual = GBDTRegressor(grow_policy="depthwise", **shared | defaults | parameters).fit(X, Y)
    np.testing.assert_allclose(actual.predict(X), expected.predict(X), atol=1e-4)


@pytest.mark.parametrize(("min_hessian", "max_step"), [(15, None), (1e-3, 1.5), (8, 1.2)])
def test_hessian_and_step_limits_match_lightgbm(min_hessian, max_step):
    shared = {"n_estimators": 3, "learning_rate": 0.5, "n_jobs": 1}
    expected = lightgbm.LGBMClassifier(
        num_leaves=5,
        min_child_samples=1,
        min_child_weight=min_hessian,
        max_delta_step=max_step or 0,
        verbose=-1,
        **shared,
    ).fit(X, LABELS)
    actual = GBDTClassifier(
        max_leaf_nodes=5,
        min_samples_leaf=1,
        min_hessian_leaf=min_hessian,
        max_delta_step=max_step,
        **shared,
    ).fit(X, LABELS)
    np.testing.assert_allclose(
        actual.decision_function(X), expected.booster_.predict(X, raw_score=True), atol=1e-3
    )


def test_min_hessian_leaf_of_one_allows_a_leaf_with_one_row():
    estimator = GBDTRegressor(1, min_samples_leaf=1, min_hessian_leaf=1)
    tree = estimator.fit(np.arange(20.0)[:, None], np.arange(20.0)).model_.trees()[0]
    np.testing.assert_array_equal(tree["cover"], np.ones(20))


@pytest.mark.parametrize(
    ("task", "parameters"),
    [
        ("regression", {"loss": "absolute_error"}),
        ("regression", {"monotonic_cst": {0: 1}}),
        ("regression", {"ordered_boosting": True}),
        ("multiclass", {"vector_leaves": True}),
        ("multiclass", {"sketch_size": 2}),
    ],
    ids=str,
)
def test_max_delta_step_bounds_leaves_before_the_scheduled_rate(task, parameters):
    rates = [0.5, 0.25, 0.125]
    estimator, table, y = make_problem(task, 500, n_estimators=3, **parameters)
    estimator.set_params(max_delta_step=0.25, learning_rate=rates).fit(table, y)
    max_values = [np.abs(tree["value"]).max() for tree in estimator.model_.trees()]
    np.testing.assert_array_equal(max_values, np.multiply(rates, 0.25))


@pytest.mark.parametrize("fraction", [0.3, 0.9])
def test_each_tree_has_the_best_splits_of_its_column_sample(fraction):
    table, y = make_integer_table(600, 10)
    estimator = GBDTRegressor(10, max_features_per_tree=fraction, max_leaf_nodes=16)
    scores, hessians, evaluator = np.full(600, y.mean()), np.ones(600), reference.SplitEvaluator()
    samples = []
    for tree in estimator.fit(table, y).model_.trees():
        columns = np.unique(tree["column"])
        samples.append(frozenset(columns))
        for rows, left in reference.route_rows(tree, table)[0][:3]:
            g, h = (scores - y)[rows], hessians[rows]
            best_gain, _ = evaluator.find_best_split(table[rows][:, columns], g, h)
            assert evaluator.compute_gain(g, h, left) >= 0.99 * best_gain
        scores += reference.predict_tree(tree, table)[:, 0]
    assert max(map(len, samples)) <= 10 * fraction
    assert len(set(samples)) > 5


def test_level_and_node_samples_are_subsets_of_the_tree_sample():
    table, y = make_integer_table(2000, 12)
    estimator = GBDTRegressor(
        10,
        grow_policy="depthwise",
        max_depth=5,
        max_features_per_tree=0.5,
        max_features_per_level=0.5,
        max_features=0.3,
    )
    trees = estimator.fit(table, y).model_.trees()
    assert max(len(set(tree["column"])) for tree in trees) == 6
    level_columns = [
        set(tree["column"][get_split_depths(tree) == depth]) for tree in trees for depth in range(5)
    ]
    assert max(map(len, level_columns)) == 3


@pytest.mark.parametrize("split_search", ["exact", "coarse"])
def test_column_sample_is_independent_of_threads_and_storage(split_search):
    estimator, table, y = make_problem("multiclass", 3000, n_estimators=7)
    table[:, 2] *= table[:, 2] > 1.5
    estimator.set_params(
        max_features_per_tree=0.4, grow_policy="depthwise", split_search=split_search
    )
    expected = estimator.set_params(n_jobs=1).fit(table, y).model_.to_bytes()
    estimator.set_params(n_jobs=3)
    assert estimator.fit(table, y).model_.to_bytes() == expected
    assert estimator.fit(sparse.csr_matrix(table), y).model_.to_bytes() == expected


def test_subsample_interval_keeps_the_row_sample():
    estimator = GBDTRegressor(6, subsample=0.5, subsample_interval=3).fit(X, Y)
    row_counts = [tree["cover"].sum() for tree in estimator.model_.trees()]
    assert row_counts == [row_counts[0]] * 3 + [row_counts[3]] * 3
    assert row_counts[0] != row_counts[3]


def test_schedule_matches_lightgbm_and_continues_in_a_warm_start():
    rates = [0.8 / (index + 1) for index in range(4)]
    expected = lightgbm.LGBMRegressor(n_estimators=4, num_leaves=4, n_jobs=1, verbose=-1)
    expected.fit(X, Y, callbacks=[lightgbm.reset_parameter(learning_rate=rates)])
    from_list = GBDTRegressor(4, learning_rate=np.array(rates), max_leaf_nodes=4).fit(X, Y)
    np.testing.assert_allclose(from_list.predict(X), expected.booster_.predict(X), atol=1e-4)
    from_function = GBDTRegressor(
        2, learning_rate=lambda index: 0.8 / (index + 1), max_leaf_nodes=4, warm_start=True
    )
    from_function.fit(X, Y).set_params(n_estimators=4).fit(X, Y)
    assert from_function.model_.to_bytes() == from_list.model_.to_bytes()


@pytest.mark.parametrize("cv", [None, 2])
def test_callback_sets_the_rate_of_later_rounds(cv):
    def halve_rate(state):
        if state.number == 2:
            state.set_learning_rate(0.1)

    expected = GBDTRegressor(4, learning_rate=[0.2, 0.2, 0.1, 0.1], cv=cv).fit(X, Y)
    actual = GBDTRegressor(4, learning_rate=0.2, cv=cv).fit(X, Y, callbacks=halve_rate)
    assert actual.model_.to_bytes() == expected.model_.to_bytes()
    with pytest.raises(InputError, match="learning_rate must be"):
        actual.fit(X, Y, callbacks=lambda state: state.set_learning_rate(-1))


def test_session_and_init_model_follow_their_rates():
    rates = [0.4, 0.3, 0.2, 0.1]
    expected = GBDTRegressor(4, learning_rate=rates).fit(X, Y)
    init_model = GBDTRegressor(2, learning_rate=rates[:2]).fit(X, Y).model_
    estimator = GBDTRegressor(2, learning_rate=rates[2:]).fit(X, Y, init_model=init_model)
    np.testing.assert_array_equal(estimator.predict(X), expected.predict(X))
    with GBDTRegressor(4).start_training(X, Y) as session:
        for rate in rates:
            session.train_round(rate)
        np.testing.assert_array_equal(session.get_model().predict(X), expected.predict(X))


def test_automatic_mode_keeps_the_tree_parameters():
    estimator = GBDTRegressor(
        effort="quick",
        learning_rate=0.5,
        grow_policy="depthwise",
        max_features_per_tree=0.3,
        max_delta_step=0.5,
    )
    for tree in estimator.fit(X, Y).model_.trees():
        assert np.abs(tree["value"]).max() <= 0.25
        assert len(set(tree["column"])) <= 2
        assert np.all(np.diff(get_split_depths(tree)) >= 0)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"learning_rate": [0.1, 0.1]}, "has 2 rates, but needs one for each of 3 rounds"),
        ({"learning_rate": []}, "must not be an empty list"),
        ({"learning_rate": [0.1, -1, 0.1]}, "has -1 at index 1"),
        ({"learning_rate": lambda index: np.nan}, "has nan at index 0"),
        ({"learning_rate": lambda index: 0.1, "n_estimators": "auto"}, "integer n_estimators"),
        ({"min_hessian_leaf": 1, "vector_leaves": True}, "min_hessian_leaf .* vector_leaves"),
        ({"min_hessian_leaf": 1, "sketch_size": 2}, "min_hessian_leaf .* sketch_size"),
        ({"subsample_interval": 2}, "requires subsample below 1"),
    ],
)
def test_invalid_parameters_are_errors(parameters, message):
    estimator, table, y = make_problem("multiclass", 100, **{"n_estimators": 3} | parameters)
    with pytest.raises(InputError, match=message):
        estimator.fit(table, y)
