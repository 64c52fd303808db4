"""JSON, ONNX, plots and inspection, on every kind of column and node."""

import numpy as np
import pandas as pd
import pytest

import gbdt
from gbdt import plot
from tests.support.column_kinds import GRADES, make_all_kinds_frame, make_all_nodes_model
from tests.support.json_reference import parse_strict_json, predict_from_dump
from tests.support.onnx_runtime import assert_onnx_matches, run_onnx
from tests.support.plots import close_figures, render_labels  # noqa: F401

X, Y = make_all_kinds_frame()
BOOSTER = gbdt.GBDTRegressor(30, learning_rate=0.3, min_samples_leaf=5, n_jobs=1).fit(X, Y)


def convert_to_export_inputs(table):
    """Times in seconds, parsed strings and printed intervals, as docs/exchange.md specifies."""
    epoch, second = pd.Timestamp(0), pd.Timedelta(seconds=1)
    return table.assign(
        time=(table["time"].dt.tz_convert(None) - epoch) / second,
        amount=table["amount"].astype(float),
        date_string=(pd.to_datetime(table["date_string"]) - epoch) / second,
        duration=table["duration"] / second,
        month=(table["month"].dt.start_time - epoch) / second,
        band=table["band"].map(str).astype(str),
    )


ESTIMATORS = {
    "fixed_rounds": gbdt.GBDTRegressor(20, min_samples_leaf=5, text_features=[], n_jobs=1),
    "default": gbdt.GBDTRegressor(cv=2, learning_rate=0.5, text_features=[], n_jobs=1),
    "adaboost": gbdt.AdaBoostRegressor(n_estimators=3, max_depth=8, text_features=[], n_jobs=1),
}


@pytest.fixture(scope="module", params=["all_nodes", *ESTIMATORS])
def model(request):
    if request.param == "all_nodes":
        return make_all_nodes_model(X, reads_text=False)
    return ESTIMATORS[request.param].fit(X, Y).model_


@pytest.fixture(scope="module")
def rows():
    """Rows that include an unseen and a missing ordered category."""
    return X[:100].assign(grade=[*X["grade"][:98], "unseen", None])


def test_onnx_matches_predict(model, rows):
    outputs = run_onnx(model, convert_to_export_inputs(rows))
    np.testing.assert_allclose(outputs["prediction"][:, 0], model.predict(rows), 1e-12, 1e-12)


def test_json_dump_reproduces_predictions(model, rows):
    dump, inputs = parse_strict_json(model.to_json()), convert_to_export_inputs(rows)
    inputs["band"] = inputs["band"].str.replace(".0", "")
    predicted = [predict_from_dump(dump, row)[0] for row in inputs.itertuples(index=False)]
    np.testing.assert_allclose(predicted, model.predict(rows), 1e-12, 1e-12)


def test_onnx_matches_fractional_categories_in_either_float_width():
    categories = np.array([0.1, np.float32(0.2), 0.5, 3])
    table = pd.DataFrame({"dose": pd.Categorical(np.tile(categories, 30))})
    model = gbdt.GBDTRegressor(3).fit(table, [1, 2, 4, 8] * 30).model_
    assert_onnx_matches(
        model, pd.DataFrame({"dose": [*categories, float(np.float32(0.1)), 0.2, 0.3, 3 + 1e-12]})
    )


def test_to_table_names_derived_columns_and_ordered_categories():
    model = make_all_nodes_model(X)
    table = pd.DataFrame(model.to_table()).dropna(subset="column").set_index("column")
    assert {"day of week of time", "text score 0 of review", "token count of review"} < {
        *table.index
    }
    assert table.loc["grade", "one_of"] == ["poor", "fair"]
    source_columns = [X.columns[tree["column"][0]] for tree in model.trees()]
    assert source_columns == ["city", "a", "grade", *["time"] * 5, "review", "review"]
    [text_score] = (
        n for n in parse_strict_json(model.to_json())["nodes"] if n["kind"] == "text_score"
    )
    assert text_score["terms"][1] == {"hash": 2, "idf": 2, "weights": [-1]}


def test_tree_plot_shows_timestamp_thresholds_as_dates():
    booster = gbdt.GBDTRegressor(1).fit(X[["time"]], X["time"].dt.month > 6)
    assert any(text.startswith("time\n≤ 2024-0") for text in render_labels(plot.tree(booster)))


@pytest.mark.parametrize("column", X.columns[4:])
def test_partial_dependence_on_each_column_kind(column):
    model, table = make_all_nodes_model(X) if column == "review" else BOOSTER, X[:150]
    result = gbdt.partial_dependence(model, table, column, points=4)
    values = (
        [pd.Timestamp(v, tz="UTC") for v in result.grid[0]] if column == "time" else result.grid[0]
    )
    expected = [model.predict(table.assign(**{column: [v] * 150})).mean() for v in values]
    np.testing.assert_allclose(result.average, expected)
    assert result.categorical == [column in ("review", "band")]
    if column == "grade":
        assert result.grid[0].tolist() == GRADES.categories.tolist()
    if column == "amount":
        assert (np.diff(result.grid[0].astype(float)) > 10).all()
    assert column in render_labels(plot.partial_dependence(model, table, column, points=4))


def test_permutation_importance_is_nonzero_for_exactly_the_columns_that_are_read():
    model = make_all_nodes_model(X)
    table = X.assign(review=X["review"].where(X["a"] > 0, "short"))
    result = gbdt.permutation_importance(model, table, model.predict(table), n_repeats=1)
    assert X.columns[result.mean > 0].tolist() == [
        "a",
        "b",
        "city",
        "shop",
        "time",
        "review",
        "grade",
    ]


def test_shap_plots_accept_each_column_kind():
    assert "grade" in render_labels(plot.shap_summary(BOOSTER, X[:50]))
    assert any(
        text.startswith("grade = ") for text in render_labels(plot.shap_waterfall(BOOSTER, X, 1))
    )
