"""pandas, Polars and Arrow tables: types, names and categories."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from bagging import RandomForestRegressor
from gbdt import GBDTClassifier, GBDTRegressor
from tests.support import reference
from tests.support.subprocesses import run_python

ROW_COUNT = 1200
rng = np.random.default_rng(0)
NUMBERS = rng.integers(0, 200, ROW_COUNT)
MISSING_MASK = rng.random(ROW_COUNT) < 0.1
TARGET = np.where(MISSING_MASK, 3, np.sin(NUMBERS / 20)) + rng.normal(scale=0.1, size=ROW_COUNT)


def split_chunks(table):
    padded = pa.concat_tables([table.slice(0, 3), table]).combine_chunks()
    return pa.concat_tables([padded.slice(3, 500), padded.slice(0, 0), padded.slice(503)])


CONTAINERS = {
    "arrow": lambda table: table,
    "chunks": split_chunks,
    "polars": pl.from_arrow,
    "pandas": lambda table: table.to_pandas(),
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
}


def make_column_table(values, arrow_type=None):
    return pa.table({"x": pa.array(values, arrow_type, mask=MISSING_MASK)})


def fit_model_bytes(X):
    return GBDTRegressor(8).fit(X, TARGET).model_.to_bytes()


EPOCH = 1_700_000_000
NUMERIC_COLUMNS = {  # name: (table, expected numeric values)
    "int8": (make_column_table(NUMBERS - 100, pa.int8()), NUMBERS - 100),
    "uint64": (make_column_table(NUMBERS, pa.uint64()), NUMBERS),
    "float32": (make_column_table(NUMBERS / 4, pa.float32()), NUMBERS / 4),
    "bool": (make_column_table(NUMBERS > 90), NUMBERS > 90),
    "decimal": (
        make_column_table([Decimal(int(n) - 50) / 100 for n in NUMBERS], pa.decimal128(38, 18)),
        (NUMBERS - 50) / 100,
    ),
    "date": (make_column_table(NUMBERS.astype("M8[D]")), NUMBERS * 86400),
    "time": (make_column_table([datetime.time(0, n // 60, n % 60) for n in NUMBERS]), NUMBERS),
    "duration": (make_column_table((250 * NUMBERS).astype("m8[ms]")), NUMBERS / 4),
    "zoned": (
        make_column_table((EPOCH + NUMBERS) * 10**6, pa.timestamp("us", "Asia/Tokyo")),
        EPOCH + NUMBERS,
    ),
    **{
        f"timestamp[{unit}]": (
            make_column_table((EPOCH + NUMBERS).astype("M8[s]").astype(f"M8[{unit}]")),
            EPOCH + NUMBERS,
        )
        for unit in ("s", "ms", "us", "ns")
    },
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("kind", NUMERIC_COLUMNS)
def test_typed_column_matches_its_numeric_values(container, kind):
    table, numbers = NUMERIC_COLUMNS[kind]
    expected = pd.DataFrame({"x": np.where(MISSING_MASK, np.nan, numbers)})
    actual = GBDTRegressor(8).fit(CONTAINERS[container](table), TARGET)
    assert actual.model_.to_bytes() == fit_model_bytes(table)
    np.testing.assert_array_equal(actual.predict(expected), actual.predict(table))
    if not pa.types.is_temporal(table["x"].type):
        assert fit_model_bytes(table) == fit_model_bytes(expected)


@pytest.mark.parametrize("dtype", ["Int16", "Float32", "object", pd.SparseDtype(float)], ids=str)
def test_pandas_numeric_dtypes_match_float64(dtype):
    float_frame = pd.DataFrame({"x": np.where(MISSING_MASK, np.nan, NUMBERS)})
    assert fit_model_bytes(float_frame.astype(dtype)) == fit_model_bytes(float_frame)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("category_count", [7, 150])
@pytest.mark.parametrize("is_dictionary_encoded", [False, True])
def test_string_column_produces_same_model_from_every_container(
    container, category_count, is_dictionary_encoded
):
    words = [
        f"{'é long enough to be out of line' * (n % 2)}{n % category_count}"
        for n in NUMBERS.tolist()
    ]
    table = make_column_table(words)
    if is_dictionary_encoded:
        table = pa.table({"x": table["x"].dictionary_encode()})
    expected = pd.DataFrame({"x": pd.Series(np.where(MISSING_MASK, None, words), dtype=object)})
    assert fit_model_bytes(CONTAINERS[container](table)) == fit_model_bytes(expected)


def test_chunks_with_different_dictionaries_are_matched_by_value():
    words = np.array([f"w{n % 9}" for n in NUMBERS])
    chunks = [pa.array(part).dictionary_encode() for part in np.split(words, [5, 700])]
    expected = fit_model_bytes(pa.table({"x": words}))
    assert fit_model_bytes(pa.table({"x": pa.chunked_array(chunks)})) == expected


@pytest.mark.parametrize("container", CONTAINERS)
def test_null_and_constant_columns_do_not_affect_predictions(container):
    table = pa.table(
        {"x": NUMBERS, "none": pa.nulls(ROW_COUNT), "one": ["a"] * ROW_COUNT, "zero": NUMBERS * 0}
    )
    X = CONTAINERS[container](table)
    expected = GBDTRegressor(8).fit(NUMBERS[:, None], TARGET).predict(NUMBERS[:, None])
    np.testing.assert_array_equal(GBDTRegressor(8).fit(X, TARGET).predict(X), expected)


def test_pandas_input_does_not_require_pyarrow():
    code = """
        import sys
        sys.modules["pyarrow"] = None
        import gbdt, pandas as pd
        X = pd.DataFrame({"x": ["a", "b", None] * 20, "t": pd.date_range("2020", periods=60)})
        print(gbdt.GBDTClassifier().fit(X, [0, 1, 2] * 20).predict(X[:3]))
    """
    assert run_python(code) == "[0 1 2]"


def test_arrays_and_lists_may_mix_strings_and_numbers():
    rows = [[f"w{n % 5}", n] for n in NUMBERS.tolist()]
    frame = pd.DataFrame(rows)
    expected = GBDTRegressor(8).fit(frame, TARGET).predict(frame)
    for X in (rows, np.array(rows, dtype=object)):
        np.testing.assert_array_equal(GBDTRegressor(8).fit(X, TARGET).predict(X), expected)


@pytest.mark.parametrize("container", CONTAINERS)
def test_columns_are_matched_by_name(container):
    columns = {"a": NUMBERS, "名 $b": TARGET.round(1), "c": (NUMBERS % 3).astype(str)}
    convert_table = CONTAINERS[container]
    model = GBDTRegressor(8).fit(convert_table(pa.table(columns)), TARGET)
    assert model.feature_names_in_.tolist() == list(columns)
    X_test = pa.table({"extra": [[1]] * ROW_COUNT, **dict(reversed(columns.items()))})
    np.testing.assert_array_equal(
        model.predict(convert_table(X_test)), model.predict(pa.table(columns))
    )
    with pytest.raises(ValueError, match="lacks column 'a'"):
        model.predict(convert_table(X_test.drop_columns("a")))


def test_duplicate_column_name_raises():
    frame = pd.DataFrame(np.eye(3), columns=["a", "b", "a"])
    with pytest.raises(ValueError, match="column 'a' more than once"):
        GBDTRegressor().fit(frame, [1, 2, 3])
    with pytest.raises(ValueError, match="column 'a' more than once"):
        GBDTRegressor().fit(frame.iloc[:, :2], [1, 2, 3]).predict(frame)


@pytest.mark.parametrize("container", CONTAINERS)
def test_column_type_mismatch_raises(container):
    convert_table = CONTAINERS[container]
    digits = (NUMBERS % 5).astype(str)
    numbers, strings = (convert_table(pa.table({"x": values})) for values in (NUMBERS, digits))
    with pytest.raises(
        ValueError, match="column 'x' contained numbers in training, but has the string"
    ):
        GBDTRegressor(2).fit(numbers, TARGET).predict(strings)
    with pytest.raises(
        ValueError, match="column 'x' contained strings in training, but has a number"
    ):
        GBDTRegressor(2).fit(strings, TARGET).predict(numbers)
    with pytest.raises(ValueError, match="column 'x'"):
        GBDTRegressor(2).fit(convert_table(pa.table({"x": [[1, 2]] * ROW_COUNT})), TARGET)


@pytest.mark.parametrize("category_count", [3, 100])
def test_categories_are_matched_by_value(category_count):
    categories = 100 + 10 * np.arange(category_count)
    x = rng.choice(categories, 4000)
    model = GBDTRegressor(60).fit(pd.DataFrame({"x": pd.Categorical(x)}), x % 30)
    expected = model.predict(pd.DataFrame({"x": pd.Categorical(categories)}))
    np.testing.assert_allclose(expected, categories % 30, atol=1)
    for X_test in (
        categories[:, None],
        categories[:, None].astype(np.float32),
        pl.DataFrame({"x": categories * 1.0}),
        pd.DataFrame({"x": pd.Categorical(categories, categories=[5, *categories[::-1]])}),
    ):
        np.testing.assert_array_equal(model.predict(X_test), expected)


def test_categories_cover_full_int64_range():
    categories = np.array([-(2**63), -1, 2**53, 2**53 + 1, 2**63 - 2, 2**63 - 1])
    X = pd.DataFrame({"id": pd.array([*categories, None] * 30, dtype="Int64")})
    model = GBDTRegressor(100, categorical_features=["id"]).fit(X, np.arange(210) % 7)
    assert model.model_.categories == {0: categories.tolist()}
    np.testing.assert_allclose(model.predict(categories[:, None]), np.arange(6), atol=0.01)


@pytest.mark.parametrize("selector", [[1], ["b"], [False, True], np.array([False, True])], ids=str)
def test_categorical_features_accepts_names_indices_or_mask(selector):
    X = pd.DataFrame({"a": NUMBERS, "b": NUMBERS % 4})
    model = GBDTRegressor(2, categorical_features=selector).fit(X, TARGET).model_
    assert model.categories == {1: [0, 1, 2, 3]}


@pytest.mark.parametrize("category_count", [3, 200])
def test_unseen_categories_get_one_score_distinct_from_missing(category_count):
    codes = rng.integers(0, category_count, 6000)
    missing = rng.random(6000) < 0.1
    X = pd.DataFrame({"x": np.where(missing, None, [f"m{2 * c:03}" for c in codes])})
    model = GBDTRegressor(60).fit(X, np.where(missing, 50, codes % 3))
    scores = model.predict(pd.DataFrame({"x": ["a", "m003", "z", None]}))
    assert scores[0] == scores[1] == scores[2]
    assert -0.1 < scores[0] < 5
    assert scores[3] == pytest.approx(50, abs=1)


def test_categorical_split_matches_exhaustive_search():
    codes = rng.integers(0, 9, 9000)
    y = rng.normal(size=9)[codes] + rng.normal(size=9000)
    tree = (
        GBDTRegressor(1, max_depth=1, categorical_features=[0])
        .fit(codes[:, None], y)
        .model_.trees()[0]
    )
    evaluator, g, h = reference.SplitEvaluator(), y.mean() - y, np.ones(len(y))
    best_gain = max(
        evaluator.compute_gain(g, h, (subset >> codes) & 1 == 1) for subset in range(1, 256)
    )
    assert evaluator.compute_gain(g, h, np.isin(codes, tree["left_levels"][0])) == pytest.approx(
        best_gain
    )


@pytest.mark.parametrize("rows_per_category", [1, 2, 10])
def test_target_encoding_does_not_leak_labels(rows_per_category):
    ids = np.arange(8000) // rows_per_category
    X, y = pd.DataFrame({"id": ids.astype(str)}), rng.integers(0, 2, 8000)
    new_labels = rng.integers(0, 2, 8000)
    fixed_rounds_model = GBDTClassifier(30, max_leaf_nodes=4).fit(X, y)
    assert log_loss(new_labels, fixed_rounds_model.predict_proba(X)) < np.log(2) + 0.02
    early_stopped_model = GBDTClassifier().fit(X, y)
    assert early_stopped_model.history_["validation"]["log_loss"].min() > np.log(2) - 0.01
    assert log_loss(new_labels, early_stopped_model.predict_proba(X)) < np.log(2) + 0.01


@pytest.mark.parametrize(
    "estimator", [GBDTRegressor(effort="quick"), RandomForestRegressor(30, random_state=0)], ids=str
)
def test_strong_high_cardinality_column_is_as_accurate_as_its_true_effect(estimator):
    generator = np.random.default_rng(0)
    codes, x = generator.integers(0, 100, 6000), generator.normal(size=6000)
    effects = 10 * generator.normal(size=100)[codes]
    y = effects + x + generator.normal(size=6000)

    def compute_test_error(column):
        X = pd.DataFrame({"column": column, "x": x})
        return np.std(estimator.fit(X[:3000], y[:3000]).predict(X[3000:]) - y[3000:])

    assert compute_test_error(pd.Categorical(codes)) < 1.1 * compute_test_error(effects)


def test_target_encoding_excludes_rows_of_same_group():
    groups = np.arange(6000) // 20
    X, y = groups[:, None], rng.integers(0, 2, 300)[groups]
    estimator = GBDTClassifier(20, categorical_features=[0])
    assert roc_auc_score(y, estimator.fit(X, y).decision_function(X)) > 0.99
    assert estimator.fit(X, y, groups=groups).model_.importances("split") == 0


@pytest.mark.parametrize("class_count", [2, 4])
def test_high_cardinality_column_is_learned(class_count):
    codes = rng.integers(0, 1000, 30_000)
    y = np.where(rng.random(30_000) < 0.9, rng.integers(0, class_count, 1000)[codes], 0)
    X = pl.DataFrame({"x": codes.astype(str)})
    assert GBDTClassifier().fit(X[:25_000], y[:25_000]).score(X[25_000:], y[25_000:]) > 0.9


def test_categories_of_zero_weight_rows_are_ignored():
    X = pd.DataFrame({"few": (NUMBERS // 10).astype(str), "many": NUMBERS.astype(str)})
    has_weight = NUMBERS < 150
    weighted = GBDTRegressor().fit(X, TARGET, has_weight * 1.0)
    assert (
        weighted.model_.to_bytes()
        == GBDTRegressor().fit(X[has_weight], TARGET[has_weight]).model_.to_bytes()
    )


def test_lazy_frame_error_suggests_collect():
    with pytest.raises(ValueError, match=r"LazyFrame.*collect"):
        GBDTRegressor().fit(pl.LazyFrame({"x": NUMBERS}), TARGET)


def test_polars_128_bit_integers_are_numbers():
    X = pl.DataFrame({"x": NUMBERS - 100})
    assert fit_model_bytes(X.cast(pl.Int128)) == fit_model_bytes(X)


def test_row_subset_of_high_cardinality_column_matches_full_prediction():
    rng = np.random.default_rng(0)
    ids = pd.Categorical.from_codes(rng.integers(-1, 600, 6000), rng.permutation(3000) * 7)
    frame = pd.DataFrame({"id": ids})
    model = GBDTRegressor(20).fit(frame, ids.codes % 5)
    expected = model.predict(frame.astype(float))
    assert np.corrcoef(expected, ids.codes % 5)[0, 1] > 0.9
    for rows in np.arange(40), np.flatnonzero(ids.codes < 1), np.arange(6000):
        np.testing.assert_array_equal(model.predict(frame.iloc[rows]), expected[rows])


@pytest.mark.parametrize("categories", [[2**53, 2**53 + 1], ["a", "b"]])
def test_masked_array_preserves_categories(categories):
    codes = np.arange(90) % 3
    X = np.ma.masked_array(np.array(categories)[codes % 2], codes == 2)[:, None]
    model = GBDTClassifier(20, categorical_features=[0]).fit(X, codes)
    np.testing.assert_array_equal(model.predict(X), codes)
