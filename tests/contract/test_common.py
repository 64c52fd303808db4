"""The contract common to all estimators, parametrized by estimator family."""

import os
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.metrics import r2_score

import gbdt
from tests.support.datasets import make_mixed_table
from tests.support.estimators import (
    FAMILIES,
    FRAME,
    NATIVE_FAMILIES,
    SIGNAL,
    fit_clone,
    make_estimator,
    predict_scores,
    set_nested_params,
)
from tests.support.subprocesses import run_preloaded_python


def parametrize_estimators(families=FAMILIES, suffixes=("Regressor", "Classifier")):
    cases = [(family, suffix) for family in families for suffix in suffixes]
    return pytest.mark.parametrize("estimator", cases, ids=" ".join, indirect=True)


parametrize_regressors = partial(parametrize_estimators, suffixes=["Regressor"])
parametrize_classifiers = partial(parametrize_estimators, suffixes=["Classifier"])


@pytest.fixture
def estimator(request):
    return make_estimator(*request.param)


TABLE = make_mixed_table(300)[0]
ALTERNATING_SIGNS = np.tile([-1.0, 1.0], 100)


@parametrize_estimators()
def test_columns_match_by_name_and_categories_by_value_in_every_container(estimator):
    frame = FRAME.rename(columns={"x": "длина $x$"}).assign(none=np.nan, one="a", flag=SIGNAL > 1)
    fitted = fit_clone(estimator, frame, SIGNAL)
    expected = predict_scores(fitted, frame)
    assert np.corrcoef(expected, SIGNAL)[0, 1] > 0.6
    recoded = frame.astype({"few": pd.CategoricalDtype(["z", "c", "b", "a"])})
    for X_test in pl.from_pandas(frame), pa.table(frame), recoded.iloc[:, ::-1].assign(extra=1):
        assert_array_equal(predict_scores(fitted, X_test), expected)
    assert_array_equal(
        predict_scores(fit_clone(estimator, pl.from_pandas(frame), SIGNAL), frame), expected
    )
    with pytest.raises(ValueError, match="'few'"):
        fitted.predict(frame.drop(columns="few"))
    with pytest.raises(ValueError, match="'z'"):
        fitted.predict(frame.assign(z="text"))
    with pytest.raises(ValueError, match="'z'"):
        fit_clone(estimator, pd.concat([frame, frame.z], axis=1), SIGNAL)
    with pytest.raises(ValueError, match="'z'"):
        fit_clone(estimator, frame.assign(z=[[1]] * len(frame)), SIGNAL)


@parametrize_estimators()
def test_unseen_categories_get_identical_scores(estimator):
    categories = np.array(["b", "d", "f"] * 70)
    fitted = fit_clone(estimator, pd.DataFrame({"x": categories}), (categories == "d") - 0.5)
    assert np.ptp(predict_scores(fitted, pd.DataFrame({"x": ["a", "c", "z"]}))) == 0


@parametrize_estimators()
@pytest.mark.parametrize("majority_side", [-1, 1])
def test_nan_unseen_in_training_goes_to_child_with_larger_weight(estimator, majority_side):
    x = np.repeat([majority_side, -majority_side], [160, 40])
    actual = predict_scores(
        fit_clone(estimator, x[:, None] + 5.0, x), np.array([[np.nan], [majority_side + 5]])
    )
    assert actual[0] == pytest.approx(actual[1], abs=0.01)


@parametrize_estimators()
def test_missingness_split_sends_all_non_missing_values_to_one_child(estimator):
    x = np.where(ALTERNATING_SIGNS > 0, np.nan, np.linspace(-1, 1, 200))[:, None]
    X_test = np.array([-np.inf, -100, 0, 100, np.inf, np.nan])[:, None]
    *non_missing_scores, missing_score = predict_scores(
        fit_clone(estimator, x, ALTERNATING_SIGNS), X_test
    )
    assert np.ptp(non_missing_scores) < 0.05 * (missing_score - non_missing_scores[2])


@parametrize_classifiers()
def test_timestamps_keep_second_precision_and_predict_in_any_unit(estimator):
    seconds = 1_700_000_000 + np.arange(1200) % 60
    labels = seconds % 1000 >= 30
    fitted = clone(estimator).fit(pd.DataFrame({"t": seconds.astype("M8[s]")}), labels)
    for X_test in seconds, seconds.astype(float), seconds.astype("M8[s]").astype("M8[ns]"):
        assert_array_equal(fitted.predict(pd.DataFrame({"t": X_test})), labels)


@parametrize_estimators()
def test_sparse_and_dense_agree(estimator):
    X = np.nan_to_num(TABLE) * (np.arange(TABLE.size).reshape(TABLE.shape) % 3 == 0)
    expected = predict_scores(fit_clone(estimator, X, SIGNAL), X)
    explicit_zero_matrix = sparse.csr_array(
        np.where(np.arange(X.shape[1]) % 2, X, X + 1e9 * (X == 0))
    )
    explicit_zero_matrix.data[explicit_zero_matrix.data == 1e9] = 0
    assert_array_equal(
        predict_scores(fit_clone(estimator, sparse.csc_array(X), SIGNAL), explicit_zero_matrix),
        expected,
    )


@parametrize_regressors()
def test_score_is_invariant_to_feature_and_target_scale(estimator):
    X, y = make_mixed_table(700)
    baseline_score = r2_score(y[500:], fit_clone(estimator, X[:500], y[:500]).predict(X[500:]))
    X *= 1e-40
    for scale, shift in (1e-9, 0), (1e20, 0), (1, 1e9):
        actual = fit_clone(estimator, X[:500], y[:500] * scale + shift).predict(X[500:])
        assert r2_score(y[500:], (actual - shift) / scale) == pytest.approx(
            baseline_score, abs=0.04
        )


@parametrize_estimators()
def test_invalid_label_or_weight_error_names_argument_and_row(estimator):
    for name, invalid_value in (
        ("y", np.nan),
        ("y", np.inf),
        ("sample_weight", -1),
        ("sample_weight", np.nan),
    ):
        fit_arguments = {"y": (SIGNAL > 0) * 1.0, "sample_weight": np.ones(len(SIGNAL))}
        fit_arguments[name][17] = invalid_value
        with pytest.raises(ValueError, match=rf"^{name} .* row 17"):
            estimator.fit(TABLE, **fit_arguments)
    assert not hasattr(estimator, "n_features_in_")


@parametrize_estimators()
def test_model_is_invariant_to_zero_weight_rows_and_weight_scale(estimator):
    weights = np.arange(len(FRAME)) % 4 * 1.0
    has_weight = weights > 0
    corrupted_frame = FRAME.assign(
        x=FRAME.x.where(has_weight, 1e6), many=FRAME.many.where(has_weight, "new")
    )
    actual = fit_clone(
        estimator, corrupted_frame, np.where(has_weight, SIGNAL, 77), weights / 2**20
    )
    expected = fit_clone(estimator, FRAME[has_weight], SIGNAL[has_weight], weights[has_weight])
    assert_array_equal(predict_scores(actual, FRAME), predict_scores(expected, FRAME))


# AdaBoost correctly stops after one tree: fitting the outlier row makes the weighted error near 0.
@parametrize_regressors([family for family in FAMILIES if family != "adaboost"])
def test_outlier_sample_weight_preserves_split_quality(estimator):
    X, y = make_mixed_table(1300)
    baseline_score, outlier_score = (
        fit_clone(estimator, X[:1000], y[:1000], np.append(first_weight, np.ones(999))).score(
            X[1000:], y[1000:]
        )
        for first_weight in (1, 1e6)
    )
    assert outlier_score > baseline_score - 0.15


@parametrize_classifiers()
@pytest.mark.parametrize("labels", [["no", "é", "lone"], [-(2**62), 2**62 + 1, 2**62]])
def test_labels_are_preserved_and_single_sample_class_has_probability_column(estimator, labels):
    codes = np.append(np.arange(99) % 2, 2)
    y = np.array(labels)[codes]
    fitted = estimator.fit(codes[:, None], y)
    assert_array_equal(fitted.predict(codes[:, None])[:99], y[:99], strict=True)
    assert_array_equal(fitted.classes_, np.unique(y))
    np.testing.assert_allclose(fitted.predict_proba(codes[:, None]) @ np.ones(3), 1)


@parametrize_classifiers(NATIVE_FAMILIES)
def test_model_preserves_uint64_labels(estimator):
    y = np.array([1, 2**63 + 1, 2**63 + 2], np.uint64)[np.arange(90) % 3]
    model = estimator.fit(np.arange(90)[:, None] % 3, y).model_
    assert_array_equal(model.predict([[0], [1], [2]]), y[:3], strict=True)


@parametrize_regressors()
def test_integer_column_names_are_matched(estimator):
    frame = pd.DataFrame(TABLE)
    fitted = fit_clone(estimator, frame, SIGNAL)
    assert_array_equal(fitted.predict(frame.iloc[:, ::-1]), fitted.predict(frame))


@parametrize_regressors(["bagging", "boosting"])
def test_unsupported_dataset_parameter_raises(estimator):
    with pytest.raises(ValueError, match="categorical_features is not passed to base estimators"):
        estimator.fit(
            gbdt.Dataset(ALTERNATING_SIGNS[:, None], categorical_features=[0]), ALTERNATING_SIGNS
        )


@parametrize_regressors(["booster", "default", "boosting"])
def test_predict_rejects_offset_if_trained_without_offset(estimator):
    with pytest.raises(ValueError, match="without an offset"):
        estimator.fit(TABLE, SIGNAL).predict(TABLE, offset=1)


@parametrize_estimators()
def test_fits_small_noiseless_dataset_and_constant_target(estimator):
    X = np.random.default_rng(0).normal(size=(30, 3))
    y = X[:, 0] > 0 if is_classifier(estimator) else X[:, 0]
    assert estimator.fit(X, y).score(X, y) > 0.85
    np.testing.assert_allclose(estimator.fit(X, np.full(30, 3)).predict(X), 3, rtol=1e-12)


@parametrize_estimators()
def test_misspelled_parameter_error_suggests_correct_name(estimator):
    with pytest.raises((TypeError, ValueError), match="random_state"):
        type(estimator)(random_stat=1)
    with pytest.raises(ValueError, match="random_state"):
        estimator.set_params(random_stat=1)
    with pytest.raises(TypeError, match="did you mean 'sample_weight'"):
        estimator.fit([[0], [1]], [0, 1], sample_weights=[1, 1])
    with pytest.raises(TypeError, match="is a constructor parameter"):
        estimator.fit([[0], [1]], [0, 1], random_state=1)


@pytest.mark.parametrize(
    ("foreign_name", "expected_name"),
    [("eval_set", "X_val"), ("base_margin", "offset"), ("cat_features", "categorical_features")],
)
def test_foreign_fit_argument_error_suggests_equivalent(foreign_name, expected_name):
    with pytest.raises(TypeError, match=f"use '{expected_name}'"):
        gbdt.GBDTRegressor().fit([[0], [1]], [0, 1], **{foreign_name: []})


@parametrize_estimators(["booster", "default", "forest", "extra trees"])
def test_leaves_satisfy_min_samples_leaf(estimator):
    X, y = make_mixed_table(1000)
    leaves = fit_clone(estimator.set_params(min_samples_leaf=50), X, y - 1).apply(X)
    assert min(np.bincount(tree).min() for tree in leaves.T) >= 50


@parametrize_estimators(["booster", "default", "forest", "extra trees", "stack"])
def test_predictions_satisfy_monotonic_constraint(estimator):
    fitted = fit_clone(set_nested_params(estimator, monotonic_cst={"x": -1}), FRAME, SIGNAL)
    curves = [predict_scores(fitted, FRAME.assign(x=x)) for x in np.linspace(-3, 3, 15)]
    assert (np.diff(curves, axis=0) <= 0).all()


@parametrize_regressors(["default", "forest", "extra trees", "stack", "bagging"])
def test_id_column_does_not_inflate_out_of_sample_score(estimator):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": np.arange(600).astype(str), "x": rng.normal(size=600)})
    y = rng.normal(size=600)
    fitted = fit_clone(set_nested_params(estimator, bootstrap=True, oob_score=True), X, y)
    if hasattr(fitted, "leaderboard_"):
        assert fitted.leaderboard_[-1]["loss"] > 0.98 * y.std()
    else:
        oof_predictions = getattr(
            fitted, "oof_prediction_", getattr(fitted, "oob_prediction_", None)
        )
        has_prediction = ~np.isnan(oof_predictions)
        assert r2_score(y[has_prediction], oof_predictions[has_prediction]) < 0.02


@parametrize_estimators()
def test_predictions_are_independent_of_threads_pickling_and_concurrent_fits(estimator):
    expected = predict_scores(
        fit_clone(set_nested_params(estimator, n_jobs=1), FRAME, SIGNAL), FRAME
    )
    set_nested_params(estimator, n_jobs=3)

    def fit_and_predict(_):
        return predict_scores(
            pickle.loads(pickle.dumps(fit_clone(estimator, FRAME, SIGNAL))), FRAME
        )

    with ThreadPoolExecutor(3) as pool:
        for actual in pool.map(fit_and_predict, range(3)):
            assert_array_equal(actual, expected)


def test_forked_child_fits_and_predicts():
    code = """
        import os
        import numpy as np
        from tests.support.estimators import *
        def fit_and_predict():
            models = (make_estimator(family, "Regressor") for family in FAMILIES)
            fitted = (fit_clone(set_nested_params(e, n_jobs=2), FRAME, SIGNAL) for e in models)
            return [predict_scores(estimator, FRAME) for estimator in fitted]
        expected = fit_and_predict()
        if os.fork() == 0:
            os._exit(int(not np.array_equal(fit_and_predict(), expected)))
        print(os.wait()[1])
    """
    assert run_preloaded_python(code) == "0"


@parametrize_regressors()
def test_sigint_interrupts_promptly_and_preserves_fitted_model(estimator):
    expected = estimator.fit(TABLE, SIGNAL).predict(TABLE)
    X = np.random.default_rng(0).random((100_000, 14))
    set_nested_params(estimator, n_estimators=1000, learning_rate=0.01, n_jobs=1)
    timer, start = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)), time.monotonic()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            estimator.fit(X, X[:, 0] + X[::-1, 1])
    finally:
        timer.cancel()
    assert time.monotonic() - start < 1.3
    assert_array_equal(estimator.predict(TABLE), expected)


@parametrize_estimators(NATIVE_FAMILIES)
def test_model_file_round_trips_and_corruption_is_detected(estimator, tmp_path):
    fitted = fit_clone(estimator, FRAME, SIGNAL)
    fitted.save(path := tmp_path / "model")
    assert_array_equal(gbdt.load(path).predict(FRAME), fitted.predict(FRAME))
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    with pytest.raises(ValueError, match="cannot load"):
        gbdt.load(path)


# AdaBoost's weighted median is not additive.
@parametrize_regressors([family for family in NATIVE_FAMILIES if family != "adaboost"])
def test_shap_values_sum_to_prediction(estimator):
    fitted = fit_clone(estimator, FRAME, SIGNAL)
    sums = fitted.shap_values(FRAME).sum(axis=1) + fitted.model_.expected_value()
    np.testing.assert_allclose(sums, fitted.predict(FRAME), atol=1e-6)


@parametrize_classifiers()
def test_classifier_rejects_regression_target(estimator):
    with pytest.raises(ValueError, match="continuous"):
        estimator.fit(TABLE, SIGNAL)
