"""Labels and weights."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import r2_score

from gbdt import GBDTClassifier, GBDTRegressor
from tests.support.datasets import TASKS, make_mixed_table, make_problem


@cache
def compute_scaled_score(feature_scale, scale, shift):
    estimator, X, y = make_problem("regression", 3000)
    X = X * feature_scale
    predicted = estimator.fit(X[:2000], y[:2000] * scale + shift).predict(X[2000:])
    return r2_score(y[2000:], (predicted - shift) / scale)


@pytest.mark.parametrize(
    ("feature_scale", "scale", "shift"),
    [(1e-40, 1, 0), (1e200, 1, 0), (1, 1e-9, 0), (1, 1e20, 0), (1, 1e-90, 0), (1, 1, 1e9)],
)
def test_score_is_invariant_to_feature_and_target_scale(feature_scale, scale, shift):
    expected = compute_scaled_score(1, 1, 0)
    assert compute_scaled_score(feature_scale, scale, shift) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("sampling", [{}, {"subsample": 0.3, "sampling": "gradient"}])
def test_scaling_by_a_power_of_two_gives_the_same_trees(sampling):
    estimator, X, y = make_problem("regression", 400, **sampling)
    expected = estimator.fit(X, y).predict(X)
    for factor in (2.0**-200, 2.0**-30, 2.0**70):
        np.testing.assert_array_equal(
            estimator.fit(X * factor, y * factor).predict(X * factor), expected * factor
        )


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("argument", "invalid_value"),
    [(name, invalid_value) for name in ("y", "y_val") for invalid_value in (np.nan, np.inf, None)]
    + [
        (name, invalid_value)
        for name in ("sample_weight", "sample_weight_val")
        for invalid_value in (np.nan, np.inf, -1)
    ],
)
def test_invalid_label_or_weight_error_names_argument_and_row(task, argument, invalid_value):
    estimator, X, y = make_problem(task, 200)
    fit_arguments = {"y": y, "y_val": y, "sample_weight": y * 0 + 1, "sample_weight_val": y * 0 + 1}
    fit_arguments[argument] = fit_arguments[argument].astype(
        object if invalid_value is None else float
    )
    fit_arguments[argument][17] = invalid_value
    with pytest.raises(ValueError, match=rf"^{argument} .* row 17"):
        estimator.fit(X, X_val=X, **fit_arguments)
    assert not hasattr(estimator, "n_features_in_")


def test_label_outside_loss_domain_raises():
    with pytest.raises(ValueError, match=r"y is -1 in row 2.*poisson"):
        GBDTRegressor(loss="poisson").fit(np.eye(3), [1, 0, -1])
    with pytest.raises(ValueError, match=r"y_val has the label .*'c'.* in row 1"):
        GBDTClassifier().fit(np.eye(2), ["a", "b"], X_val=np.eye(2), y_val=["a", "c"])


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("parameters", [{}, {"n_estimators": 10, "subsample": 0.5}])
def test_zero_weight_rows_do_not_affect_model(task, parameters):
    estimator, X, y = make_problem(task, 400, **parameters)
    rng = np.random.default_rng(0)
    weights = rng.exponential(size=len(y)) * (rng.random(len(y)) < 0.7)
    has_weight = weights > 0
    X[~has_weight], y[~has_weight] = 1e6 * rng.normal(size=X[~has_weight].shape), 77
    expected = clone(estimator).fit(X[has_weight], y[has_weight], weights[has_weight])
    assert estimator.fit(X, y, weights).model_.to_bytes() == expected.model_.to_bytes()


@pytest.mark.parametrize("task", TASKS)
def test_model_is_invariant_to_weight_scale(task):
    estimator, X, y = make_problem(task, 1000, n_estimators=10, l2_regularization=5)
    weights = np.random.default_rng(0).exponential(size=len(y))
    expected = estimator.fit(X, y, weights).model_.to_bytes()
    for factor in (2.0**-40, 2.0**1000):
        assert estimator.fit(X, y, weights * factor).model_.to_bytes() == expected
    uniform_weight_bytes = estimator.fit(X, y, np.full(len(y), 1 / len(y))).model_.to_bytes()
    assert uniform_weight_bytes == estimator.fit(X, y).model_.to_bytes()


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_outlier_sample_weight_preserves_split_quality(task):
    estimator, X, y = make_problem(task, 4000, n_estimators=100)
    weights = np.ones(2000)
    baseline_score = estimator.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
    weights[0] = 1e6
    assert (
        estimator.fit(X[:2000], y[:2000], weights).score(X[2000:], y[2000:]) > baseline_score - 0.04
    )


def test_outlier_target_preserves_split_quality():
    X, y = make_mixed_table(5000)
    X[0, 0], y[0] = 100, 1e9
    model = GBDTRegressor(250, min_samples_leaf=1, max_bins=5000).fit(X, y)
    assert r2_score(y[1:], model.predict(X[1:])) > 0.9


@pytest.mark.parametrize(
    "labels",
    [["no", "yes"], [False, True], [-(2**62), 2**62 + 1, 2**62], ["é", "b", "a"], [1.0, 2.0, 5.0]],
)
def test_predicted_labels_preserve_values_and_dtype(labels):
    codes = np.arange(90) % len(labels)
    y = np.array(labels)[codes]
    predicted = GBDTClassifier().fit(codes[:, None], y).predict(codes[:, None])
    assert predicted.dtype == y.dtype
    np.testing.assert_array_equal(predicted, y)


def test_single_sample_class_has_probability_column():
    estimator, X, y = make_problem("binary", 500, validation_fraction=0.6)
    y[3] = 9
    probabilities = estimator.fit(X, y).predict_proba(X)
    assert estimator.classes_.tolist() == [0, 1, 9]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities[:, 2].max() > 1e-4


def test_defaults_fit_small_noiseless_dataset():
    X = np.random.default_rng(0).normal(size=(30, 3))
    assert GBDTRegressor().fit(X, 2 * X[:, 0]).score(X, 2 * X[:, 0]) > 0.99
    assert GBDTClassifier().fit(X, X[:, 1] > 0).score(X, X[:, 1] > 0) == 1


@pytest.mark.parametrize("value", [0, 0.1, -3e15])
@pytest.mark.parametrize("row_count", [1, 7, 3000])
def test_constant_target_produces_constant_model(value, row_count):
    X = make_mixed_table(row_count)[0]
    np.testing.assert_array_equal(
        GBDTRegressor().fit(X, np.full(row_count, value)).predict(X), value
    )
    classifier = GBDTClassifier().fit(X, ["a"] * row_count)
    assert set(classifier.predict(X)) == {"a"}
    np.testing.assert_array_equal(classifier.predict_proba(X), np.ones((row_count, 1)))


@pytest.mark.parametrize("class_count", [2, 5])
def test_separable_classes_have_finite_scores_at_high_learning_rate(class_count):
    X = np.random.default_rng(0).random((2000, 2)).round(2)
    y = (X[:, 0] * class_count * 0.999).astype(int)
    model = GBDTClassifier(400, learning_rate=1.0).fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()
    assert model.score(X, y) == 1


def test_classifier_rejects_regression_target():
    X = np.zeros((20_000, 1))
    with pytest.raises(ValueError, match="continuous"):
        GBDTClassifier().fit(X, np.linspace(0, 1, len(X)))
    with pytest.raises(ValueError, match="20000 classes"):
        GBDTClassifier().fit(X, np.arange(len(X)))


def test_fit_exceeding_available_memory_raises():
    row_count = 30_000_000
    X = np.broadcast_to(np.float32(1), (row_count, 1))
    with pytest.raises(MemoryError, match="10000 scores"):
        GBDTClassifier(1).fit(X, np.resize(np.arange(10_000, dtype=np.int16), row_count))


@pytest.mark.parametrize(
    ("non_string_label", "message"), [(np.nan, "missing .* row 1"), (1, "different types")]
)
def test_mixed_label_list_is_not_coerced_to_strings(non_string_label, message):
    with pytest.raises(ValueError, match=message):
        GBDTClassifier().fit(np.eye(4), ["a", non_string_label] * 2)


def test_intervals_and_object_dtype_numbers_are_valid_labels():
    x = np.arange(90)
    for y in (pd.cut(x, 3), (x // 30).astype(object)):
        assert list(GBDTClassifier().fit(x[:, None], y).predict(x[:, None])) == list(y)


def test_diverging_fit_raises():
    estimator, X, y = make_problem("regression", 400, n_estimators=1000, learning_rate=5)
    with pytest.raises(ValueError, match="diverged"):
        estimator.fit(X, y)
