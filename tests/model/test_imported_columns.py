"""Imported models read column names, categories and dates as their source does."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import ensemble

import gbdt
from gbdt import from_lightgbm, from_sklearn, from_xgboost
from tests.support.source_models import (
    X_CATEGORICAL,
    Y_CATEGORICAL,
    X,
    Y,
    assert_matches,
    drop_unseen_categories,
    lightgbm,
    make_lightgbm,
    make_probe_rows,
    make_xgboost,
    xgboost,
)


@pytest.mark.parametrize("ordered", [False, True])
def test_lightgbm_categories_are_matched_by_value(ordered):
    table = (
        X_CATEGORICAL.assign(town=X_CATEGORICAL.town.cat.as_ordered()) if ordered else X_CATEGORICAL
    )
    source = make_lightgbm(num_leaves=16).fit(table, Y_CATEGORICAL)
    model = from_lightgbm(source)
    assert_matches(model, source, make_probe_rows(model, table))
    assert_matches(model, source, table)


@pytest.mark.parametrize("max_cat_to_onehot", [1, 100])
def test_xgboost_categories_are_matched_by_value(max_cat_to_onehot):
    source = make_xgboost(max_cat_to_onehot=max_cat_to_onehot, max_depth=5).fit(
        X_CATEGORICAL, Y_CATEGORICAL
    )
    model = from_xgboost(source)
    assert_matches(
        model,
        source,
        drop_unseen_categories(make_probe_rows(model, X_CATEGORICAL), X_CATEGORICAL),
        3e-6,
    )
    assert_matches(model, source, X_CATEGORICAL, 3e-6)


def test_histogram_boosting_categories_are_matched_by_value():
    source = ensemble.HistGradientBoostingRegressor(max_iter=4).fit(X_CATEGORICAL, Y_CATEGORICAL)
    model = from_sklearn(source)
    assert_matches(model, source, make_probe_rows(model, X_CATEGORICAL))


def test_histogram_boosting_none_category_is_missing_unless_training_had_nan():
    source = ensemble.HistGradientBoostingRegressor(max_iter=3, categorical_features=[0])
    table = np.array([["a"], ["b"], [None], ["a"]] * 50, object)
    source.fit(table, [0, 1, 5, 0] * 50)
    assert_matches(from_sklearn(source), source, np.array([["a"], ["b"], [None], ["new"]], object))
    table[3::4] = np.nan
    with pytest.raises(ValueError, match="None from NaN in column 0"):
        from_sklearn(source.fit(table, [0, 1, 5, 9] * 50))


def test_unused_integer_categories_are_dropped():
    codes = np.append(np.arange(3000.0), np.repeat([5, 700, 2999, np.nan], 100))[:, None]
    y = np.isin(codes[:, 0], [5, 2999]) * 1.0 - np.isnan(codes[:, 0])
    rows = np.append(codes, [[-1], [3000], [1e6]], axis=0)
    source = make_lightgbm().fit(codes, y, categorical_feature=[0])
    assert_matches(model := from_lightgbm(source), source, rows)
    assert {5, 2999} <= set(model.categories[0]) <= {5, 700, 2999}
    source = make_xgboost(feature_types=["c"]).fit(codes, y)
    assert_matches(from_xgboost(source), source, rows, 3e-6)


def test_lightgbm_requires_frame_when_the_categorical_column_is_ambiguous():
    table = pd.DataFrame({"integer": [0, 1, 0] * 50, "category": pd.Categorical([7, 9] * 75)})
    source = make_lightgbm().fit(
        table, table.integer + (table.category == 7), categorical_feature=[0, 1]
    )
    with pytest.raises(ValueError, match="frame="):
        from_lightgbm(source)
    assert_matches(from_lightgbm(source, frame=table[:0]), source, table)
    with pytest.raises(ValueError, match="0 categorical columns, but the model had 1"):
        from_lightgbm(source, frame=table.astype(int))


def test_frame_restores_spaces_in_lightgbm_feature_names():
    table = X.rename(columns={"smooth": "net income", "sign": "名\ta_b"})
    source = make_lightgbm().fit(table, Y)
    assert from_lightgbm(source).feature_names == ["net_income", "nullable", "名\ta_b"]
    assert_matches(from_lightgbm(source, frame=table), source, table)
    with pytest.raises(ValueError, match="'smooth' where the model has 'net_income'"):
        from_lightgbm(source, frame=X)


def require_lost_categories(booster):
    """Skips the rest of a test if XGBoost stores every category intact, as version 3.5 does."""
    if b"utf8_bytes" in booster.save_raw("json"):
        pytest.skip("this version of XGBoost stores the categories")


def test_xgboost_categories_stored_as_utf8_bytes_need_no_frame(tmp_path):
    """XGBoost 3.5 writes these keys, and its offsets count bytes."""
    towns = ["Oslo", "Århus", "東京"]
    table = pd.DataFrame({"town": pd.Categorical(towns * 50)})
    source = make_xgboost().fit(table, [0, 1, 5] * 50)
    document = json.loads(source.get_booster().save_raw("json"))
    document["learner"]["gradient_booster"]["model"]["cats"]["enc"] = [
        {"offsets": [0, 4, 10, 16], "utf8_bytes": list("".join(towns).encode())}
    ]
    (tmp_path / "model.json").write_text(json.dumps(document))
    assert_matches(from_xgboost(tmp_path / "model.json"), source, table, 3e-6)


def test_xgboost_requires_frame_for_non_ascii_categories():
    table = pd.DataFrame({"town": pd.Categorical(["Oslo", "Århus", "東京"] * 50)})
    source = make_xgboost().fit(table, [0, 1, 5] * 50)
    assert_matches(from_xgboost(source, frame=table), source, table, 3e-6)
    require_lost_categories(source.get_booster())
    for frame in (None, table.astype(str).astype(pd.CategoricalDtype(["Århus", "Oslo", "東京"]))):
        with pytest.raises(ValueError, match=r"column 'town'.*frame="):
            from_xgboost(source, frame=frame)


@pytest.mark.parametrize(
    ("import_model", "source"),
    [
        (from_lightgbm, make_lightgbm()),
        (from_xgboost, make_xgboost()),
        (from_sklearn, ensemble.RandomForestRegressor(2, max_depth=4)),
    ],
)
def test_generated_feature_names_are_dropped_and_sparse_predictions_match(import_model, source):
    assert import_model(source.fit(X, Y)).feature_names == list(X)
    matrix = sparse.csr_matrix(X.fillna(0).to_numpy())
    model = gbdt.Model.from_bytes(import_model(source.fit(matrix, Y)).to_bytes())
    assert model.feature_names is None
    assert_matches(model, source, matrix, 3e-6)
    assert_matches(model, source, matrix.toarray(), 3e-6)


def make_integer_categories():
    """A frame whose categories could be mistaken for codes, and whose codes for categories."""
    codes = np.random.default_rng(0).integers(3, size=(2, 300))
    table = pd.DataFrame({"count": codes[0], "size": pd.Categorical(codes[1] + 1)})
    return table, codes[0] + 5.0 * (codes[1] == 1)


@pytest.mark.parametrize("booster_name", ["gbtree", "dart"])
@pytest.mark.parametrize("operation", ["slice", "save_best"])
def test_xgboost_model_without_stored_categories_requires_frame(operation, booster_name):
    table, y = make_integer_categories()
    matrix = xgboost.DMatrix(table, y, enable_categorical=True)
    callbacks = [xgboost.callback.EarlyStopping(rounds=2, save_best=True)] * (
        operation == "save_best"
    )
    parameters, evals = {"booster": booster_name, "nthread": 1}, [(matrix, "training")]
    booster = xgboost.train(
        parameters, matrix, 4, evals=evals, callbacks=callbacks, verbose_eval=False
    )
    booster = booster[:3] if operation == "slice" else booster
    model = from_xgboost(booster, frame=table[:0])
    np.testing.assert_allclose(model.predict(table), booster.predict(matrix), atol=3e-6)
    require_lost_categories(booster)
    with pytest.raises(ValueError, match=r"categories of column 'size'.*frame="):
        from_xgboost(booster)


@pytest.mark.parametrize(
    ("change_frame", "message"),
    [
        (lambda table: table[["size", "count"]], "'size' where the model has 'count'"),
        (lambda table: table.astype("category"), "'count' is categorical in frame"),
        (lambda table: table.astype({"size": pd.CategoricalDtype([])}), "only 0 categories"),
    ],
)
def test_xgboost_frame_must_match_the_model(change_frame, message):
    table, y = make_integer_categories()
    booster = make_xgboost().fit(table, y).get_booster()[:2]
    require_lost_categories(booster)
    with pytest.raises(ValueError, match=message):
        from_xgboost(booster, frame=change_frame(table[:0]))


@pytest.mark.parametrize("operation", ["subset", "save_binary"])
def test_lightgbm_model_without_stored_categories_requires_frame(operation, tmp_path):
    table, y = make_integer_categories()
    parameters = {"verbose": -1, "num_threads": 1}
    dataset = lightgbm.Dataset(table, y, params=parameters)
    if operation == "subset":
        dataset = dataset.subset(range(200))
    else:
        dataset.save_binary(tmp_path / "dataset")
        dataset = lightgbm.Dataset(tmp_path / "dataset")
    booster = lightgbm.train(parameters, dataset, 3)
    with pytest.raises(ValueError, match=r"categories of column 'size'.*frame="):
        from_lightgbm(booster)
    model = from_lightgbm(booster, frame=table[:0])
    np.testing.assert_allclose(model.predict(table), booster.predict(table), 1e-12)


@pytest.mark.parametrize("declared_column", ["count", "size"])
def test_lightgbm_ambiguous_integer_categories_require_frame(declared_column):
    table, y = make_integer_categories()
    source = make_lightgbm().fit(table, y, categorical_feature=[declared_column])
    with pytest.raises(ValueError, match="frame="):
        from_lightgbm(source)
    assert_matches(from_lightgbm(source, frame=table), source, table)


@pytest.mark.parametrize("categories", [["a", "b", "c"], [0, 1, 2]])
def test_lightgbm_unambiguous_categories_do_not_require_frame(categories):
    table, y = make_integer_categories()
    table["size"] = table["size"].cat.rename_categories(categories)
    source = make_lightgbm().fit(table, y)
    assert_matches(from_lightgbm(source), source, table)


@pytest.mark.parametrize(
    ("import_model", "source", "prefix"),
    [(from_xgboost, make_xgboost(), "f"), (from_lightgbm, make_lightgbm(), "Column_")],
)
def test_user_feature_names_that_resemble_generated_names_are_preserved(
    import_model, source, prefix
):
    table = X.set_axis([f"{prefix}{index}" for index in range(3)], axis=1)
    model = import_model(source.fit(table, Y))
    np.testing.assert_allclose(model.predict(table.iloc[:, ::-1]), source.predict(table), atol=3e-6)


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_histogram_boosting_date_categories_are_matched_by_value(unit):
    days = pd.date_range("2020-01-01", periods=4, unit=unit)
    table = pd.DataFrame({"day": pd.Categorical(np.tile(days, 100)), "smooth": X.smooth})
    source = ensemble.HistGradientBoostingRegressor(max_iter=3).fit(table, [0, 5, 1, 9] * 100)
    assert_matches(from_sklearn(source), source, table)


@pytest.mark.parametrize(
    "times",
    [
        pl.Series("time", np.arange(18000, 18200)).cast(pl.Date),
        pl.Series("time", np.arange(200) * 10**14).cast(pl.Datetime("us")),
        pl.Series("time", np.arange(200) * 1000).cast(pl.Duration("ms")),
    ],
)
def test_temporal_column_is_rejected_because_its_unit_is_unknown(times):
    table = times.to_frame()
    source = ensemble.RandomForestRegressor(2, max_depth=3).fit(table, np.arange(200.0))
    model = gbdt.Model.from_bytes(from_sklearn(source).to_bytes())
    for rows in (table, table.to_pandas()[:1], table.to_dicts()[0], table.to_numpy()):
        for method in (model.predict, model.apply, model.shap_values):
            with pytest.raises(ValueError, match=r"column ('time'|0) contains dates"):
                method(rows)
    np.testing.assert_allclose(model.predict(table.cast(pl.Int64)), source.predict(table))


def test_model_trained_on_category_codes_rejects_a_categorical_dtype():
    table, y = make_integer_categories()
    codes = table.assign(size=table["size"].cat.codes)
    ordered_table = table.assign(size=table["size"].cat.as_ordered())
    dataset = lightgbm.Dataset(ordered_table, y, params={"verbose": -1}).subset(range(200))
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, dataset, 3)
    source = make_xgboost(feature_types=["q", "c"]).fit(codes.to_numpy(), y)
    for model, expected in (
        (from_lightgbm(booster), booster.predict(ordered_table)),
        (from_xgboost(source), source.predict(codes.to_numpy())),
    ):
        np.testing.assert_allclose(model.predict(codes), expected, atol=3e-6)
        for rows in (table, table[:1]):
            with pytest.raises(ValueError, match="column 'size' has a categorical type"):
                model.predict(rows)


def test_xgboost_categories_survive_cleared_feature_types():
    table, y = make_integer_categories()
    source = make_xgboost().fit(table, y)
    expected, booster = source.predict(table), source.get_booster()
    booster.feature_types = None
    np.testing.assert_allclose(from_xgboost(booster).predict(table), expected, atol=3e-6)


def test_xgboost_declared_integer_column_beside_a_categorical_column():
    table, y = make_integer_categories()
    source = make_xgboost(feature_types=["c", "c"]).fit(table, y)
    assert_matches(from_xgboost(source), source, table, 3e-6)
