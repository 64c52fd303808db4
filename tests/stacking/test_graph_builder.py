"""Merging models into one graph, which renumbers the slots that their nodes read."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1

from gbdt import GBDTRegressor
from stacking._graph_builder import GraphBuilder

X, y = make_friedman1(300, 5, random_state=0)
MODEL = GBDTRegressor(5).fit(X, y).model_


def test_added_models_read_the_specified_slots():
    graph = GraphBuilder(MODEL._predictor.schema)
    outputs = [graph.add_model(MODEL, graph.column_slots[::step]) for step in (1, -1)]
    merged_model = graph.build_model(np.concatenate(outputs), "identity")
    expected = np.column_stack([MODEL.predict(X), MODEL.predict(X[:, ::-1])])
    np.testing.assert_array_equal(merged_model.predict(X), expected)


def test_invalid_inputs_are_rejected():
    graph = GraphBuilder(MODEL._predictor.schema)
    with pytest.raises(ValueError, match="has 4 entries, but the model has 5 columns"):
        graph.add_model(MODEL, graph.column_slots[1:])
    with pytest.raises(ValueError, match="a linear node has no inputs"):
        graph.add_linear(np.arange(0), [], [])
    with pytest.raises(ValueError, match="the model is not valid"):
        graph.build_model(graph.add_model(MODEL, graph.column_slots + 100), "identity")
