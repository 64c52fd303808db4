"""The text and HTML representations of models, leaderboards and distillation reports."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd

import gbdt
import stacking

HOSTILE = "<script>alert('&')</script>"
X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 12))).add_prefix("x")
X = X.rename(columns={"x0": HOSTILE, "x1": "\x1b[2J"})
SIGNAL = X.iloc[:, 0] + X.iloc[:, 1]


def read_html_cells(value):
    """Parses the HTML strictly, and returns the text of its cells."""
    elements = list(ElementTree.fromstring(value._repr_html_()).iter())
    assert "script" not in {element.tag for element in elements}
    return [element.text for element in elements if element.tag in ("td", "th")]


def test_model_lists_its_properties_and_escapes_user_text():
    model = gbdt.GBDTClassifier(5).fit(X, np.where(SIGNAL > 0, HOSTILE, "b")).model_
    assert repr(model) == (
        "<gbdt.Model loss='log_loss' n_features=12 n_classes=2 n_rounds=5 n_trees=5>"
    )
    model = model.with_metadata(**{HOSTILE: HOSTILE, "long": "a" * 5000})
    cells = read_html_cells(model)
    assert cells.count(HOSTILE) == 3
    assert {"and 2 more", "a" * 100 + "...", "'\\x1b[2J'"} <= set(cells)
    assert HOSTILE in str(model)
    assert "\x1b" not in str(model)


def test_leaderboard_and_distillation_report_are_tables():
    learners = [(HOSTILE, gbdt.GBDTRegressor(3)), ("\x1b", gbdt.GBDTRegressor(4))]
    stack = stacking.StackingRegressor(learners, cv=2, n_jobs=1).fit(X, SIGNAL)
    assert {"name", "loss", HOSTILE, "stack"} <= set(read_html_cells(stack.leaderboard_))
    assert "\x1b" not in repr(stack.leaderboard_)
    assert "rounds" not in read_html_cells(stack.model_)
    cost = gbdt.serving_cost(stack, X, seconds=0.001)
    report = stacking.Distillation(60, 100, 0.25, 1.5, 1.75, cost, cost)
    assert {"teacher", "1.5", "student", "1.75"} <= set(read_html_cells(report))
    assert str(report).splitlines()[2].split()[:2] == ["student", "1.75"]
