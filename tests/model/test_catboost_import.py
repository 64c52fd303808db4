"""Imported CatBoost models reproduce CatBoost's predictions."""

import numpy as np
import pandas as pd
import pytest

import gbdt
from tests.support.example_models import make_boundary_rows
from tests.support.source_models import TARGETS, X

catboost = pytest.importorskip("catboost")

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "town": rng.choice(["Oslo", "東京", "", "a b", "7"], 600),
        "age": np.where(rng.random(600) < 0.1, np.nan, rng.normal(size=600)),
        "code": rng.choice([-5, 10, 70, 2**40], 600),
        "flag": pd.Categorical(rng.choice(["u", "v"], 600)),
        "id": rng.integers(150, size=600),
    }
)
CATEGORICAL = ["town", "code", "flag", "id"]
SIGNAL = ((FRAME.age > 0) ^ (FRAME.town < "P") ^ (FRAME.code > 10) ^ (FRAME.flag == "u")) * 2.0
SIGNAL += (FRAME.town < "P") + (FRAME.code > 10) + FRAME.id % 2 + rng.normal(size=600) / 4


def make_catboost(kind="Regressor", **parameters):
    defaults = {"iterations": 4, "depth": 3, "thread_count": 1, "verbose": 0}
    return getattr(catboost, f"CatBoost{kind}")(**defaults | parameters, allow_writing_files=False)


def assert_matches(model, source, rows):
    expected = source.predict(rows, thread_count=1)
    if model.classes is None:
        np.testing.assert_allclose(model.predict(rows), expected, 1e-7, 1e-12)
        return
    probabilities = source.predict_proba(rows, thread_count=1)
    np.testing.assert_allclose(model.predict_proba(rows), probabilities, 1e-7, 1e-12)
    assert np.array_equal(model.predict(rows).ravel(), expected.ravel())


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (make_catboost(), "real"),
        (make_catboost(nan_mode="Max", loss_function="MAE"), "real"),
        (make_catboost(grow_policy="Lossguide"), "real"),
        (make_catboost(loss_function="Poisson"), "positive"),
        (make_catboost(loss_function="MultiRMSE"), "two_targets"),
        (make_catboost(loss_function="MultiQuantile:alpha=0.4,0.6"), "real"),
        (make_catboost("Classifier"), "boolean"),
        (make_catboost("Classifier", loss_function="CrossEntropy"), "probability"),
        (make_catboost("Classifier"), "text"),
        (make_catboost("Classifier", grow_policy="Depthwise"), "grade"),
        (make_catboost("Classifier", loss_function="MultiClassOneVsAll"), "grade"),
        (make_catboost("Classifier", loss_function="MultiLogloss"), "multilabel"),
    ],
)
def test_predictions_match_at_every_border(source, target):
    model = gbdt.from_catboost(source.fit(X, TARGETS[target]))
    assert_matches(model, source, make_boundary_rows(model, X, 8))


@pytest.mark.parametrize(
    ("source", "y"),
    [
        (make_catboost(iterations=25, depth=5, max_ctr_complexity=4), SIGNAL),
        (make_catboost("Classifier", iterations=10, max_ctr_complexity=2), SIGNAL // 2 % 3),
        (make_catboost("Classifier", iterations=10, grow_policy="Lossguide"), SIGNAL > 2),
        (make_catboost(simple_ctr=["Buckets:TargetBorderCount=2", "Counter"]), SIGNAL),
        (make_catboost(one_hot_max_size=200), SIGNAL),
    ],
)
def test_categorical_features_and_their_combinations_match(source, y):
    source.fit(FRAME, y, cat_features=CATEGORICAL)
    model = gbdt.from_catboost(source, frame=FRAME)
    rows = pd.DataFrame({name: rng.choice(FRAME[name], 3000) for name in FRAME})
    rows.loc[::7, "town"], rows.loc[::11, "code"], rows.loc[::13, "flag"] = "new", 11, "w"
    assert_matches(model, source, pd.concat([FRAME, rows]))
    if source.get_param("max_ctr_complexity") == 4:
        assert "joint" in {node["kind"] for node in model._to_graph()["nodes"]}
        assert np.allclose(model.predict(rows, n_rounds=9), source.predict(rows, ntree_end=9))
        total = model.shap_values(rows[:3]).sum(axis=1) + model.expected_value()
        assert np.allclose(total, model.predict(rows[:3]))
        assert (model.importances() > 0).all()


def test_frame_must_have_the_training_categories():
    source = make_catboost(iterations=10).fit(FRAME, SIGNAL, cat_features=CATEGORICAL)
    for frame, message in [
        (None, "only hashes of the categories of 'town', 'code', 'flag', 'id': pass .* frame="),
        (FRAME[FRAME.town != "Oslo"], "frame lacks categories of 'town'"),
        (FRAME[:0], "frame must have rows with the model's 5 columns"),
        (FRAME.rename(columns={"id": "key"}), "the column 'key' where the model has 'id'"),
        (FRAME.astype({"code": float}), "column 'code' of frame must contain only strings"),
    ]:
        with pytest.raises(ValueError, match=message):
            gbdt.from_catboost(source, frame=frame)


@pytest.mark.parametrize("file_format", ["json", "cbm"])
def test_saved_file_is_imported(file_format, tmp_path):
    source, path = make_catboost().fit(X.to_numpy(), TARGETS["real"]), tmp_path / "model"
    source.set_scale_and_bias(0.5, [3.0])
    source.save_model(str(path), format=file_format)
    model = gbdt.from_catboost(path)
    assert model.feature_names is None
    assert_matches(model, source, X.to_numpy())
    continued = gbdt.GBDTRegressor(2).fit(X.to_numpy(), TARGETS["real"], init_model=path)
    assert np.allclose(
        continued.model_.predict(X.to_numpy(), n_rounds=4), source.predict(X.to_numpy())
    )
    for damaged_data in (path.read_bytes()[:1000], b"{}", b"[]"):
        path.write_bytes(damaged_data)
        with pytest.raises(ValueError, match="is not a complete CatBoost model"):
            gbdt.from_catboost(path)


def test_uncertainty_is_a_standard_deviation():
    source = make_catboost(loss_function="RMSEWithUncertainty").fit(X, TARGETS["real"])
    assert np.allclose(gbdt.from_catboost(source).predict(X) ** [1, 2], source.predict(X))


def test_unsupported_models_are_rejected():
    with pytest.raises(TypeError, match="must be a CatBoost model or a path"):
        gbdt.from_catboost(gbdt.GBDTRegressor())
    table = pd.DataFrame({"review": ["good film", "bad film"] * 20})
    source = make_catboost("Classifier").fit(table, [0, 1] * 20, text_features=["review"])
    with pytest.raises(ValueError, match="text_features"):
        gbdt.from_catboost(source)
