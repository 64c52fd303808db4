"""Partial dependence, permutation importance, tree tables, and plots."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib import pyplot
from scipy import sparse
from sklearn import inspection

import gbdt
from bagging import RandomForestClassifier, RandomForestRegressor
from gbdt import GBDTClassifier, GBDTRegressor, plot
from stacking import StackingRegressor
from tests.support.datasets import make_mixed_frame
from tests.support.plots import close_figures, render_labels  # noqa: F401

NAMES = {
    "x": "price in $ per $_m^2",
    "z": "Площадь участка",
    "few": "_kind",
    "many": "a very " * 12 + "long name",
}
FRAME, Y = make_mixed_frame(1200)
FRAME = FRAME.rename(columns=NAMES).replace({"a": r"$\bad$"})
LABELS = np.array(["$low$", "_mid", "верх"])[np.digitize(Y, [0.3, 1.3])]
REGRESSOR = GBDTRegressor(40, metric="mse", early_stopping=True).fit(FRAME, Y)
CLASSIFIER = GBDTClassifier(10).fit(FRAME, LABELS)


@pytest.mark.parametrize(
    "estimator", [GBDTRegressor(30), RandomForestRegressor(5), GBDTClassifier(10)]
)
def test_partial_dependence_matches_sklearn(estimator):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, 6, (500, 2)), rng.normal(size=500)]).astype(float)
    estimator.fit(X, X[:, 0] * X[:, 1] + X[:, 2] > 4)
    sklearn_result = inspection.partial_dependence(estimator, X, (0, 1))
    for table in (X, sparse.csr_array(X)):
        result = gbdt.partial_dependence(estimator, table, (0, 1))
        np.testing.assert_allclose(
            np.atleast_3d(result.average)[..., -1], sklearn_result["average"][0]
        )
        np.testing.assert_array_equal(result.grid, sklearn_result["grid_values"])


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize("column", ["_kind", "day"])
def test_partial_dependence_on_strings_and_dates(container, column):
    result = gbdt.partial_dependence(REGRESSOR.model_, container(FRAME), column, points=5)
    expected = [REGRESSOR.predict(FRAME.assign(**{column: v})).mean() for v in result.grid[0]]
    np.testing.assert_allclose(result.average, expected)
    assert result.categorical == [column == "_kind"]


def test_sklearn_inspection_accepts_frames_with_strings():
    X = FRAME.fillna({"_kind": "d"})
    result = inspection.partial_dependence(REGRESSOR, X, ["_kind"], categorical_features=["_kind"])
    expected = [REGRESSOR.predict(X.assign(_kind=v)).mean() for v in result["grid_values"][0]]
    np.testing.assert_allclose(result["average"][0], expected)
    sklearn_result = inspection.permutation_importance(
        CLASSIFIER, X, LABELS, scoring="neg_log_loss", random_state=0
    )
    np.testing.assert_allclose(
        gbdt.permutation_importance(CLASSIFIER, X, LABELS).mean,
        sklearn_result.importances_mean,
        atol=0.015,
    )


def test_permutation_importance_is_twice_the_explained_variance():
    X = np.random.default_rng(0).uniform(-1, 1, (6000, 3))
    y = X @ [3, 1, 0]
    result = gbdt.permutation_importance(GBDTRegressor(100).fit(X, y), X, y)
    np.testing.assert_allclose(result.mean, [6, 2 / 3, 0], rtol=0.05, atol=0.002)


def test_traversal_of_to_table_matches_predict():
    X = FRAME[[NAMES["x"], NAMES["z"], "_kind"]]
    model = RandomForestClassifier(3, max_depth=5).fit(X, LABELS).model_
    table = pd.DataFrame(model.to_table()).set_index(["tree", "node"])
    assert len(pl.DataFrame(model.to_table())) == len(table)
    for row, expected in zip(X[:40].to_dict("records"), model.predict_proba(X[:40]), strict=True):
        total = np.zeros(3)
        for tree in range(3):
            node = table.loc[tree, "split 0"]
            assert node["cover"] == len(X)
            while node["values"] is None:
                value = row[node["column"]]
                if pd.isna(value):
                    side = node["missing"]
                else:
                    goes_left = (
                        value <= node["at_most"]
                        if node["one_of"] is None
                        else value in node["one_of"]
                    )
                    side = "left" if goes_left else "right"
                node = table.loc[tree, node[side]]
            total[node["outputs"]] += node["values"]
        np.testing.assert_allclose(total / 3, expected)


def fit_small_stack():
    base_learners = [("$a$", GBDTRegressor(9)), ("_b", RandomForestRegressor(3))]
    return StackingRegressor(base_learners, cv=2).fit(FRAME, Y)


PLOTS = {
    "Round": lambda ax: plot.learning_curve(REGRESSOR, ax=ax),
    r"price in \$ per \$_m^2": lambda ax: plot.importances(REGRESSOR, ax=ax),
    "Increase in": lambda ax: plot.importances(
        gbdt.permutation_importance(REGRESSOR, FRAME, Y), ax=ax
    ),
    "rows": lambda ax: plot.tree(CLASSIFIER, 1, max_depth=5, ax=ax),
    "Площадь": lambda ax: plot.shap_summary(CLASSIFIER, FRAME, output="$low$", ax=ax),
    "day = 202": lambda ax: plot.shap_waterfall(REGRESSOR, FRAME, 3, ax=ax),
    r"\$\bad\$": lambda ax: plot.partial_dependence(REGRESSOR, FRAME, "_kind", ax=ax),
    "_mid": lambda ax: plot.partial_dependence(CLASSIFIER, FRAME, "day", ax=ax),
    "…": lambda ax: plot.partial_dependence(REGRESSOR, FRAME, [0, NAMES["many"]], points=4, ax=ax),
    "Trees": lambda ax: plot.out_of_bag(
        RandomForestRegressor(9, oob_score=True).fit(FRAME, Y), ax=ax
    ),
    "variance": lambda ax: plot.bias_variance(
        gbdt.bias_variance(GBDTRegressor(3), FRAME, Y), ax=ax
    ),
    r"\$a\$": lambda ax: plot.stack(fit_small_stack(), ax=ax),
}


@pytest.mark.parametrize("expected_text", PLOTS)
def test_plot_renders_names_verbatim(expected_text):
    assert any(expected_text in text for text in render_labels(PLOTS[expected_text](None)))
    _, ax = pyplot.subplots()
    assert PLOTS[expected_text](ax) is ax


def test_plots_show_the_computed_values():
    bars = plot.shap_waterfall(REGRESSOR, FRAME, 3).patches
    assert bars[0].get_x() + bars[0].get_width() == pytest.approx(REGRESSOR.predict(FRAME[3:4])[0])
    assert bars[-1].get_x() == pytest.approx(REGRESSOR.expected_value())
    widths = [bar.get_width() for bar in plot.importances(REGRESSOR).patches]
    np.testing.assert_allclose(widths, np.sort(REGRESSOR.feature_importances_)[::-1])
    assert plot.learning_curve(REGRESSOR).lines[-1].get_xdata() == [REGRESSOR.n_iter_]
    with pytest.raises(ValueError, match="choose output="):
        plot.shap_summary(CLASSIFIER, FRAME)


@pytest.mark.filterwarnings("ignore")
def test_explanation_is_accepted_by_shap_package_plots():
    import shap

    X, y = make_mixed_frame(300)
    model = GBDTClassifier(5).fit(X, np.digitize(y, [0, 1]))
    multiclass_explanation = model.explain(X)
    np.testing.assert_allclose(
        multiclass_explanation.values.sum(axis=1) + multiclass_explanation.base_values,
        model.decision_function(X),
    )
    for explanation in (multiclass_explanation[:, :, 1], GBDTRegressor(5).fit(X, y).explain(X)):
        shap.plots.beeswarm(explanation, show=False)
        shap.plots.bar(explanation, show=False)
        shap.plots.scatter(explanation[:, "x"], show=False)
        pyplot.close("all")
        assert any(
            X["many"][0] in text
            for text in render_labels(shap.plots.waterfall(explanation[0], show=False))
        )


def test_integer_column_label_takes_precedence_over_index():
    X = pd.DataFrame(np.random.default_rng(0).random((300, 2)), columns=[1, 2])
    model = GBDTRegressor(30).fit(X, X[1])
    assert np.ptp(gbdt.partial_dependence(model, X, 1).average) > 0.8
    assert np.ptp(gbdt.partial_dependence(model, X, 2).average) < 0.1


def test_permutation_importance_requires_metric_for_quantile_and_multilabel():
    X = np.random.default_rng(0).normal(size=(100, 2))
    quantile = gbdt.GBDTRegressor(3, loss="quantile", quantile=0.9)
    for estimator, y in (quantile, X[:, 0]), (gbdt.GBDTClassifier(3), X > 0):
        with pytest.raises(ValueError, match="pass metric="):
            gbdt.permutation_importance(estimator.fit(X, y), X, y)
