"""Random forests and extra trees."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import gbdt
from bagging import (
    RandomForestClassifier,
    RandomForestRegressor,
)
from tests.support import reference
from tests.support.datasets import make_low_cardinality_table, make_mixed_table
from tests.support.forests import FOREST_CLASSES, compute_forest_fingerprint, make_forest_problem
from tests.support.subprocesses import run_preloaded_python

SINGLE_TREE_PARAMETERS = {
    "n_estimators": 1,
    "bootstrap": False,
    "max_features": None,
    "random_state": 0,
}


def predict_outputs(forest, X):
    return getattr(forest, "predict_proba", forest.predict)(X)


@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 4},
        {"min_samples_leaf": 60},
        {"min_samples_split": 0.1},
        {"max_leaf_nodes": 20},
        {"min_weight_fraction_leaf": 0.03},
        {"min_impurity_decrease": 0.004},
    ],
    ids=lambda limit: next(iter(limit)),
)
@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "gini", "entropy"])
@pytest.mark.parametrize("target_count", [1, 2])
def test_single_tree_matches_sklearn(criterion, limit, target_count):
    X, signal, weights = make_low_cardinality_table(3000)
    if criterion != "poisson" or not sklearn.__version__.startswith("1.8"):  # 1.8 mishandles NaN
        X[::7, 3] = np.nan
    y = np.column_stack([np.exp(signal / 2), np.abs(signal - 1)])[:, :target_count].squeeze()
    forest_class, sklearn_class = RandomForestRegressor, DecisionTreeRegressor
    if criterion in ("gini", "entropy"):
        forest_class, sklearn_class, y = (
            RandomForestClassifier,
            DecisionTreeClassifier,
            np.digitize(y, [1, 1.5]),
        )
    tree = forest_class(**SINGLE_TREE_PARAMETERS, criterion=criterion, **limit).fit(X, y, weights)
    expected = sklearn_class(criterion=criterion, random_state=0, **limit).fit(X, y, weights)
    np.testing.assert_allclose(predict_outputs(tree, X), predict_outputs(expected, X), rtol=1e-6)
    np.testing.assert_allclose(tree.feature_importances_, expected.feature_importances_, atol=1e-4)


def test_every_split_of_an_unpruned_tree_is_optimal():
    X, y, _ = make_low_cardinality_table(400)
    X[::5, 0] = np.nan
    tree = RandomForestRegressor(**SINGLE_TREE_PARAMETERS).fit(X, y).model_.trees()[0]

    def compute_gain(rows, left):
        left_fraction = left.mean()
        return (
            (y[rows][left].mean() - y[rows][~left].mean()) ** 2
            * left_fraction
            * (1 - left_fraction)
            * len(rows)
        )

    for (rows, left), recorded_gain in zip(
        reference.route_rows(tree, X)[0], tree["gain"], strict=True
    ):
        left_masks = (
            (x <= value) | (np.isnan(x) & missing_left)
            for x in X[rows].T
            for value in np.unique(x)
            for missing_left in (False, True)
        )
        best_gain = max(
            compute_gain(rows, mask) for mask in left_masks if 0 < mask.sum() < len(rows)
        )
        assert compute_gain(rows, left) == pytest.approx(best_gain, rel=1e-5)
        assert recorded_gain == pytest.approx(best_gain, rel=1e-4)


@pytest.mark.parametrize("forest_class", FOREST_CLASSES)
def test_generalization_error_matches_sklearn(forest_class):
    forest, X, y = make_forest_problem(forest_class, 4000, 40)
    sklearn_forest = getattr(ensemble, forest_class.__name__)(40, random_state=0)
    y_test = np.eye(4)[y[2000:]] if y.dtype.kind == "i" else y[2000:]
    error, sklearn_error = (
        np.mean((predict_outputs(model.fit(X[:2000], y[:2000]), X[2000:]) - y_test) ** 2)
        for model in (forest, sklearn_forest)
    )
    assert error < 1.03 * sklearn_error


@pytest.mark.parametrize("forest_class", FOREST_CLASSES)
def test_parameters_and_defaults_match_sklearn(forest_class):
    sklearn_defaults = getattr(ensemble, forest_class.__name__)().get_params()
    sklearn_defaults.pop("categorical_features", None)  # inferred from column dtypes
    assert {
        name: forest_class().get_params()[name] for name in sklearn_defaults
    } == sklearn_defaults


@pytest.mark.parametrize("forest_class", FOREST_CLASSES)
@pytest.mark.parametrize("min_samples_leaf", [1, 4])
def test_model_is_independent_of_n_jobs_and_input_format(forest_class, min_samples_leaf):
    forest, X, y = make_forest_problem(forest_class, 1500, min_samples_leaf=min_samples_leaf)
    X[np.random.default_rng(0).random(X.shape) < np.linspace(0.98, 0.5, X.shape[1])] = 0
    tables = X, sparse.csr_array(X), gbdt.Dataset(X)
    models = {
        forest.set_params(n_jobs=n_jobs).fit(table, y, 1 + y % 1).model_.to_bytes()
        for n_jobs, table in zip((1, 2, 5), tables, strict=True)
    }
    assert len(models) == 1


@pytest.fixture(scope="module")
def expected_fingerprint():
    return compute_forest_fingerprint()


@pytest.mark.parametrize("simd", ["scalar", "baseline", "avx2"])
def test_model_is_independent_of_instruction_set(expected_fingerprint, simd):
    if simd == "avx2" and not gbdt.instruction_set().startswith("avx"):
        pytest.skip("needs AVX2")
    source = """
        from tests.support.forests import compute_forest_fingerprint
        print(compute_forest_fingerprint())
    """
    assert run_preloaded_python(source, GBDT_SIMD=simd) == str(expected_fingerprint)


@pytest.mark.parametrize("forest_class", FOREST_CLASSES)
def test_zero_weight_rows_do_not_change_the_model(forest_class):
    forest, X, y = make_forest_problem(forest_class, 600)
    has_weight = np.arange(600) % 3 > 0
    assert (
        forest.fit(X, y, has_weight / 7).model_.to_bytes()
        == forest.fit(X[has_weight], y[has_weight]).model_.to_bytes()
    )


@pytest.mark.parametrize(
    "transform",
    [lambda y: y * 1e-9, lambda y: y * 1e20, lambda y: y + 1e9, lambda y: np.append(1e9, y[1:])],
)
def test_target_scale_shift_and_outlier_preserve_split_quality(transform):
    X, y = make_mixed_table(2000)
    forest = RandomForestRegressor(20, random_state=0).fit(X[:1500], transform(y)[:1500])
    medians = forest.predict_quantiles(X[1500:], 0.5)
    assert np.median(np.abs(medians - transform(y)[1500:])) < 0.45 * transform(y)[1500:].std()


def test_bootstrap_sample_contains_63_percent_of_rows_and_matches_covers():
    forest, X, y = make_forest_problem(RandomForestRegressor, 5000)
    samples = forest.fit(X, y).estimators_samples_
    assert np.mean([len(set(sample)) for sample in samples]) == pytest.approx(
        5000 * (1 - 1 / np.e), rel=0.01
    )
    for sample, tree in zip(samples, forest.estimators_, strict=True):
        np.testing.assert_array_equal(
            np.bincount(tree.apply(X[sample])[:, 0]), tree.model_.trees()[0]["cover"]
        )


@pytest.mark.parametrize("forest_class", FOREST_CLASSES)
def test_oob_estimates_use_only_trees_not_trained_on_the_row(forest_class):
    forest, X, y = make_forest_problem(forest_class, 600, 5, bootstrap=True, oob_score=True)
    weights, groups = np.arange(600) % 4, (600 - np.arange(600)) // 7 % 50
    forest.fit(X, y, weights, groups=groups)
    tree_predictions = np.array(
        [predict_outputs(tree, X).reshape(600, -1) for tree in forest.estimators_]
    )
    is_out_of_bag = np.array(
        [~np.isin(groups, groups[sample]) & (weights > 0) for sample in forest.estimators_samples_]
    )
    with np.errstate(invalid="ignore"):
        stages = (
            np.cumsum(tree_predictions * is_out_of_bag[..., None], 0)
            / np.cumsum(is_out_of_bag, 0)[..., None]
        )
    if y.dtype.kind == "i":
        np.testing.assert_allclose(forest.oob_decision_function_, stages[-1])
        errors = stages.argmax(axis=2) != y
    else:
        np.testing.assert_allclose(forest.oob_prediction_, stages[-1, :, 0])
        errors = (stages[..., 0] - y) ** 2
    is_scored = np.cumsum(is_out_of_bag, 0) > 0
    assert not is_scored[-1, weights > 0].all()
    expected = [
        np.average(e[rows], weights=weights[rows])
        for e, rows in zip(errors, is_scored, strict=True)
    ]
    np.testing.assert_allclose(forest.oob_errors_, expected)
    if y.dtype.kind == "i":
        assert forest.oob_score_ == pytest.approx(1 - expected[-1])


def test_oob_score_approximates_cross_validation_score():
    forest, X, y = make_forest_problem(RandomForestRegressor, 2000, 60, oob_score=True)
    assert forest.fit(X, y).oob_score_ == pytest.approx(
        cross_val_score(forest, X, y, cv=10).mean(), abs=0.015
    )


def test_id_column_does_not_leak_into_oob_score():
    X = pd.DataFrame(
        {"id": np.arange(3000).astype(str), "pair": (np.arange(3000) // 2).astype(str)}
    )
    forest = RandomForestClassifier(30, oob_score=True, random_state=0)
    random_labels = np.random.default_rng(0).random((8, 3000)) < 0.5
    assert np.mean([forest.fit(X, y).oob_score_ for y in random_labels]) == pytest.approx(
        0.5, abs=0.015
    )


def test_oob_importance_is_twice_the_explained_variance():
    X = np.random.default_rng(0).uniform(-1, 1, (6000, 3))
    forest = RandomForestRegressor(20, oob_importance=True, random_state=0).fit(X, X @ [3, 1, 0])
    np.testing.assert_allclose(forest.oob_importances_, [6, 2 / 3, 0], rtol=0.06, atol=0.005)
    classifier = RandomForestClassifier(20, oob_importance=True, random_state=0).fit(X, X[:, 1] > 0)
    np.testing.assert_allclose(classifier.oob_importances_, [0, 1, 0], atol=0.03)


@pytest.mark.parametrize("forest_class", FOREST_CLASSES)
def test_prediction_and_std_are_the_mean_and_std_over_trees(forest_class, tmp_path):
    forest, X, y = make_forest_problem(forest_class, 700, min_samples_leaf=3)
    tree_predictions = [predict_outputs(tree, X) for tree in forest.fit(X, y)]
    mean, std = getattr(forest, "predict_proba", forest.predict)(X, return_std=True)
    np.testing.assert_allclose(mean, np.mean(tree_predictions, axis=0), atol=1e-12)
    np.testing.assert_allclose(std, np.std(tree_predictions, axis=0), atol=1e-12)
    forest.save(tmp_path / "forest")
    np.testing.assert_array_equal(gbdt.load(tmp_path / "forest").predict(X), forest.predict(X))
    np.testing.assert_array_equal(
        predict_outputs(pickle.loads(pickle.dumps(forest)), X[:1]), mean[:1]
    )


def test_hard_voting_averages_predicted_classes():
    forest, X, y = make_forest_problem(RandomForestClassifier, 700, max_depth=3)
    votes = np.mean([np.eye(4)[tree.predict(X)] for tree in forest.fit(X, y)], axis=0)
    np.testing.assert_allclose(forest.set_params(voting="hard").fit(X, y).predict_proba(X), votes)


@pytest.mark.parametrize("min_samples_leaf", [1, 30])
def test_quantile_intervals_have_nominal_coverage_and_track_noise_scale(min_samples_leaf):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(8000, 5))
    y = X[:, 0] + (0.2 + X[:, 1]) * rng.normal(size=8000)
    forest = RandomForestRegressor(
        min_samples_leaf=min_samples_leaf, max_features=2, random_state=0
    ).fit(X[:4000], y[:4000])
    lower, upper = forest.predict_quantiles(X[4000:], [0.1, 0.9]).T
    assert np.mean((lower <= y[4000:]) & (y[4000:] <= upper)) == pytest.approx(0.8, abs=0.04)
    assert np.corrcoef(upper - lower, X[4000:, 1])[0, 1] > 0.7


@pytest.mark.parametrize("forest_class", FOREST_CLASSES)
def test_warm_start_matches_a_single_fit(forest_class):
    forest, X, y = make_forest_problem(
        forest_class, 500, bootstrap=True, oob_score=True, oob_importance=True, warm_start=True
    )
    expected = clone(forest).fit(X, y)
    forest.set_params(n_estimators=4).fit(X, y).set_params(n_estimators=10).fit(X, y)
    assert forest.model_.to_bytes() == expected.model_.to_bytes()
    for name in ("oob_errors_", "oob_importances_", "estimators_samples_"):
        np.testing.assert_array_equal(getattr(forest, name), getattr(expected, name))
    with pytest.raises(ValueError, match="same rows"):
        forest.fit(X[::-1], y[::-1])


def test_multi_target_class_labels_are_preserved():
    X, signal = make_mixed_table(400)
    Y = np.column_stack(
        [np.where(signal > 1, "high", "low"), np.array(list("abc"))[X[:, 4].astype(int)]]
    )
    forest = RandomForestClassifier(bootstrap=False, random_state=0).fit(X, Y)
    assert [p.shape for p in forest.predict_proba(X)] == [(400, 2), (400, 3)]
    np.testing.assert_array_equal(forest.predict(X), Y)
    np.testing.assert_array_equal(gbdt.Model.from_bytes(forest.model_.to_bytes()).predict(X), Y)


@pytest.mark.parametrize("forest_class", FOREST_CLASSES)
def test_string_categories_are_matched_by_value(forest_class):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "few": rng.choice(np.array([*"bdfhjl", None]), 3000),
            "many": rng.integers(100, size=3000).astype(str),
        }
    )
    y = (X.few.isin(["b", "h", "j"]) | X.few.isna()) * 2 + X.many.astype(int) % 2
    forest = forest_class(20, random_state=0).fit(X[:2500], y[:2500])
    assert forest.score(X[2500:][["many", "few"]], y[2500:]) > 0.97
    unseen_predictions = predict_outputs(
        forest, pd.DataFrame({"few": ["a", "c", "z"], "many": ["x", "y", "z"]})
    )
    assert (unseen_predictions == unseen_predictions[0]).all()


@pytest.mark.parametrize("forest_class", FOREST_CLASSES)
def test_monotone_constraints_hold(forest_class):
    X, y = make_mixed_table(1500)
    forest = forest_class(5, monotonic_cst={0: 1, 2: -1}, random_state=0)
    forest.fit(X, y > 1 if "Classifier" in forest_class.__name__ else y)
    for column, direction in ((0, 1), (2, -1)):
        grid = np.repeat(X[:60], 50, axis=0)
        grid[:, column] = np.tile(np.linspace(-3, 3, 50), 60)
        increments = direction * np.diff(predict_outputs(forest, grid).reshape(60, 50, -1)[..., -1])
        assert increments.min() == 0 < increments.max()


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample"])
def test_balanced_class_weight_equalizes_classes(class_weight):
    y = np.arange(2000) % 10 == 0
    forest = RandomForestClassifier(class_weight=class_weight, random_state=0).fit(
        np.ones((2000, 1)), y
    )
    assert brier_score_loss(y, forest.predict_proba(np.ones((2000, 1)))[:, 1]) == pytest.approx(
        0.25, abs=0.005
    )


def test_time_limited_forest_matches_a_forest_of_the_same_size():
    forest, X, y = make_forest_problem(RandomForestRegressor, 5000, 100_000, time_limit=0.2)
    tree_count = len(forest.fit(X, y))
    assert (
        forest.model_.to_bytes()
        == clone(forest)
        .set_params(n_estimators=tree_count, time_limit=None)
        .fit(X, y)
        .model_.to_bytes()
    )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"ccp_alpha": 0.1}, "ccp_alpha is not supported"),
        ({"criterion": "absolute_error"}, "criterion must be"),
        ({"criterion": "gini"}, "criterion must be 'squared_error'"),
        ({"criterion": "poisson"}, "y is -"),
        ({"max_features": "auto"}, "max_features must be 'sqrt'"),
        ({"max_features": 1.5}, "max_features must be"),
        ({"min_samples_split": 1}, "min_samples_split must be an integer from 2"),
        ({"bootstrap": False, "oob_score": True}, "oob_score needs bootstrap"),
        ({"bootstrap": False, "max_samples": 0.5}, "max_samples needs bootstrap"),
        ({"max_dept": 3}, "max_depth"),
    ],
)
def test_invalid_parameter_error_names_the_parameter(parameters, message):
    forest, X, y = make_forest_problem(RandomForestRegressor, 100)
    with pytest.raises(ValueError, match=message):
        forest.set_params(**parameters).fit(X, y)


def make_high_cardinality_problem(row_count):
    rng = np.random.default_rng(0)
    category, x = rng.integers(800, size=row_count), rng.normal(size=row_count)
    return pd.DataFrame({"category": category.astype(str), "x": x}), rng.normal(size=800)[
        category
    ] + x


@pytest.mark.parametrize("forest_class", [RandomForestRegressor, gbdt.GBDTRegressor])
def test_warm_start_on_new_rows_preserves_target_encoding_of_existing_trees(forest_class):
    X, y = make_high_cardinality_problem(3000)
    model = forest_class(8, warm_start=True, random_state=0).fit(X, y)
    initial_leaves = model.apply(X)
    for tree_count in (9, 10):
        model.set_params(n_estimators=tree_count).fit(X[:200], y[:200])
        np.testing.assert_array_equal(model.apply(X)[:, :8], initial_leaves)


def test_oob_score_with_target_encoding_matches_test_score():
    X, y = make_high_cardinality_problem(8000)
    forest = RandomForestRegressor(60, oob_score=True, random_state=0).fit(X[:4000], y[:4000])
    assert forest.oob_score_ == pytest.approx(forest.score(X[4000:], y[4000:]), abs=0.03)


def test_oob_score_ignores_class_weight():
    X, signal = make_mixed_table(1000)
    forest = RandomForestClassifier(30, oob_score=True, class_weight="balanced", random_state=0)
    forest.fit(X, signal > 3.5)
    is_correct = forest.oob_decision_function_.argmax(axis=1) == (signal > 3.5)
    assert forest.oob_score_ == pytest.approx(is_correct.mean())
