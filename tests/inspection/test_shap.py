"""SHAP values, against the definition and against LightGBM."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import gbdt
from bagging import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from gbdt import AdaBoostClassifier, AdaBoostRegressor, GBDTClassifier, GBDTRegressor
from gbdt._cli import main
from stacking import StackingClassifier, StackingRegressor
from tests.support import libgbdt
from tests.support.datasets import make_mixed_frame, make_problem
from tests.support.shapley import compute_exact_shapley_values
from tests.support.subprocesses import run_preloaded_python


def make_small_table(row_count=400):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(row_count, 4)), rng.integers(0, 5, row_count)])
    y = X[:, 0] * X[:, 1] + np.sin(X[:, 2]) + X[:, 4] % 2 * X[:, 0]
    X[rng.random(row_count) < 0.15, 1] = np.nan
    return X, y


def compute_path_dependent_score(model, row, coalition):
    """Sum the trees; a split on a column outside `coalition` averages its children by cover."""
    total = np.zeros(np.size(model.expected_value()))
    for tree in model.trees():

        def evaluate_subtree(node, tree=tree):
            if node < 0:
                return tree["value"][~node], tree["cover"][~node]
            (left, left_cover), (right, right_cover) = (
                evaluate_subtree(tree["left"][node]),
                evaluate_subtree(tree["right"][node]),
            )
            value = row[tree["column"][node]]
            if tree["column"][node] not in coalition:
                return (left_cover * left + right_cover * right) / (
                    left_cover + right_cover
                ), left_cover + right_cover
            if np.isnan(value):
                goes_left = tree["missing_left"][node]
            elif node in tree["left_levels"]:
                goes_left = value in tree["left_levels"][node]
            else:
                goes_left = value <= tree["threshold"][node]
            return left if goes_left else right, left_cover + right_cover

        values = evaluate_subtree(0 if len(tree["left"]) else -1)[0]
        total[tree["first_output"] : tree["first_output"] + len(values)] += values
    return total / model._to_graph()["nodes"][-2]["divisor"]


MODELS = {
    "booster": lambda X, y: GBDTRegressor(4, categorical_features=[4]).fit(X, y),
    "classes": lambda X, y: GBDTClassifier(2, max_leaf_nodes=8).fit(X, np.digitize(y, [-0.5, 0.5])),
    "vector": lambda X, y: GBDTRegressor(3, vector_leaves=True).fit(X, np.column_stack([y, y * y])),
    "forest": lambda X, y: RandomForestClassifier(2, random_state=0).fit(X, np.digitize(y, [0, 1])),
    "adaboost": lambda X, y: AdaBoostClassifier(n_estimators=4, max_depth=3).fit(X, y > 0),
}


@pytest.mark.parametrize("kind", MODELS)
def test_path_dependent_values_and_interactions_match_enumeration(kind):
    X, y = make_small_table()
    model, rows = MODELS[kind](X, y).model_, X[[0, 1, np.isnan(X[:, 1]).argmax()]]
    results = zip(model.shap_values(rows), model.shap_values(rows, interactions=True), strict=True)
    for row, (values, interactions) in zip(rows, results, strict=True):
        expected = compute_exact_shapley_values(
            lambda s, row=row: compute_path_dependent_score(model, row, s), 5
        )
        np.testing.assert_allclose(values, expected[0], atol=1e-12)
        np.testing.assert_allclose(interactions, expected[1], atol=1e-12)


@pytest.mark.parametrize("kind", [*MODELS, "target_encoding"])
def test_background_values_match_enumeration(kind):
    X, y = make_small_table()
    if kind == "target_encoding":
        X[:, 4] += 5 * (np.arange(len(X)) % 9)
    model, background = MODELS.get(kind, MODELS["booster"])(X, y).model_, X[100:121]
    for row in X[:3]:

        def compute_mean_score(coalition, row=row):
            hybrid_rows = np.where([j in coalition for j in range(5)], row, background)
            return model.predict_raw(hybrid_rows).mean(axis=0)

        for interactions, expected in enumerate(
            compute_exact_shapley_values(compute_mean_score, 5)
        ):
            values = model.shap_values(
                [row], background=background, interactions=bool(interactions)
            )
            np.testing.assert_allclose(values[0], expected, atol=1e-12)
        np.testing.assert_allclose(model.expected_value(background), compute_mean_score(()))


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_imported_model_values_match_lightgbm(task):
    _, X, y = make_problem(task, 2000)
    estimator_class = lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier
    booster = (
        estimator_class(n_estimators=15, verbose=-1).fit(X, y, categorical_feature=[6]).booster_
    )
    expected = booster.predict(X[:700], pred_contrib=True).reshape(700, -1, X.shape[1] + 1)
    model = gbdt.from_lightgbm(booster)
    np.testing.assert_allclose(
        np.atleast_3d(model.shap_values(X[:700])), expected[..., :-1].swapaxes(1, 2), atol=1e-10
    )
    np.testing.assert_allclose(model.expected_value(), expected[0, :, -1])


def make_deep_tree_model(depth, column_count):
    """Return a one-tree model in which the left child of every split is a leaf."""
    rng = np.random.default_rng(0)
    tree = {
        "slot": np.arange(depth) % column_count,
        "threshold": rng.uniform(-3, -2, depth),
        "left": -1 - np.arange(depth),
        "right": np.append(np.arange(1, depth), -1 - depth),
        "set": np.full(depth, -1),
        "cover": np.exp(rng.uniform(-20, 5, depth + 1)),
        "value": rng.normal(size=depth + 1),
    }
    nodes = [
        {"kind": "ensemble", "start": [0], "trees": [tree]},
        {"kind": "link", "inputs": [column_count]},
    ]
    return gbdt.Model._from_graph({"schema": {"fields": [{}] * column_count}, "nodes": nodes})


@pytest.mark.parametrize(("depth", "column_count"), [(200, 200), (200, 7), (2000, 60)])
def test_values_sum_to_predictions_in_deep_trees(depth, column_count):
    model, X = (
        make_deep_tree_model(depth, column_count),
        np.random.default_rng(1).normal(size=(20, column_count)),
    )
    assert model.apply(X).max() > 150
    total = model.shap_values(X).sum(axis=1) + model.expected_value()
    np.testing.assert_allclose(total, model.predict(X), atol=1e-11)


@pytest.mark.parametrize(
    "estimator",
    [
        GBDTRegressor(),
        GBDTRegressor(20, loss="gaussian"),
        ExtraTreesRegressor(5),
        StackingRegressor(
            [("a", GBDTRegressor(9)), ("b", RandomForestRegressor(3))], "linear", cv=2
        ),
    ],
)
def test_values_sum_to_raw_scores_with_derived_features_and_in_a_stack(estimator):
    X, y = make_mixed_frame(1500)
    model = estimator.fit(X, y).model_
    values = estimator.shap_values(X[:600])
    np.testing.assert_allclose(
        values.sum(axis=1) + estimator.expected_value(), model.predict_raw(X[:600]), atol=1e-10
    )
    np.testing.assert_allclose(
        estimator.shap_values(X[:9], interactions=True).sum(axis=2), values[:9], atol=1e-10
    )
    np.testing.assert_array_equal(
        model.shap_values(pl.from_pandas(X[:600].iloc[:, ::-1]), n_jobs=1), values
    )
    np.testing.assert_array_equal(model.shap_values(X[5:6]), values[5:6])


def test_sparse_rows_and_every_instruction_set_give_the_same_values():
    estimator, X, y = make_problem("multiclass", 600, n_estimators=5)
    values = estimator.fit(X, y).shap_values(X)
    np.testing.assert_array_equal(estimator.shap_values(sparse.csr_array(X)), values)
    assert estimator.shap_values(X[:0]).shape == (0, 14, 4)
    source = """
        from tests.support.datasets import make_problem
        estimator, X, y = make_problem("multiclass", 600, n_estimators=5)
        print(abs(estimator.fit(X, y).shap_values(X)).sum().hex())"""
    for simd in ("scalar", "baseline"):
        assert run_preloaded_python(source, GBDT_SIMD=simd) == abs(values).sum().hex()


@pytest.mark.parametrize(
    "estimator",
    [
        AdaBoostRegressor(n_estimators=3),
        StackingClassifier([("a", GBDTClassifier(5))], cv=2),
        StackingRegressor([("a", GBDTRegressor(5))], GBDTRegressor(5), cv=2),
    ],
)
def test_non_additive_model_is_rejected(estimator):
    X, y = make_small_table()
    with pytest.raises(ValueError, match="sum of trees"):
        estimator.fit(X, y > 0).shap_values(X)


def test_oversized_output_and_empty_background_are_rejected():
    model = make_deep_tree_model(3, 3000)
    with pytest.raises(MemoryError):
        model.shap_values(sparse.csr_array((1_000_000, 3000)), interactions=True)
    with pytest.raises(ValueError, match="background has no rows"):
        model.shap_values(np.zeros((1, 3000)), background=np.zeros((0, 3000)))


def test_c_api_and_command_line_values_match_python(tmp_path):
    X, y = make_small_table()
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = GBDTClassifier(5).fit(frame, y > 0).model_
    handle, table, out, expected_value = (
        libgbdt.load_model(model),
        libgbdt.make_dense_table(X),
        np.empty(X.shape),
        np.empty(1),
    )
    libgbdt.call_function("explain", handle, table, table, 0, None, out, out.size)
    libgbdt.call_function("expected_scores", handle, None, None, expected_value, 1)
    np.testing.assert_array_equal(out, model.shap_values(X, background=X))
    assert expected_value[0] == model.expected_value()
    with pytest.raises(libgbdt.LibraryError, match="capacity"):
        libgbdt.call_function("explain", handle, table, None, 1, None, out, out.size)

    paths = [str(tmp_path / name) for name in ("m.gbdt", "in.parquet", "out.parquet")]
    model.save(paths[0]), frame.to_parquet(paths[1])
    assert main(["predict", *paths[:2], "--explain", "-o", paths[2]]) == 0
    output_frame = pd.read_parquet(paths[2])
    np.testing.assert_array_equal(
        output_frame[[f"shap_{name}" for name in frame]], model.shap_values(X)
    )
    assert (output_frame["expected"] == expected_value[0]).all()


def test_background_values_match_for_single_rows_and_batches():
    estimator, X, y = make_problem("multiclass", 1200, n_estimators=4, max_leaf_nodes=60)
    model = estimator.fit(X, y).model_
    batch_values = model.shap_values(X, background=X[:30], n_jobs=1)
    for row in range(0, 1200, 100):
        np.testing.assert_array_equal(
            model.shap_values(X[[row]], background=X[:30])[0], batch_values[row]
        )
