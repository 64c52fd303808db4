"""How strings and ordered categories become numbers, timestamps, ranks, categories or text."""

import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from bagging import RandomForestRegressor
from gbdt import Dataset, GBDTRegressor
from gbdt._data.dataset import read_encoded_columns
from tests.support import libgbdt as c

ROW_COUNT = 600
rng = np.random.default_rng(0)
INTEGERS = rng.permutation(5000)[:ROW_COUNT]
AMOUNTS = rng.uniform(-5000, 5000, ROW_COUNT).round(2)
TIMES = pd.to_datetime(rng.integers(-(10**8), 10**9, ROW_COUNT) * 10**3 + 250, unit="ms")
WORDS = [f"word{index}" for index in range(200)]
SENTENCES = [" ".join(rng.choice(WORDS, 6)) for _ in range(ROW_COUNT)]
GRADES = ["poor", "fair", "good", "excellent"]


def make_frame(values):
    return pd.DataFrame({"x": values})


def get_field(dataset):
    return dataset._full_dataset.schema.to_graph()["fields"][0]


def get_kind(dataset):
    field = get_field(dataset)
    if field["categorical"] or field["text"]:
        return "text" if field["text"] else "categorical"
    return "ordered" if len(field["ranks"]) else field["type"]


def split_batches(frame):
    return [frame[:1], frame[1:7], frame[7 : len(frame) // 2], frame[len(frame) // 2 :]]


KINDS = {
    "sentences": (SENTENCES, "text"),
    "repeated sentences": (SENTENCES[:40] * 15, "text"),
    "small table of sentences": (SENTENCES[:12], "text"),
    "mostly blank sentences": (SENTENCES[:50] + [""] * 550, "text"),
    "chinese": ([f"这个产品非常{chr(0x4E00 + index)}好用" for index in range(60)] * 10, "text"),
    "identifiers": ([f"user-{value}" for value in INTEGERS], "text"),
    "small table of identifiers": ([f"user-{value}" for value in INTEGERS[:20]], "text"),
    "identifiers beyond the sketch": ([f"user-{index % 6000}" for index in range(9000)], "text"),
    "categories beyond the sketch": ([f"shop-{i % 5000}" for i in range(12_000)], "categorical"),
    "long digit identifiers": ([str(2**60 + int(value)) for value in INTEGERS], "text"),
    "tickets": ([index if index % 4 else f"QX {index}" for index in range(600)], "text"),
    "few phrases": (SENTENCES[:5] * 120, "categorical"),
    "many names": (WORDS * 3, "categorical"),
    "few digits": (["1", "2", "3"] * 200, "categorical"),
    "leading zeros": ([f"{value:04}" for value in INTEGERS[:100]] * 6, "categorical"),
    "postal codes": ([str(10_000 + value) for value in INTEGERS[:100]] * 6, "categorical"),
    "consecutive codes": (np.tile(np.arange(300), 10).astype(str), "categorical"),
    "categorical dtype": (pd.Categorical(np.tile(AMOUNTS[:100].astype(str), 6)), "categorical"),
    "ambiguous dates": ([f"{m}/{d}/2020" for m in range(1, 13) for d in (1, 2)] * 9, "categorical"),
    "ages": (np.tile(np.arange(18, 90), 10).astype(str), "number"),
    "amounts": (AMOUNTS.astype(str), "number"),
    "amounts beside blanks": ([*AMOUNTS.tolist(), " ", "N/A"], "number"),
    "months": (["1960-01", "1960-02", "NA"] * 20, "timestamp"),
    "grades": (pd.Categorical(GRADES * 9, GRADES, ordered=True), "ordered"),
}


@pytest.mark.parametrize("name", KINDS)
def test_inferred_kind_is_identical_in_memory_and_from_batches(name):
    values, expected = KINDS[name]
    frame = make_frame(values)
    in_memory, streamed = Dataset(frame), Dataset.from_batches(split_batches(frame))
    assert get_kind(in_memory) == expected
    assert str(get_field(streamed)) == str(get_field(in_memory))
    assert bool(get_field(in_memory)["levels"]) == (expected == "categorical")


def test_stream_keeps_every_category_of_high_cardinality_column():
    category_count = 140_000
    table = pa.table({"x": np.char.add("k", np.arange(category_count).astype(str))})
    assert len(get_field(Dataset.from_batches([table] * 3))["levels"]) == category_count


@pytest.mark.parametrize(
    ("parameters", "values", "expected"),
    [
        ({"text_features": []}, SENTENCES, "categorical"),
        ({"text_features": []}, AMOUNTS.astype(str), "number"),
        ({"text_features": ["x"]}, ["a", "b"] * 30, "text"),
        ({"text_features": [True]}, AMOUNTS.astype(str), "text"),
        ({"categorical_features": ["x"]}, SENTENCES, "categorical"),
        ({"categorical_features": [0]}, AMOUNTS.astype(str), "categorical"),
        ({"categorical_features": [0]}, KINDS["grades"][0], "categorical"),
    ],
)
def test_parameters_override_the_inferred_kind(parameters, values, expected):
    frame = make_frame(values)
    assert get_kind(Dataset(frame, **parameters)) == expected
    assert get_kind(Dataset.from_batches(split_batches(frame), **parameters)) == expected


def test_invalid_text_column_usage_raises():
    text = make_frame(SENTENCES)
    with pytest.raises(ValueError, match="text_features has column 'x', which contains numbers"):
        Dataset(make_frame(AMOUNTS), text_features=["x"])
    with pytest.raises(ValueError, match="so does text_features"):
        Dataset(text, text_features=["x"], categorical_features=["x"])
    with pytest.raises(ValueError, match="column 'x', which is text"):
        GBDTRegressor(1, monotonic_cst={"x": 1}).fit(text, AMOUNTS)
    with pytest.raises(ValueError, match="column 'x' contained strings in training"):
        GBDTRegressor(1).fit(text, AMOUNTS).predict(make_frame([1.0, 2.0]))


@pytest.mark.parametrize("estimator", [GBDTRegressor(2), RandomForestRegressor(2)], ids=repr)
def test_model_stores_no_text_or_identifier(estimator):
    identifiers = [str(uuid.UUID(int=int(value) << 90)) for value in INTEGERS]
    X = pd.DataFrame({"review": SENTENCES, "id": pd.Categorical(identifiers)})
    model_bytes = estimator.fit(X, AMOUNTS).model_.to_bytes()
    assert not any(value.encode() in model_bytes for value in [*SENTENCES, *identifiers, "word1"])


@pytest.mark.parametrize(
    "format_number",
    [
        str,
        " {:+.6e} ".format,
        "{:,.2f}".format,
        "{:.2f}%".format,
        lambda value: f"{'-' * (value < 0)}${abs(value):,}",
        lambda value: f"{value:,.2f}".translate(str.maketrans(",.", ".,")),
    ],
)
def test_numeric_strings_are_parsed_exactly(format_number):
    strings = [*map(format_number, AMOUNTS.tolist()), "", " ", "NaN", "null", "?", None]
    actual, _ = read_encoded_columns(make_frame(strings), [0])
    np.testing.assert_array_equal(actual[:, 0], [*AMOUNTS, *[np.nan] * 6])


@pytest.mark.parametrize(
    "date_format",
    [
        "%Y-%m-%d",
        "%Y/%m/%d %H:%M",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y%m%d",
        "%Y%m%dT%H%M%S",
        "%Y-%m",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%Y",
        "%d-%b-%Y",
        "%B %d, %Y",
        "%b-%Y",
    ],
)
def test_date_strings_are_parsed_as_pandas_parses_them(date_format):
    strings = TIMES.strftime(date_format)
    expected, _ = read_encoded_columns(make_frame(pd.to_datetime(strings, format=date_format)), [0])
    actual, schema = read_encoded_columns(make_frame(strings), [0])
    np.testing.assert_array_equal(actual, expected)
    assert schema.to_graph()["fields"][0]["type"] == "timestamp"


def test_date_strings_with_offsets_keep_their_instant_and_offset():
    times = TIMES.tz_localize("UTC").tz_convert("-03:30")
    actual, schema = read_encoded_columns(make_frame([time.isoformat() for time in times]), [0])
    np.testing.assert_array_equal(actual, read_encoded_columns(make_frame(times), [0])[0])
    assert schema.to_graph()["fields"][0]["time_zone"] == "-03:30"


def test_parsed_columns_predict_identically_from_strings_and_values():
    days = TIMES.normalize()
    strings = pd.DataFrame({"amount": AMOUNTS.astype(str), "day": days.strftime("%Y-%m-%d")})
    seconds = days.as_unit("s").astype("int64")
    values = pd.DataFrame({"amount": AMOUNTS, "day": days})
    model = GBDTRegressor(10).fit(strings, AMOUNTS + seconds / 1e5).model_
    expected = model.predict(strings)
    assert np.corrcoef(expected, AMOUNTS + seconds / 1e5)[0, 1] > 0.95
    for X_test in (values, pl.from_pandas(strings), values.assign(day=seconds)):
        np.testing.assert_array_equal(model.predict(X_test), expected)
    for X_test in (strings, values.assign(day=seconds)):
        rows = c.predict_rows(c.load_model(model), X_test[:20].to_numpy(object).tolist())
        np.testing.assert_array_equal(rows[:, 0], expected[:20])
    with pytest.raises(ValueError, match=r"column 'amount'.*'12 kg' in row 1"):
        model.predict(strings[:2].assign(amount=["12", "12 kg"]))


def test_batches_of_numbers_and_of_numeric_strings_form_one_column():
    batches = [make_frame(AMOUNTS[:300]), make_frame([*AMOUNTS[300:-1].astype(str), " "])]
    expected = GBDTRegressor(3).fit(make_frame([*AMOUNTS[:-1], np.nan]), AMOUNTS)
    actual = GBDTRegressor(3).fit(Dataset.from_batches(batches), AMOUNTS)
    X_test = make_frame(AMOUNTS)
    np.testing.assert_array_equal(actual.predict(X_test), expected.predict(X_test))


def test_zero_weight_rows_do_not_affect_inferred_kind():
    frame, weights = make_frame(["junk", *AMOUNTS[1:].astype(str)]), np.arange(ROW_COUNT) > 0
    actual = GBDTRegressor(3).fit(frame, AMOUNTS, weights)
    expected = GBDTRegressor(3).fit(frame[1:], AMOUNTS[1:])
    assert actual.model_.to_bytes() == expected.model_.to_bytes()


@pytest.mark.parametrize("categories", [GRADES, [30, 10, 40, 20]], ids=str)
def test_ordered_categories_are_ranks_in_every_container(categories):
    codes = np.tile([0, 1, 3], 60)  # an unused category keeps its rank
    frame = make_frame(pd.Categorical.from_codes(codes, categories, ordered=True))
    tables = [frame, pa.table(frame)]
    if categories is GRADES:
        tables.append(pl.DataFrame({"x": frame["x"].tolist()}, {"x": pl.Enum(GRADES)}))
    for table in tables:
        np.testing.assert_array_equal(read_encoded_columns(table, [0])[0][:, 0], codes)
    model = GBDTRegressor(40, monotonic_cst={"x": 1}).fit(frame, np.array([0.0, 12, 0, 10])[codes])
    unseen = ["a", "z"] if categories is GRADES else [15, 99]
    expected = model.predict(make_frame(categories + unseen))
    np.testing.assert_allclose(expected[:4], [0, 11, 11, 11], atol=0.2)
    assert expected[4] == expected[5]
    reordered = pd.Categorical(categories, categories[::-1], ordered=True)
    np.testing.assert_array_equal(model.predict(make_frame(reordered)), expected[:4])
    assert [
        model.predict({"x": category})[0] for category in categories + unseen
    ] == expected.tolist()
    assert [model.predict([[category]])[0] for category in np.array(categories).tolist()] == list(
        expected[:4]
    )
    if categories is not GRADES:
        assert model.predict(np.array([[10.0]])) == expected[1]


def test_category_orders_of_batches_are_merged_unless_they_conflict():
    def make_dataset(*orders):
        batches = [make_frame(pd.Categorical(order, order, ordered=True)) for order in orders]
        return Dataset.from_batches(batches)

    field = get_field(make_dataset(GRADES[2:], GRADES[:3]))
    assert dict(zip(field["ranks"], field["ordered_levels"], strict=True)) == dict(
        enumerate(GRADES)
    )
    assert get_kind(make_dataset(GRADES, GRADES[::-1])) == "categorical"


def test_c_api_reports_column_kinds():
    names = ["few phrases", "grades", "sentences", "amounts"]
    columns = {name: KINDS[name][0][:36] for name in names}
    frame = pd.DataFrame({"number": AMOUNTS[:36], "time": TIMES[:36], **columns})
    model = c.load_model(GBDTRegressor(1).fit(frame, AMOUNTS[:36]).model_)
    kinds = [c.library.gbdt_model_column_kind(model, column) for column in range(7)]
    assert kinds == [1, 2, 3, 4, 5, 6, 0]


@pytest.mark.parametrize("is_ordered", [False, True])
def test_large_categorical_dtype_is_identical_from_arrow_and_object_storage(is_ordered):
    categories = pd.Index([f"k{value}" for value in INTEGERS], dtype="string[pyarrow]")
    codes = np.tile(np.arange(-1, ROW_COUNT), 3)
    actual, expected = (
        read_encoded_columns(
            make_frame(pd.Categorical.from_codes(codes, index, ordered=is_ordered)), [0]
        )[0]
        for index in (categories, categories.astype(object))
    )
    np.testing.assert_array_equal(actual, expected)
