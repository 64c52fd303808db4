"""Date parts, text scores, and the encoding of categories under many classes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import bagging
import gbdt
from tests.support import libgbdt as c

ESTIMATORS = [
    gbdt.GBDTClassifier(),
    gbdt.GBDTClassifier(effort="quick"),
    gbdt.GBDTClassifier(30),
    gbdt.AdaBoostClassifier(n_estimators=10),
    bagging.RandomForestClassifier(20, random_state=0),
]


def make_reviews(row_count, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.random(row_count) < 0.5
    sentiment_phrases = np.where(
        y,
        rng.choice(["Superb!", "not bad"], row_count),
        rng.choice(["awful", "not superb"], row_count),
    )
    noise_words = rng.choice([f"term{index}" for index in range(150)], (row_count, 6))
    reviews = [
        f"{' '.join(words)}, {phrase}"
        for words, phrase in zip(noise_words, sentiment_phrases, strict=True)
    ]
    emails = [f"person{index * 7919}@example.org" for index in range(row_count)]
    return pd.DataFrame({"review": reviews, "email": emails, "x": rng.normal(size=row_count)}), y


def get_node_kinds(estimator):
    return [node["kind"] for node in estimator.model_._to_graph()["nodes"]]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_text_is_learned_and_no_value_is_stored(estimator):
    X, y = make_reviews(1200)
    model = clone(estimator).fit(X[:800], y[:800])
    assert roc_auc_score(y[800:], model.predict_proba(X[800:])[:, 1]) > 0.97
    for serialized in (model.model_.to_bytes(), pickle.dumps(model)):
        assert b"example.org" not in serialized
        assert b"term1" not in serialized


def test_text_of_noise_labels_is_not_memorized():
    X, _ = make_reviews(2000)
    y = np.random.default_rng(1).normal(size=len(X))
    model = gbdt.GBDTRegressor().fit(X[:1000], y[:1000])
    logged_losses = model.history_["validation"]["mse"]
    assert logged_losses.min() > 0.98 * logged_losses[0]
    assert model.score(X[1000:], y[1000:]) > -0.02


def test_repeated_sentences_do_not_inflate_the_validation_score():
    X, _ = make_reviews(300)
    y = np.random.default_rng(1).normal(size=len(X))
    model = gbdt.GBDTRegressor().fit(pd.concat([X[["review"]]] * 3), np.tile(y, 3))
    logged_losses = model.history_["validation"]["mse"]
    assert logged_losses.min() > 0.95 * logged_losses[0]


def test_text_predictions_match_across_tables_rows_and_c():
    X, y = make_reviews(400)
    model = gbdt.GBDTRegressor(cv=2).fit(X, y)
    assert "text_score" in get_node_kinds(model)
    X_test = X[:6].assign(
        x=0.0, review=["", None, "NOT  Superb", "not superb", "日本語 \U0001f600", "a " * 9000]
    )
    expected = model.predict(X_test)
    assert expected[0] == expected[1]
    assert expected[2] == expected[3] != expected[0]
    rows = X_test.astype(object).where(X_test.notna(), None)
    np.testing.assert_array_equal(
        [model.predict(row)[0] for row in rows.to_dict("records")], expected
    )
    np.testing.assert_array_equal(
        c.predict_rows(c.load_model(model.model_), X_test.to_numpy().tolist())[:, 0], expected
    )


def test_text_score_matches_its_formula():
    X = pd.DataFrame({"text": ["good", "bad", "good good bad"]})
    training = pd.DataFrame(
        {"text": [f"{word} unique{i} other{i}" for i in range(50) for word in ("good", "bad")]}
    )
    training["text"] = [
        text.replace("unique", f"u{row}x").replace("other", f"o{row}x")
        for row, text in enumerate(training["text"])
    ]
    graph = gbdt.GBDTRegressor(1).fit(training, np.tile([1.0, 0.0], 50)).model_._to_graph()
    node = graph["nodes"][0]
    np.testing.assert_allclose(node["idf"], [1 + np.log(101 / 51)] * 2, rtol=1e-6)
    link = {"kind": "link", "function": "identity", "inputs": [1, 2]}
    scores = gbdt.Model._from_graph(graph | {"nodes": [node, link]}).predict(X)
    good, bad = scores[:2, 0]
    assert good == pytest.approx(-bad, rel=0.05)
    assert good > 0
    np.testing.assert_allclose(scores[2], [(np.sqrt(2) * good + bad) / np.sqrt(3), 3])


def test_unspaced_script_is_learned():
    rng = np.random.default_rng(0)
    y = rng.random(600) < 0.5
    characters = rng.choice([chr(code) for code in range(0x4E00, 0x4E80)], (600, 14))
    X = pd.DataFrame(
        {
            "text": [
                "".join(row) + ("很好" if label else "很差")
                for row, label in zip(characters, y, strict=True)
            ]
        }
    )
    assert gbdt.GBDTClassifier(effort="quick").fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.95


def test_text_model_is_identical_from_table_dataset_and_stream():
    X, y = make_reviews(500)
    stream = gbdt.Dataset.from_batches(lambda: [X[:123], X[123:]])
    models = [
        gbdt.GBDTClassifier(cv=2).fit(data, y).model_.to_bytes()
        for data in (X, gbdt.Dataset(X), stream)
    ]
    assert models[0] == models[1] == models[2]


def test_text_is_scored_in_validation_rows_and_warm_starts():
    X, y = make_reviews(900)
    model = gbdt.GBDTRegressor(10, warm_start=True)
    model.fit(X[:300], y[:300]).set_params(n_estimators=20)
    model.fit(X[300:600], y[300:600], X_val=X[600:], y_val=y[600:])
    error = np.mean((model.predict(X[600:]) - y[600:]) ** 2)
    assert model.history_["validation"]["mse"].min() == pytest.approx(error)
    assert error < 0.1


def test_text_features_overrides_the_inferred_kind():
    X, y = make_reviews(300)
    assert "text_score" not in get_node_kinds(gbdt.GBDTClassifier(5, text_features=[]).fit(X, y))
    short_strings = pd.DataFrame({"label": np.where(y, "red apple", "green pear")})
    model = gbdt.GBDTClassifier(20, text_features=["label"]).fit(short_strings, y)
    assert model.predict(pd.DataFrame({"label": ["Apple red", "PEAR, green"]})).tolist() == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    "time_zone", [None, "America/New_York", "Asia/Kolkata", "Australia/Lord_Howe"]
)
def test_date_parts_match_pandas(time_zone):
    seconds = np.random.default_rng(0).integers(-(10**9), 4 * 10**9, 2000)
    times = pd.Series(pd.to_datetime(seconds, unit="s"))
    times = times if time_zone is None else times.dt.tz_localize("UTC").dt.tz_convert(time_zone)
    X = pd.DataFrame({"time": times})
    graph = gbdt.GBDTRegressor(effort="quick").fit(X, times.dt.hour).model_._to_graph()
    link = {"kind": "link", "function": "identity", "inputs": np.arange(1, 6)}
    parts = gbdt.Model._from_graph(graph | {"nodes": [*graph["nodes"][:5], link]}).predict(X)
    local = times.dt
    hour = local.hour + local.minute / 60 + local.second / 3600
    np.testing.assert_allclose(
        parts, np.c_[hour, local.day_of_week, local.day, local.month, local.day_of_year]
    )


@pytest.mark.parametrize("effort", ["quick", "default"])
@pytest.mark.parametrize("as_strings", [False, True])
def test_hour_and_weekday_are_learned_for_future_times(effort, as_strings):
    times = pd.Series(pd.date_range("2023-01-01", periods=3000, freq="97min"))
    y = 3.0 * times.dt.hour.between(9, 16) - 2 * (times.dt.day_of_week == 6)
    X = pd.DataFrame({"time": times.astype(str) if as_strings else times})
    assert (
        gbdt.GBDTRegressor(effort=effort).fit(X[:2500], y[:2500]).score(X[2500:], y[2500:]) > 0.95
    )


def test_monotone_timestamp_has_no_date_parts():
    X = pd.DataFrame({"day": pd.date_range("2023-01-01", periods=300)})
    y = np.arange(300) / 100 + (X["day"].dt.day_of_week == 0)
    assert np.diff(gbdt.GBDTRegressor(monotonic_cst={"day": 1}).fit(X, y).predict(X)).min() >= 0


def test_repeated_digit_strings_are_learned_as_categories_and_as_numbers():
    rng = np.random.default_rng(0)
    values = np.sort(rng.choice(np.arange(500, 90_000), 600, replace=False))
    indices = rng.integers(len(values), size=4000)
    X = pd.DataFrame({"digits": values[indices].astype(str)})
    for effects, min_score in ((rng.normal(size=len(values)), 0.7), (values / 1000, 0.97)):
        y = effects[indices]
        assert gbdt.GBDTRegressor().fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > min_score


def test_many_classes_share_a_few_category_statistics():
    rng = np.random.default_rng(0)
    category = rng.integers(120, size=5000)
    X, y = pd.DataFrame({"store": pd.Categorical(category)}), category % 30
    model = gbdt.GBDTClassifier(effort="quick").fit(X[:4000], y[:4000])
    assert model.model_._to_graph()["nodes"][0]["width"] == 9
    assert model.score(X[4000:], y[4000:]) > 0.95
