"""AdaBoost, with native trees and with custom base estimators."""

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import gbdt
from gbdt import AdaBoostClassifier, AdaBoostRegressor
from tests.support.datasets import make_low_cardinality_table

X, SIGNAL, WEIGHTS = make_low_cardinality_table(1500)
STUMP = DecisionTreeClassifier(max_depth=1)


@pytest.mark.parametrize("base_estimator", [None, STUMP])
@pytest.mark.parametrize("class_edges", [[1], [0.3, 1, 1.8]])
def test_samme_matches_sklearn(base_estimator, class_edges):
    y = np.array(list("abcd"))[np.digitize(SIGNAL, class_edges)]
    model = AdaBoostClassifier(base_estimator, n_estimators=12, learning_rate=0.7).fit(
        X, y, WEIGHTS
    )
    sklearn_model = ensemble.AdaBoostClassifier(n_estimators=12, learning_rate=0.7).fit(
        X, y, WEIGHTS
    )
    for name in ("estimator_weights_", "estimator_errors_", "feature_importances_"):
        np.testing.assert_allclose(getattr(model, name), getattr(sklearn_model, name), atol=1e-9)
    for name in ("predict_proba", "decision_function"):
        np.testing.assert_allclose(
            getattr(model, name)(X), getattr(sklearn_model, name)(X), atol=1e-9
        )
        stages = (
            list(getattr(estimator, f"staged_{name}")(X)) for estimator in (model, sklearn_model)
        )
        np.testing.assert_allclose(*stages, atol=1e-9)
    np.testing.assert_array_equal(model.predict(X), sklearn_model.predict(X))
    assert list(model.staged_score(X, y)) == list(sklearn_model.staged_score(X, y))


@pytest.mark.parametrize("base_estimator", [None, DecisionTreeRegressor(max_depth=3)])
@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
def test_adaboost_r2_matches_reference_algorithm(base_estimator, loss):
    loss_functions = {
        "linear": lambda e: e,
        "square": np.square,
        "exponential": lambda e: 1 - np.exp(-e),
    }
    weights, predictions, estimator_weights = WEIGHTS / WEIGHTS.sum(), [], []
    for _ in range(7):
        predictions.append(DecisionTreeRegressor(max_depth=3).fit(X, SIGNAL, weights).predict(X))
        losses = loss_functions[loss](
            abs(predictions[-1] - SIGNAL) / abs(predictions[-1] - SIGNAL).max()
        )
        beta = weights @ losses / (1 - weights @ losses)
        estimator_weights.append(-np.log(beta))
        weights = weights * beta ** (1 - losses) / (weights @ beta ** (1 - losses))
    model = AdaBoostRegressor(base_estimator, n_estimators=7, loss=loss).fit(X, SIGNAL, WEIGHTS)
    np.testing.assert_allclose(model.estimator_weights_, estimator_weights, rtol=1e-6)
    medians = np.quantile(
        predictions, 0.5, axis=0, weights=estimator_weights, method="inverted_cdf"
    )
    np.testing.assert_allclose(model.predict(X), medians, atol=1e-6)
    np.testing.assert_array_equal(list(model.staged_predict(X))[-1], model.predict(X))
    assert model.predict(X[:1]) == model.predict(X)[0]


def test_estimator_without_sample_weight_is_fitted_on_resampled_rows():
    model = AdaBoostRegressor(KNeighborsRegressor(30), n_estimators=4).fit(X, SIGNAL)
    unique_row_counts = [
        len(np.unique(base_estimator._fit_X, axis=0)) for base_estimator in model.estimators_
    ]
    assert unique_row_counts[0] > unique_row_counts[-1]
    with pytest.raises(TypeError, match="pickle"):
        model.save("unwritten.gbdt")


@pytest.mark.parametrize("learning_rate", [1, 50, 1e6])
@pytest.mark.parametrize("y", [X[:, 1], (X[:, 0] > 99) ^ (X[:, 3] > 40), SIGNAL > 1, np.ones(1500)])
def test_estimator_weights_and_raw_scores_are_finite(y, learning_rate):
    classifier = AdaBoostClassifier(learning_rate=learning_rate, max_depth=2).fit(X, y)
    regressor = AdaBoostRegressor(learning_rate=learning_rate).fit(X, y)
    for model in (classifier, regressor):
        assert np.isfinite(model.estimator_weights_).all()
        assert np.isfinite(gbdt.Model.from_bytes(model.model_.to_bytes()).predict_raw(X)).all()
    np.testing.assert_allclose(classifier.predict_proba(X).sum(axis=1), 1)


def test_base_estimator_with_zero_error_determines_predictions():
    y = (X[:, 0] > 99) ^ (X[:, 3] > 40)
    model = AdaBoostClassifier(max_depth=2).fit(X, y)
    assert model.estimator_errors_[-1] == 0
    assert model.score(X, y) == 1


def test_native_tree_parameter_is_rejected_with_a_custom_estimator():
    with pytest.raises(ValueError, match="max_depth applies only to native trees"):
        AdaBoostClassifier(STUMP, max_depth=2).fit(X, SIGNAL > 1)
