"""Exports to LightGBM and XGBoost, checked by predicting with them, Treelite and shap."""

import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
import shap
import treelite
import xgboost

import bagging
import gbdt
import stacking
from gbdt._export import find_xgboost_leaf_nodes
from tests.support.example_models import (
    make_boundary_rows,
    make_categorical_frame,
    make_chain_model,
    make_example_model,
)
from tests.support.random_models import make_random_model

LIBRARIES = ["lightgbm", "xgboost"]
TOLERANCES = {"lightgbm": 1e-12, "xgboost": 1e-5}
KINDS = ["regression", "constant", "poisson", "binary", "multiclass", "vector leaves"]
KINDS += ["multilabel", "sparse leaves", "forest", "gaussian", "quantiles"]
FIXED = {"n_estimators": 4, "max_leaf_nodes": 8, "n_jobs": 1}

rng = np.random.default_rng(0)
X_NUMERIC = np.where(rng.random((400, 3)) < 0.1, np.nan, rng.normal(size=(400, 3))).astype("f4")
Y_NUMERIC = np.nan_to_num(X_NUMERIC, nan=1) @ [2.0, -1, 1] + rng.normal(size=400)


def load_export(model, library, **options):
    if library == "lightgbm":
        return lightgbm.Booster(model_str=model.to_lightgbm(**options))
    return xgboost.Booster(
        {"nthread": 1}, model_file=bytearray(model.to_xgboost(**options), "utf8")
    )


def predict_with_peer(booster, X):
    if isinstance(booster, lightgbm.Booster):
        return booster.predict(X, num_threads=1)
    return booster.inplace_predict(X)


def predict_outputs(model, X):
    """The outputs of the link, with only the second class of a binary classifier."""
    if model.classes is None:
        return model.predict(X)
    return (
        model.predict_proba(X)[:, 1] if model.predict_raw(X).ndim == 1 else model.predict_proba(X)
    )


def encode_categories(model, frame):
    """Returns an array with each category's index, and one more index for unseen categories."""
    encoded = frame.copy()
    for column, categories in model.categories.items():
        codes = {category: code for code, category in enumerate(categories)}
        encoded.isetitem(
            column,
            [np.nan if pd.isna(v) else codes.get(v, len(codes)) for v in frame.iloc[:, column]],
        )
    return encoded.to_numpy(np.float64)


def make_test_rows(model, X, library):
    """Rows at and beside each threshold, in the precision of the library's comparisons."""
    rows = make_boundary_rows(model, X, 2)
    numeric_names = rows.select_dtypes("float").columns
    if library == "lightgbm":  # it reads the neighbors of 0 as 0
        return rows.assign(**{n: rows[n].mask(rows[n].abs() < 1e-35, 0) for n in numeric_names})
    with np.errstate(over="ignore"):
        rounded = rows[numeric_names].astype(np.float32)
        neighbors = [np.nextafter(rounded, np.float32(limit)) for limit in (-np.inf, np.inf)]
    return pd.concat([rows.assign(**part) for part in (rounded, *neighbors)], ignore_index=True)


def assert_treelite_predicts(path, library, X, expected):
    loaded = getattr(treelite.frontend, f"load_{library}_model")(path)
    actual = treelite.gtil.predict(loaded, X, nthread=1).reshape(expected.shape)
    np.testing.assert_allclose(actual, expected, 1e-5, 1e-5)  # its links round to float32


def assert_close(actual, expected, library):
    tolerance = TOLERANCES[library]
    np.testing.assert_allclose(np.reshape(actual, expected.shape), expected, tolerance, tolerance)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("kind", KINDS)
def test_peer_and_treelite_agree_at_every_boundary(kind, library, tmp_path):
    model, X = make_example_model(kind)
    raw_scores, path = kind in ("gaussian", "quantiles"), tmp_path / "model.json"
    booster = load_export(model, library, path=path, raw_scores=raw_scores)
    rows = make_test_rows(model, X, library)
    expected = model.predict_raw(rows) if raw_scores else predict_outputs(model, rows)
    encoded = encode_categories(model, rows).astype("f4" if library == "xgboost" else "f8")
    assert_close(predict_with_peer(booster, encoded), expected, library)
    # Treelite does not load a LightGBM model that has several outputs and no link.
    if library == "xgboost" or not (raw_scores or kind in ("forest", "sparse leaves")):
        assert_treelite_predicts(path, library, encoded, expected)


@pytest.mark.parametrize("library", LIBRARIES)
def test_extreme_thresholds(library):
    thresholds = np.array([-np.inf, -1e300, -1e-30, 0, 0.1, 1 + 2**-52, 1e300, np.inf])
    model = make_chain_model(thresholds)
    rows = make_test_rows(model, pd.DataFrame({"x": [0.0]}), library).to_numpy()
    assert np.array_equal(predict_with_peer(load_export(model, library), rows), model.predict(rows))


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (gbdt.GBDTRegressor(**FIXED), Y_NUMERIC),
        (gbdt.GBDTClassifier(**FIXED), Y_NUMERIC > 3),
        (gbdt.GBDTClassifier(vector_leaves=True, **FIXED), np.digitize(Y_NUMERIC, [-1, 1])),
        (bagging.RandomForestRegressor(3, max_depth=4, random_state=0), Y_NUMERIC),
    ],
)
def test_tree_explainer_gives_the_same_shap_values(estimator, y, library, tmp_path):
    weights = np.random.default_rng(1).uniform(0.01, 1, len(y))
    model = estimator.fit(X_NUMERIC, y, sample_weight=weights).model_
    path, rows = tmp_path / "model.json", X_NUMERIC[:20]
    assert getattr(model, f"to_{library}")(path) == path.read_text("utf-8")
    booster = {"lightgbm": lightgbm, "xgboost": xgboost}[library].Booster(model_file=str(path))
    # With a background, shap sums the classes of any LightGBM Booster.
    supports_background = library == "xgboost" or model.predict_raw(rows).ndim == 1
    for background in (None, X_NUMERIC[20:40]) if supports_background else (None,):
        explainer = shap.TreeExplainer(booster, background)
        expected = model.shap_values(rows, background=background)
        np.testing.assert_allclose(explainer.shap_values(rows), expected, atol=1e-5)
        assert np.allclose(explainer.expected_value, model.expected_value(background), atol=1e-5)


@pytest.mark.parametrize("library", LIBRARIES)
def test_data_frame_categories_are_matched_by_value(library):
    X, y = make_categorical_frame()
    grades = pd.Categorical(np.where(y > 1, "top", np.where(y > -1, "mid", "low")))
    X = X[["âge", "street"]].assign(
        street=X.street.astype("category"),
        zip=pd.Categorical(np.where(y % 1 > 0.5, 700, 3)),
        signed=pd.Categorical(np.where(y % 2 > 1, -5, 2**40)),
        grade=grades.reorder_categories(["low", "top", "mid"], ordered=True),
    )
    model = gbdt.GBDTRegressor(**FIXED | {"max_leaf_nodes": 31}).fit(X, y).model_
    assert (model.importances() > 0).all()
    booster = load_export(model, library)
    X["street"] = X.street.cat.reorder_categories(X.street.cat.categories[::-1])
    assert_close(predict_with_peer(booster, X), model.predict(X), library)
    imported = getattr(gbdt, f"from_{library}")(booster)
    assert_close(imported.predict(X), model.predict(X), library)


@pytest.mark.parametrize("library", LIBRARIES)
def test_integer_categories_of_an_array_are_their_own_codes(library):
    codes = np.random.default_rng(2).integers(40, size=400)
    X = np.column_stack([codes * 3 + 1, np.where(codes % 5, codes % 7 * 20, np.nan)])
    model = gbdt.GBDTRegressor(categorical_features=[0, 1], **FIXED).fit(X, np.sin(codes)).model_
    rows = np.column_stack([np.arange(122) % 120, np.r_[np.arange(121), np.nan]])
    rows = np.vstack([X, rows, rows[:, ::-1] % 119])
    booster = load_export(model, library)
    assert_close(predict_with_peer(booster, rows), model.predict(rows), library)
    with pytest.raises(ValueError, match="column 0 has the category -118"):
        load_export(gbdt.GBDTRegressor(1, categorical_features=[0]).fit(-X, codes).model_, library)


def test_leaf_indices_correspond():
    model, X = make_example_model("binary")
    X = X.assign(âge=X.âge.astype("f4"), label=X.label.clip(-9, 9).astype("f4"))
    encoded, leaves = encode_categories(model, X), model.apply(X)
    assert np.array_equal(load_export(model, "lightgbm").predict(encoded, pred_leaf=True), leaves)
    node_ids = load_export(model, "xgboost").predict(
        xgboost.DMatrix(encoded), pred_leaf=True, validate_features=False
    )
    for tree, leaf_nodes in enumerate(find_xgboost_leaf_nodes(model._to_graph())):
        assert np.array_equal(leaf_nodes[leaves[:, tree]], node_ids[:, tree])


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    "loss",
    [
        "absolute_error",
        "huber",
        "gamma",
        "tweedie",
        "cross_entropy",
        "cox",
        "aft",
        "lambdarank",
        "pairwise",
        "map",
    ],
)
def test_each_loss_keeps_its_link(loss, library, tmp_path):
    y = 1 / (1 + np.exp(-Y_NUMERIC))
    if loss in ("lambdarank", "pairwise", "map"):
        estimator = gbdt.GBDTRanker(loss=loss, **FIXED)
        estimator.fit(X_NUMERIC, y.round(), qid=np.arange(400) // 10)
    else:
        targets = {"cox": np.column_stack([y, y > 0.1]), "aft": np.column_stack([y, y + 1])}
        estimator = gbdt.GBDTRegressor(loss=loss, **FIXED).fit(X_NUMERIC, targets.get(loss, y))
    model, path = estimator.model_, tmp_path / "model.json"
    expected = model.predict(X_NUMERIC)
    assert_close(
        predict_with_peer(load_export(model, library, path=path), X_NUMERIC), expected, library
    )
    assert_treelite_predicts(path, library, X_NUMERIC, expected)


def test_offset_is_the_base_margin():
    offset = np.linspace(-1, 1, 400)
    estimator = gbdt.GBDTRegressor(loss="poisson", **FIXED)
    model = estimator.fit(X_NUMERIC, np.abs(Y_NUMERIC), offset=offset).model_
    actual = load_export(model, "xgboost").inplace_predict(X_NUMERIC, base_margin=offset)
    assert_close(actual, model.predict(X_NUMERIC, offset=offset), "xgboost")


@pytest.mark.parametrize("library", LIBRARIES)
def test_fold_averages_and_linear_blends_are_folded(library):
    averaged = gbdt.GBDTClassifier(effort="quick", learning_rate=0.5, n_jobs=1)
    averaged.fit(X_NUMERIC, Y_NUMERIC > 0)
    assert averaged.chosen_["folds"] > 1
    learners = [
        ("booster", gbdt.GBDTRegressor(**FIXED | {"learning_rate": 0.6})),
        ("forest", bagging.RandomForestRegressor(3, max_depth=4, random_state=0)),
    ]
    stack = stacking.StackingRegressor(learners, cv=2, n_jobs=1).fit(X_NUMERIC, Y_NUMERIC)
    for model in (averaged.model_, averaged.model_[:0], stack.model_):
        actual = predict_with_peer(load_export(model, library), X_NUMERIC)
        assert_close(actual, predict_outputs(model, X_NUMERIC), library)


def test_automatic_mode_exports_without_derived_features():
    X = pd.DataFrame(X_NUMERIC[:100], columns=list("abc"))
    X["day"] = pd.date_range("2020-01-01", periods=100)
    y = Y_NUMERIC[:100] + 9 * (X.day.dt.dayofweek > 4)
    estimator = gbdt.GBDTRegressor(learning_rate=0.7, cv=2, n_jobs=1)
    with pytest.raises(ValueError, match=r"'date_part'.*derived_features=False"):
        estimator.fit(X, y).model_.to_lightgbm()
    model = estimator.set_params(derived_features=False).fit(X, y).model_
    assert estimator.chosen_["folds"] == 2
    seconds = X.assign(day=X.day.dt.as_unit("s").astype("int64")).to_numpy(np.float64)
    assert_close(load_export(model, "lightgbm").predict(seconds), model.predict(X), "lightgbm")
    with pytest.raises(ValueError, match="derived_features has no effect"):
        estimator.set_params(n_estimators=3).fit(X, y)


def test_hostile_column_names():
    names = ["a b", "a_b", 'q"\\', "x\ny=z", "[<]", "", "東京\x01", "Tree=1", "\\u0000"]
    X = pd.DataFrame(np.tile(X_NUMERIC, 3), columns=names)
    model = gbdt.GBDTRegressor(**FIXED).fit(X, Y_NUMERIC).model_
    boosters = {library: load_export(model, library) for library in LIBRARIES}
    assert boosters["lightgbm"].dump_model()["feature_names"] == [
        *("a_b_", "a_b", "q__", "x_y_z", "_<_", "_", "東京_", "Tree_1", "_u0000")
    ]
    expected_names = [*names[:4], "___", "_", "東京_", *names[7:]]
    assert json.loads(model.to_xgboost())["learner"]["feature_names"] == expected_names
    assert boosters["xgboost"].feature_names == expected_names
    for library, booster in boosters.items():
        assert_close(predict_with_peer(booster, X.to_numpy()), model.predict(X), library)


@pytest.mark.parametrize("library", LIBRARIES)
def test_unsupported_nodes_and_links_are_named(library):
    for model, message in [
        (make_random_model(), "no 'cross' or 'joint' or 'linear' nodes.*derived_features=False"),
        (make_example_model("median")[0], "no 'median' nodes"),
        (make_example_model("quantiles")[0], "no 'sorted' link.*raw_scores=True"),
    ]:
        with pytest.raises(ValueError, match=message):
            load_export(model, library)


def test_values_beyond_the_precision_of_the_peer_are_refused():
    seconds = 1_700_000_000 + np.arange(60.0)
    with pytest.raises(ValueError, match="float32 cannot distinguish 59 of the 60 thresholds"):
        make_chain_model(seconds).to_xgboost()
    with pytest.raises(ValueError, match="leaf value exceeds the range of float32"):
        gbdt.GBDTRegressor(1).fit(X_NUMERIC, Y_NUMERIC * 1e50).model_.to_xgboost()
    with pytest.raises(ValueError, match="column 'Column_0' has the threshold 1e-40"):
        make_chain_model(np.array([1e-40])).to_lightgbm()


def test_to_xgboost_rejects_the_suffix_of_ubjson(tmp_path):
    model = gbdt.GBDTRegressor(1).fit(np.eye(4), np.arange(4.0)).model_
    with pytest.raises(ValueError, match=r"must end in '\.json'"):
        model.to_xgboost(tmp_path / "model.ubj")
