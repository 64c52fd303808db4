"""The JSON dump is valid, readable, and complete enough to predict from."""

import numpy as np
import pytest

from gbdt._export.json_dump import export_json
from tests.support.example_models import (
    MODEL_KINDS,
    make_boundary_rows,
    make_chain_model,
    make_example_model,
)
from tests.support.json_reference import parse_strict_json, predict_from_dump


@pytest.mark.parametrize("kind", MODEL_KINDS)
def test_reference_traversal_of_the_dump_matches_predict(kind):
    model, X = make_example_model(kind)
    rows = make_boundary_rows(model, X, 1)
    dump = parse_strict_json(export_json(model._to_graph()))
    predicted = np.array([predict_from_dump(dump, row) for row in rows.itertuples(index=False)])
    expected = model.predict_proba(rows) if dump["classes"] else model.predict(rows)
    np.testing.assert_allclose(predicted, expected.reshape(predicted.shape), rtol=1e-13, atol=1e-14)


def test_names_categories_and_labels_are_dumped_verbatim():
    text = export_json(make_example_model("binary")[0]._to_graph())
    assert '{"slot": 2, "name": "市", "levels": ["", "Oslo", "a \\"b\\"", "東京"]},\n' in text
    assert '"levels": [-5, 0, 100, 2.5, {"float": "inf"}]' in text
    assert '"classes": [false, true]' in text


def test_numbers_round_trip_exactly():
    model = make_example_model("regression")[0]
    dumped_trees = parse_strict_json(export_json(model._to_graph()))["nodes"][-2]["trees"]
    for entry, tree in zip(dumped_trees, model.trees(), strict=True):
        assert [leaf["values"] for leaf in entry["leaves"]] == tree["value"].tolist()
        assert [leaf["cover"] for leaf in entry["leaves"]] == tree["cover"].tolist()
        assert [split["gain"] for split in entry["splits"]] == tree["gain"].tolist()


def test_tree_of_depth_5000_is_dumped():
    dump = parse_strict_json(export_json(make_chain_model(np.arange(5000.0))._to_graph()))
    assert predict_from_dump(dump, [4998.5]) == [4999]


def test_unknown_node_kind_is_named_in_the_error():
    graph = make_chain_model([0.0])._to_graph()
    graph["nodes"].insert(0, {"kind": "spline"})
    with pytest.raises(ValueError, match="'spline' node"):
        export_json(graph)
