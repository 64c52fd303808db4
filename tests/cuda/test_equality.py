"""Every fit and prediction on the device equals the CPU's, byte for byte."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import bagging
import gbdt
from tests.support import libgbdt
from tests.support.cuda import USES_GPU, get_array_libraries, make_device_array
from tests.support.datasets import TASKS, make_mixed_frame, make_mixed_table, make_problem

# More than one tile of rows. A real device also gets several histogram tasks for each node.
ROW_COUNT = 300_000 if USES_GPU else 2500
FIXED_ROUNDS = {"n_estimators": 3, "max_leaf_nodes": 12}


def assert_same_fit(estimator, X, y, **fit_arguments):
    """Returns the estimator that was fitted on the device."""
    expected = clone(estimator).fit(X, y, **fit_arguments)
    actual = clone(estimator).set_params(device="cuda").fit(X, y, **fit_arguments)
    assert actual.model_.to_bytes() == expected.model_.to_bytes()
    np.testing.assert_equal(actual.history_, expected.history_)
    return actual


def make_regression(row_count=ROW_COUNT):
    return make_problem("regression", row_count)[1:]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"subsample": 0.6, "max_features": 0.5, "max_bins": 600},
        {"subsample": 0.3, "sampling": "gradient", "l1_regularization": 0.1},
        {"random_cuts": True, "l2_regularization": 3, "validation_fraction": 0.2},
        {"max_leaf_nodes": None, "max_depth": 4, "min_samples_leaf": 1},
    ],
    ids=["plain", "uniform_sampling", "gradient_sampling", "random_cuts", "depth_first"],
)
def test_fixed_rounds_fit(task, parameters):
    estimator, X, y = make_problem(task, ROW_COUNT, **FIXED_ROUNDS | parameters)
    weights = np.random.default_rng(0).random(ROW_COUNT) ** 4 if len(parameters) > 2 else None
    assert_same_fit(estimator, X.astype("f4" if parameters else "f8"), y, sample_weight=weights)


@pytest.mark.parametrize(
    "parameters",
    [
        {"loss": "huber", "monotonic_cst": {0: 1, 2: -1}},
        {"loss": "absolute_error", "subsample": 0.5, "sampling": "gradient"},
        {"loss": "quantile", "quantile": [0.2, 0.7]},
        {"loss": "gaussian", "vector_leaves": True},
        {"loss": "gamma", "interaction_cst": [[0, 1, 2]]},
        {"loss": "tweedie", "metric": ["mae", "rmse"]},
        {"loss": lambda y, scores: (scores - y, np.ones_like(y))},
        {"ordered_boosting": True},
        {"random_cuts": True, "split_search": "coarse"},
        {"linear_leaves": True, "validation_fraction": 0.2},
    ],
    ids=lambda parameters: "-".join(parameters),
)
def test_regression_losses_on_a_frame(parameters):
    X, y = make_regression()
    frame = pd.DataFrame(X).assign(few=X[:, 6].astype(str), many=X[:, 0].round(1).astype(str))
    assert_same_fit(gbdt.GBDTRegressor(**FIXED_ROUNDS, **parameters), frame, np.exp(y / 3))


def test_censored_times_with_eval_sets():
    X, y = make_regression(600)
    bounds = np.exp(np.c_[y, y + np.arange(600) % 2] / 3)
    eval_sets = {"first": (X[:99], bounds[:99]), "last": (X[-50:], bounds[-50:])}
    assert_same_fit(gbdt.GBDTRegressor(**FIXED_ROUNDS, loss="aft"), X, bounds, eval_sets=eval_sets)


@pytest.mark.parametrize(
    "parameters",
    [
        {"grow_policy": "depthwise", "max_features_per_tree": 0.5, "split_search": "coarse"},
        {"max_features_per_tree": 0.7, "max_features_per_level": 0.6, "min_hessian_leaf": 20},
        {"max_delta_step": 0.8, "learning_rate": [0.5, 0.3, 0.1]},
        {"dropout_rate": 0.6, "dropout_unit": "tree", "validation_fraction": 0.2},
    ],
    ids=lambda parameters: "-".join(parameters),
)
def test_tree_parameters_and_dropout(parameters):
    assert_same_fit(*make_problem("multiclass", ROW_COUNT, **FIXED_ROUNDS | parameters))


def test_losses_with_dependencies_between_rows():
    X, y = make_regression(3000)
    rng = np.random.default_rng(0)
    survival_labels = np.column_stack([np.exp(y / 3), rng.random(len(y)) < 0.7])
    assert_same_fit(gbdt.GBDTRegressor(loss="cox", **FIXED_ROUNDS), X, survival_labels)
    query_ids = rng.integers(0, 100, len(y))
    assert_same_fit(gbdt.GBDTRanker(**FIXED_ROUNDS), X, y.clip(0), qid=query_ids)


@pytest.mark.parametrize("parameters", [{}, {"vector_leaves": True}, {"sketch_size": 2}], ids=str)
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_many_classes(parameters, n_jobs):
    X, y = make_regression()
    labels = pd.qcut(y, 12, labels=False)
    estimator = gbdt.GBDTClassifier(
        2, max_leaf_nodes=5, n_jobs=n_jobs, categorical_features=[6], **parameters
    )
    assert_same_fit(estimator.set_params(metric=["log_loss", "accuracy"]), X, labels)


def test_several_targets_with_an_offset_and_a_validation_set():
    X, y = make_regression()
    targets, offset = np.column_stack([y, 1000 * np.sin(y)]), np.cos(y)
    validation = {"X_val": X[:700], "y_val": targets[:700], "offset_val": offset[:700]}
    estimator = gbdt.GBDTRegressor(**FIXED_ROUNDS, metric=["mse", "mae"])
    assert_same_fit(estimator, X, targets, offset=offset, **validation)


def test_binary_metrics():
    estimator, X, y = make_problem("binary", ROW_COUNT, **FIXED_ROUNDS)
    estimator.set_params(metric=["accuracy", "auc", "log_loss"], validation_fraction=0.3)
    assert_same_fit(estimator, X, y, sample_weight=1 + np.arange(ROW_COUNT) % 3)


@pytest.mark.parametrize("outlier", [3e4, 1e30])
def test_outlier_gradients(outlier):
    X, y = make_regression()
    y[::200] = outlier
    assert_same_fit(gbdt.GBDTRegressor(**FIXED_ROUNDS, metric="mse"), X, y)


@pytest.mark.parametrize("split_search", ["exact", "coarse"])
def test_several_feature_groups(split_search):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROW_COUNT, 70)).astype("f4")
    y = X[:, 3] + X[:, 40] * X[:, 69] + np.sin(3 * X[:, 5:30]).sum(axis=1)
    X[rng.random(X.shape) < 0.05] = np.nan
    X[:, 66] = X[:, 3]  # ties with a feature of another group
    assert_same_fit(gbdt.GBDTRegressor(6, max_leaf_nodes=7, split_search=split_search), X, y)


def test_tables_without_a_valid_split():
    estimator = gbdt.GBDTRegressor(2)
    assert_same_fit(estimator, np.ones((50, 2)), np.arange(50))
    assert_same_fit(estimator, np.arange(100.0).reshape(50, 2), np.ones(50))
    assert_same_fit(estimator, [[1.0]], [2.0])


def test_warm_start():
    X, y = make_regression()
    estimators = [
        gbdt.GBDTRegressor(2, warm_start=True, device=device).fit(X, y)
        for device in ("cpu", "cuda")
    ]
    expected, actual = (each.set_params(n_estimators=4).fit(X, y).model_ for each in estimators)
    assert actual.to_bytes() == expected.to_bytes()


def test_dataset_input():
    X, y = make_regression()
    assert_same_fit(gbdt.GBDTRegressor(**FIXED_ROUNDS), gbdt.Dataset(X), y)


def test_default_fit_and_its_predictions():
    frame, y = make_mixed_frame(30_000 if USES_GPU else 300)
    parameters = {} if USES_GPU else {"learning_rate": 0.6, "max_leaf_nodes": 3}
    model = assert_same_fit(gbdt.GBDTRegressor(**parameters), frame, y).model_
    assert model.predict(frame, device="cuda").tobytes() == model.predict(frame).tobytes()


def test_c_api_fit():
    X, y = make_regression()
    expected = gbdt.GBDTRegressor(**FIXED_ROUNDS).fit(X, y).model_
    examples = libgbdt.make_examples(libgbdt.make_dense_table(X), y)
    model = libgbdt.train(0, examples, device="cuda", **FIXED_ROUNDS)
    assert libgbdt.serialize_model(model) == expected.to_bytes()


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("layout", ["row_major", "column_major", "strided", "integers"])
def test_prediction(task, layout):
    estimator, X, y = make_problem(task, 1500, n_estimators=5, categorical_features=[6])
    score_count = 4 if task == "multiclass" else 1
    model = estimator.fit(X, y, offset=np.zeros((len(y), score_count))).model_
    X = make_mixed_table(ROW_COUNT, seed=1)[0]
    X[::7, 6] = 99  # an unseen category
    table = {
        "row_major": X.astype("f4"),
        "column_major": np.asfortranarray(X),
        "strided": np.repeat(X, 3, axis=1)[::-2, ::3],
        "integers": np.nan_to_num(X, posinf=9, neginf=-9).clip(-99, 99).astype("i2"),
    }[layout]
    offset = np.linspace(-1, 1, len(table) * score_count).reshape(-1, score_count)
    for predict in [model.predict, model.predict_raw] + [model.predict_proba] * (
        model.classes is not None
    ):
        expected = predict(table, offset=offset)
        np.testing.assert_array_equal(
            predict(table, offset=offset, device="cuda"), expected, strict=True
        )


def test_forest_prediction():
    X, y = make_regression(1500)
    labels = pd.qcut(y, 20, labels=False)
    model = bagging.RandomForestClassifier(5).fit(X, labels).model_
    np.testing.assert_array_equal(model.predict_proba(X, device="cuda"), model.predict_proba(X))


@pytest.mark.parametrize("library", get_array_libraries())
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("index", [np.s_[:], np.s_[1::2, 1:]], ids=["contiguous", "strided"])
def test_device_arrays_are_read_in_place(library, dtype, index):
    # The bin thresholds of this many rows come from a sample, which misses the rare value.
    X, y = make_regression(70_000)
    X, y = X.astype(dtype), y[index if isinstance(index, slice) else index[0]]
    X[:, 3] = 0
    X[[11, 13], 3] = 1, 2
    y[[5, 11]] = 50
    parameters = {"n_estimators": 1, "max_leaf_nodes": 6, "min_samples_leaf": 1}
    expected = gbdt.GBDTRegressor(**parameters).fit(X[index], y, X_val=X[index], y_val=y)
    device_X, device_y = make_device_array(library, X, index), make_device_array(library, y)
    actual = gbdt.GBDTRegressor(**parameters, device="cuda")
    actual.fit(device_X, device_y, X_val=device_X, y_val=device_y)
    assert actual.model_.to_bytes() == expected.model_.to_bytes()
    np.testing.assert_equal(actual.history_, expected.history_)
    np.testing.assert_array_equal(actual.predict(device_X), expected.predict(X[index]))
    assert getattr(device_X, "host_copy_count", 0) == 0


@pytest.mark.parametrize("library", get_array_libraries())
@pytest.mark.parametrize(
    "reason", ["cpu", "categories", "zero_weights", "class_weight", "integers"]
)
def test_device_arrays_that_need_a_host_copy(library, reason):
    estimator, X, y = make_problem("multiclass", 1000, **FIXED_ROUNDS)
    X = np.nan_to_num(X).clip(-99, 99).astype("i4") if reason == "integers" else X
    weights = np.arange(len(y)) % 3 + (reason != "zero_weights")
    if reason == "categories":
        estimator.set_params(categorical_features=[6])
    if reason == "class_weight":
        estimator.set_params(class_weight={0: 0, 1: 1, 2: 1, 3: 2})
    expected = clone(estimator).fit(X, y, weights)
    device_X, device_y, device_weights = (make_device_array(library, a) for a in (X, y, weights))
    estimator.set_params(device="cpu" if reason == "cpu" else "cuda")
    estimator.fit(device_X, device_y, device_weights)
    assert estimator.model_.to_bytes() == expected.model_.to_bytes()
    np.testing.assert_array_equal(estimator.predict_proba(device_X), expected.predict_proba(X))
    np.testing.assert_array_equal(estimator.shap_values(device_X), expected.shap_values(X))
    assert estimator.score(device_X, device_y, device_weights) == expected.score(X, y, weights)


def test_pickle_keeps_the_device():
    X, y = make_regression(500)
    estimator = gbdt.GBDTRegressor(2, device="cuda:0").fit(X, y)
    restored = pickle.loads(pickle.dumps(estimator))
    assert restored.device == "cuda:0"
    np.testing.assert_array_equal(restored.predict(X), estimator.predict(X))
