"""Exported models, run by ONNX Runtime."""

import sys

import numpy as np
import pandas as pd
import pytest

import gbdt
from gbdt._export.onnx import export_onnx
from tests.support.column_kinds import (
    DATE_PARTS,
    make_all_kinds_frame,
    make_all_nodes_model,
    make_stump,
)
from tests.support.datasets import make_problem
from tests.support.example_models import (
    MODEL_KINDS,
    make_boundary_rows,
    make_chain_model,
    make_example_model,
)
from tests.support.onnx_runtime import assert_onnx_matches, run_onnx


@pytest.mark.parametrize("kind", MODEL_KINDS)
def test_predictions_match_on_boundary_missing_and_unseen_values(kind):
    model, X = make_example_model(kind)
    assert_onnx_matches(model, make_boundary_rows(model, X, 20))


@pytest.mark.parametrize(
    ("task", "output_count"), [("poisson", 1), ("binary", 1), ("multiclass", 4)]
)
def test_offset_is_a_graph_input(task, output_count):
    estimator, X, y = make_problem(task, 200, n_estimators=2)
    offset = np.random.default_rng(0).normal(size=(200, output_count))
    assert_onnx_matches(estimator.fit(X, y, offset=offset).model_, pd.DataFrame(X), offset * 40)


@pytest.mark.parametrize("labels", [[2.0, -1.0], [7, 2**62, -3], [2**63, 2**63 + 1], ["only"]])
def test_label_values_and_dtype_are_preserved(labels):
    X = pd.DataFrame({"x": np.arange(90.0) % len(labels)})
    assert_onnx_matches(gbdt.GBDTClassifier(3).fit(X, np.array(labels * 90)[:90]).model_, X)


@pytest.mark.parametrize(
    "categories", [[2**53, 2**53 + 1, 5], [2**64 - 1, 2**64 - 2, 0], [1, "a", 2.5]]
)
def test_categories_not_representable_as_float64_are_passed_as_strings(categories):
    X = pd.DataFrame({"id": pd.Series([*categories, None] * 30, dtype=object)})
    estimator = gbdt.GBDTRegressor(3, categorical_features=["id"]).fit(X, [1, 2, 4, 8] * 30)
    assert len(set(estimator.predict(X))) == 4
    assert_onnx_matches(estimator.model_, X)


@pytest.mark.parametrize("categories", [["<missing>", "a"], ["1", 1]])
def test_ambiguous_category_strings_are_rejected(categories):
    model = gbdt.GBDTRegressor(1).fit(pd.DataFrame({"id": categories * 20}), [0, 1] * 20).model_
    with pytest.raises(ValueError, match=f"column 'id'.*'{categories[0]}'"):
        export_onnx(model._to_graph())


@pytest.mark.parametrize("category_count", [3, 31, 33, 64, 66, 2000])
@pytest.mark.parametrize("leaf_value_count", [2, 10**9])  # a runtime may merge equal leaves
def test_random_category_sets_match(category_count, leaf_value_count):
    rng = np.random.default_rng(category_count)
    graph = make_chain_model(np.zeros(5))._to_graph()
    graph["schema"]["fields"] = [{"categorical": True, "levels": list(range(category_count))}]
    ensemble = graph["nodes"][0]
    for density in rng.choice([0, 0.1, 0.5, 1], 30):
        is_in_set = rng.random((5, category_count + 1)) < density
        tree = ensemble["trees"][0] | {
            "set": np.arange(5),
            "sets": list(np.packbits(is_in_set, axis=1, bitorder="little")),
            "missing_left": rng.random(5) < 0.5,
            "value": rng.integers(0, leaf_value_count, 6),
        }
        ensemble["trees"].append(tree)
    assert_onnx_matches(
        gbdt.Model._from_graph(graph), pd.DataFrame([np.nan, *range(-1, category_count + 1)])
    )


def test_inputs_are_named_after_columns_and_colliding_outputs_are_renamed():
    graph = export_onnx(make_example_model("binary")[0]._to_graph()).graph
    assert [entry.name for entry in graph.input] == ["âge", "label", "市", "street", "code"]
    assert [entry.name for entry in graph.output] == ["label_", "probabilities", "raw"]
    assert [
        entry.name for entry in export_onnx(make_chain_model([0.0])._to_graph()).graph.input
    ] == ["X"]


def test_deep_tree_is_exported():
    assert_onnx_matches(make_chain_model(np.arange(5000.0)), pd.DataFrame([0.5, 4998.5, np.nan]))


@pytest.mark.parametrize("kind", ["regression", "vector leaves"])
def test_empty_batch_is_accepted(kind):
    model, X = make_example_model(kind)
    assert len(run_onnx(model, X[:0])["raw"]) == 0


def test_unknown_node_kind_is_named_in_the_error():
    graph = make_chain_model([0.0])._to_graph()
    graph["nodes"].insert(0, {"kind": "spline"})
    with pytest.raises(ValueError, match="'spline' node"):
        export_onnx(graph)


def test_missing_onnx_package_error_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match="pip install onnx"):
        export_onnx(make_chain_model([0.0])._to_graph())


@pytest.mark.parametrize("kind", ["regression", "vector leaves", "sparse leaves"])
def test_single_leaf_trees_match_in_the_reference_evaluator(kind):
    from onnx.reference import ReferenceEvaluator

    graph = make_example_model(kind)[0]._to_graph()
    node = graph["nodes"][-2]
    width = node["trees"][0]["width"]
    leaf = {"width": width, "cover": [1], "value": np.arange(width) + 1.0}
    if kind == "sparse leaves":
        leaf |= {"value": [0.25, 0.75], "value_start": [0, 2], "value_output": [1, 4]}
    split = make_stump(0, 0.5, 1) | {"width": width, "value": np.arange(2 * width) * 10.0}
    nodes = [
        node | {"trees": [split, leaf, split, leaf]},
        {"kind": "link", "inputs": np.arange(width) + 1},
    ]
    model = gbdt.Model._from_graph({"schema": {"fields": [{}]}, "nodes": nodes})
    X = np.array([[-1.0], [1.0], [np.nan]])
    [raw_scores] = ReferenceEvaluator(model.to_onnx()).run(["raw"], {"X": X})
    np.testing.assert_allclose(raw_scores, model.predict_raw(X).reshape(3, -1))
    assert_onnx_matches(model, pd.DataFrame(X))


@pytest.mark.parametrize("transition_count", [0, 1, 2, 7, 8, 300])
def test_date_parts_are_exact(transition_count):
    rng = np.random.default_rng(0)
    transitions = np.sort(rng.integers(-(2**31), 2**31, transition_count)).astype(float)
    offsets = {
        "transitions": transitions,
        "utc_offsets": rng.integers(-50000, 50000, transition_count + 1),
    }
    nodes = [{"kind": "date_part", "column": 0, "part": part} | offsets for part in DATE_PARTS]
    nodes.append({"kind": "link", "inputs": np.arange(5) + 1})
    model = gbdt.Model._from_graph({"schema": {"fields": [{}]}, "nodes": nodes})
    month_starts = np.arange("1899", "2401", dtype="M8[M]").astype("M8[s]").astype(float)
    edges = np.r_[month_starts, 9e11, -9e11] - offsets["utc_offsets"][-1]
    edges = np.r_[edges, transitions]
    seconds = np.r_[edges, np.nextafter(edges, -np.inf), rng.uniform(-1e12, 1e12, 2000)]
    X = pd.DataFrame(np.r_[seconds, np.nan, np.inf, -np.inf, 1e300, -1e-30])
    np.testing.assert_array_equal(run_onnx(model, X)["raw"], model.predict_raw(X))


def test_text_score_error_names_the_column_and_text_features():
    model = make_all_nodes_model(make_all_kinds_frame()[0])
    with pytest.raises(
        ValueError, match=r"'text_score' node of column 'review'.*text_features=\[\]"
    ):
        model.to_onnx()
