"""Equal values in another unit, type or container produce equal predictions or an error."""

import datetime
import decimal
import uuid
import zoneinfo

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from scipy import sparse

from bagging import BaggingRegressor, RandomForestRegressor
from gbdt import AdaBoostRegressor, BoostingRegressor, Dataset, GBDTRegressor, Model
from gbdt._data.dataset import read_encoded_columns
from tests.support import libgbdt as c
from tests.support.subprocesses import run_preloaded_python

ROW_COUNT = 240
TARGET = np.arange(float(ROW_COUNT))
DAYS = pd.date_range("2023-01-01", periods=ROW_COUNT, unit="s")


def make_frame(values):
    return pd.DataFrame({"x": values})


def read_values(table):
    return read_encoded_columns(table, [0])[0][:, 0]


def fit_model(values, **parameters):
    return GBDTRegressor(10, **parameters).fit(make_frame(values), TARGET)


def test_timestamp_column_accepts_only_seconds_as_numbers():
    model, seconds = fit_model(DAYS), DAYS.astype("int64")
    np.testing.assert_array_equal(
        model.predict(make_frame(seconds)), model.predict(make_frame(DAYS))
    )
    distant = pd.DatetimeIndex(["1950-01-01", "1970-01-01", "1980-01-01", "2200-01-01"])
    np.testing.assert_array_equal(
        model.predict(make_frame(distant.as_unit("s").astype("int64"))),
        model.predict(make_frame(distant)),
    )
    compact_dates = DAYS.strftime("%Y%m%d").astype(int)
    for numbers in (seconds * 10**3, seconds * 1e9, seconds // 86400, compact_dates):
        for X_test in (
            make_frame(numbers),
            {"x": numbers.tolist()[0]},
            np.array([[numbers[0] * 1.0]]),
        ):
            with pytest.raises(ValueError, match="column 'x' contained timestamps in training"):
                model.predict(X_test)
    with pytest.raises(c.LibraryError, match="column 'x' contained timestamps in training"):
        c.predict_rows(c.load_model(model.model_), [[1.7e12]])
    with pytest.raises(ValueError, match="but has durations"):
        model.predict(make_frame(DAYS - DAYS[0]))


def test_numeric_column_accepts_timestamps_only_if_trained_on_seconds():
    seconds = DAYS.astype("int64")
    model = fit_model(seconds)
    np.testing.assert_array_equal(
        model.predict(make_frame(DAYS)), model.predict(make_frame(seconds))
    )
    for numbers in (seconds * 1000, seconds // 86400, DAYS.year):
        with pytest.raises(ValueError, match="column 'x' contained numbers in training"):
            fit_model(numbers).predict(make_frame(DAYS))


def test_duration_column_rejects_milliseconds():
    model = fit_model(pd.to_timedelta(TARGET, unit="s"))
    assert model.score(make_frame(TARGET), TARGET) > 0.8
    with pytest.raises(ValueError, match="column 'x' contained durations in training"):
        model.predict(make_frame(TARGET * 1000))


def test_schema_without_types_skips_unit_check():
    graph = fit_model(DAYS).model_._to_graph()
    graph["schema"]["fields"] = [{"name": "x"}]
    model = Model._from_graph(graph)
    assert model.predict({"x": 1.7e12}) == model.predict({"x": np.inf})


@pytest.mark.filterwarnings("ignore:.*(BDay|PeriodDtype\\[B\\]):FutureWarning")
@pytest.mark.parametrize(
    "frequency", ["Y", "Y-MAR", "Q", "Q-NOV", "M", "2M", "W", "W-WED", "B", "D", "h", "min", "ms"]
)
def test_arrow_periods_convert_to_start_times(frequency):
    periods = pd.period_range("1969-06-01", periods=ROW_COUNT, freq=frequency)
    expected = read_values(make_frame([period.start_time for period in periods]))
    np.testing.assert_allclose(read_values(make_frame(periods)), expected, rtol=0, atol=0)
    np.testing.assert_array_equal(read_values(pa.table(make_frame(periods))), expected)


@pytest.mark.parametrize("edges", [[-1, 18, 35, 300], [-0.5, 17.25, 35, np.inf]], ids=str)
@pytest.mark.parametrize("right", [False, True])
def test_intervals_match_in_every_container(edges, right):
    frame = make_frame(pd.cut([*TARGET[1:], np.nan], edges, right=right))
    model = GBDTRegressor(10).fit(frame, TARGET)
    expected = model.predict(frame)
    assert len(np.unique(expected)) == 3
    intervals = make_frame(pd.arrays.IntervalArray(frame["x"].astype(object)))
    for X_test in (frame.to_dict("records"), pa.table(frame), intervals, pa.table(intervals)):
        np.testing.assert_array_equal(model.predict(X_test), expected)
    assert model.predict({"x": str(frame["x"][0])}) == expected[0]


def test_float_categories_match_across_widths():
    values = np.tile([0.1, 0.2, 0.7], ROW_COUNT // 3)
    for training, X_test in [(values, np.float32(values)), (np.float32(values), values)]:
        model = GBDTRegressor(10, categorical_features=[0]).fit(training[:, None], values)
        expected = model.predict(training[:, None])
        assert len(np.unique(expected)) == 3
        np.testing.assert_array_equal(model.predict(X_test[:, None]), expected)
        assert model.predict(X_test[:1, None]) == expected[0]


@pytest.mark.parametrize(
    ("categories", "dtype"),
    [([1, 2**24 + 1], np.float32), ([0.1, 0.1 + 1e-12], np.float32), ([1, 0.1], np.float16)],
)
def test_categories_not_representable_in_float_dtype_raise(categories, dtype):
    values = np.tile(categories, ROW_COUNT // 2)
    with pytest.raises(ValueError, match=f"column 'x' is {np.dtype(dtype)}"):
        fit_model(values, categorical_features=["x"]).predict(make_frame(values.astype(dtype)))


@pytest.mark.parametrize(
    ("zone", "expected"),
    [
        ("Europe/Berlin", "Europe/Berlin"),
        ("dateutil/Asia/Tokyo", "Asia/Tokyo"),
        (datetime.timezone(datetime.timedelta(hours=5.5)), "+05:30"),
        (zoneinfo.ZoneInfo("UTC"), ""),
    ],
)
def test_time_zone_is_recorded_from_every_container(zone, expected):
    frame = make_frame(DAYS.tz_localize("UTC").tz_convert(zone))
    for table in (frame, pa.table(frame), frame.astype(object)):
        assert read_encoded_columns(table, [0])[1].to_graph()["fields"][0]["time_zone"] == expected


def test_null_struct_rows_are_missing():
    mask = pa.array([False, False, True, False])
    rows = pa.StructArray.from_arrays([[0.0, 1.0, 2.0, None], list("abcd")], ["x", "s"], mask=mask)
    actual, _ = read_encoded_columns(pa.chunked_array([rows[1:]]), [0, 1])
    np.testing.assert_array_equal(actual, [[1, 0], [np.nan, np.nan], [np.nan, 1]])


@pytest.mark.parametrize("values", [[1.5, None, 7.0], ["a", None, "b"], DAYS[:3]], ids=str)
def test_run_end_encoded_column_matches_decoded_values(values):
    decoded = pa.array(values).take(np.repeat([0, 1, 2, 0], [3, 2, 4, 1]))
    encoded = pc.run_end_encode(decoded)
    table = pa.table({"x": pa.chunked_array([encoded[1:4], encoded[4:5], encoded[5:]])})
    np.testing.assert_array_equal(read_values(table), read_values(pa.table({"x": decoded[1:]})))
    assert (
        GBDTRegressor(1).fit(Dataset(table)[:5], TARGET[:5]).predict(Dataset(table)[5:]).size == 4
    )


def test_calendar_intervals_convert_to_seconds():
    intervals = pa.array([(1, 2, 3_500_000_000), None, (0, -1, 1000)], pa.month_day_nano_interval())
    expected = [32 * 86400 + 3.5, np.nan, -86399.999999]
    np.testing.assert_array_equal(read_values(pa.table({"x": intervals})), expected)


def test_uuids_match_their_strings():
    values = [uuid.UUID(int=index * 0x0123456789ABCDEF_0FEDCBA987654321) for index in range(3)] * 9
    table = pa.table({"x": pa.array([value.bytes for value in values], pa.uuid())})
    assert read_encoded_columns(table, [0])[1].get_categories() == {0: list(map(str, values[:3]))}


@pytest.mark.parametrize(
    "decimal_type", [pa.decimal128(38, 30), pa.decimal256(76, 40), pa.decimal256(76, 2)], ids=str
)
def test_decimals_are_correctly_rounded(decimal_type):
    rng = np.random.default_rng(0)
    digits = [int(rng.integers(-(2**62), 2**62)) * 10 ** int(rng.integers(19)) for _ in range(300)]
    values = [decimal.Decimal(f"{value}e-{decimal_type.scale}") for value in [*digits, 0, 1, -1]]
    actual = read_values(pa.table({"x": pa.array(values, decimal_type)}))
    np.testing.assert_array_equal(actual, list(map(float, values)))


def test_batches_may_differ_in_string_layout():
    strings = pa.array(["a", "b", "c"] * (ROW_COUNT // 12))
    # PyArrow 21 crashes when it exports the result of a cast to string_view.
    layouts = [
        pa.array(strings.to_pylist(), pa.string_view()),
        strings.cast(pa.large_string()),
        strings,
    ]
    batches = [pa.table({"x": column}) for column in [*layouts, strings.dictionary_encode()]]
    dataset, y = Dataset.from_batches(batches), TARGET % 3
    assert GBDTRegressor(40).fit(dataset[::2], y[::2]).score(dataset[1::2], y[1::2]) > 0.99


COLUMNS = {"ndim": TARGET, "starts": TARGET % 7}
CONTAINERS = {
    "dict": lambda: COLUMNS,
    "dict of lists": lambda: {name: values.tolist() for name, values in COLUMNS.items()},
    "dict of arrow": lambda: {"ndim": pa.array(TARGET), "starts": pl.Series(TARGET % 7)},
    "records": lambda: pd.DataFrame(COLUMNS).to_dict("records"),
    "record batch": lambda: pa.record_batch(COLUMNS),
    "reader": lambda: pa.table(COLUMNS).to_reader(100),
    "duckdb": lambda: duckdb.sql(f"SELECT range ndim, range % 7 AS starts FROM range({ROW_COUNT})"),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    "estimator",
    [
        GBDTRegressor(3, cv=3),
        BaggingRegressor(n_estimators=2, random_state=0),
        BoostingRegressor(n_estimators=2, random_state=0),
        AdaBoostRegressor(GBDTRegressor(1), n_estimators=2, random_state=0),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_every_container_gives_the_same_predictions(container, estimator):
    frame, make_table = pd.DataFrame(COLUMNS), CONTAINERS[container]
    expected = estimator.fit(frame, TARGET).predict(frame)
    np.testing.assert_array_equal(
        estimator.fit(make_table(), TARGET).predict(make_table()), expected
    )


@pytest.mark.parametrize("container", CONTAINERS)
def test_dataset_of_every_container_can_be_indexed_and_read_again(container):
    model = GBDTRegressor(3).fit(COLUMNS, TARGET)
    dataset = Dataset(CONTAINERS[container]())
    np.testing.assert_array_equal(model.predict(dataset), model.predict(COLUMNS))
    np.testing.assert_array_equal(model.predict(dataset[::2]), model.predict(COLUMNS)[::2])


def test_exhausted_reader_is_an_error():
    reader = CONTAINERS["reader"]()
    model = GBDTRegressor(1).fit(reader, TARGET)
    with pytest.raises(ValueError, match="only once"):
        model.predict(reader)


@pytest.mark.parametrize("column", [TARGET, TARGET.astype(str), pd.Categorical(TARGET % 7)])
@pytest.mark.parametrize("change", ["order", "value", "batch size"])
def test_stream_must_repeat_its_rows_but_not_its_batch_sizes(column, change):
    frame = make_frame(column)
    batches = [frame[:100], frame[100:]]
    dataset = Dataset.from_batches(lambda: batches)
    model = GBDTRegressor(1).fit(dataset, TARGET)
    batches = {
        "order": batches[::-1],
        "value": [frame[:-1], frame[:1]],
        "batch size": [frame[:7], frame[7:]],
    }[change]
    if change == "batch size":
        np.testing.assert_array_equal(model.predict(dataset), model.predict(frame))
    else:
        with pytest.raises(
            ValueError, match="differ from the first pass in their values or row order"
        ):
            model.predict(dataset)


@pytest.mark.parametrize("extra", [TARGET, ["a", "b"] * (ROW_COUNT // 2)], ids=["number", "string"])
@pytest.mark.parametrize("estimator", [GBDTRegressor(3), RandomForestRegressor(2)], ids=repr)
def test_pandas_sparse_columns_give_the_dense_model(extra, estimator):
    dense = pd.DataFrame(sparse.random(ROW_COUNT, 6, 0.2, random_state=0).toarray() * 99)
    frame = dense.astype(pd.SparseDtype(float, 0)).assign(extra=extra)
    dense, weights = dense.assign(extra=extra), TARGET % 3
    expected = estimator.set_params(random_state=0).fit(dense, dense[0], weights).model_
    assert estimator.fit(frame, dense[0], weights).model_.to_bytes() == expected.to_bytes()
    np.testing.assert_array_equal(expected.predict(frame.iloc[:, ::-1]), expected.predict(dense))
    streamed = Dataset.from_batches([frame[:50], frame[50:]])
    np.testing.assert_array_equal(expected.predict(streamed), expected.predict(dense))


def test_pandas_sparse_columns_are_not_densified():
    code = """
        import resource, gbdt, numpy as np, pandas as pd
        values = np.zeros(200_000)
        values[:30] = 1
        column = pd.arrays.SparseArray(values, fill_value=0)
        X, model = pd.DataFrame(dict.fromkeys(range(500), column)), gbdt.GBDTRegressor(1, n_jobs=1)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        model.fit(X, values).predict(X)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    """
    assert int(run_preloaded_python(code)) < 100_000  # KiB: a dense copy takes 800,000


def fit_date_parts(zone):
    """Returns the date_part nodes of a model whose target depends on the local hour."""
    times = pd.date_range("2023-01-01", periods=600, freq="17h", tz="UTC").tz_convert(zone)
    model = GBDTRegressor(n_jobs=1).fit(make_frame(times), times.hour).model_
    return [node for node in model._to_graph()["nodes"] if node["kind"] == "date_part"]


@pytest.mark.parametrize("zone", ["Europe/Dublin", "Australia/Lord_Howe", "America/Nuuk", "-03:30"])
def test_utc_offsets_match_pandas_up_to_2100(zone):
    node = fit_date_parts(zone)[0]
    transitions = node["transitions"][node["transitions"] > 0]
    seconds = np.r_[transitions - 1, transitions, np.linspace(0, 4.1e9, 500)].astype(int)
    time_zone = pd.Timestamp(0, tz=zone).tzinfo
    expected = [
        datetime.datetime.fromtimestamp(value, time_zone).utcoffset().total_seconds()
        for value in seconds.tolist()
    ]
    actual = node["utc_offsets"][np.searchsorted(node["transitions"], seconds, "right")]
    np.testing.assert_array_equal(actual, expected)


def test_unknown_time_zone_is_an_error():
    times = pa.array(np.arange(ROW_COUNT) * 10**5, pa.timestamp("s", "Mars/Olympus"))
    with pytest.raises(ValueError, match="column 'x' has the time zone 'Mars/Olympus'"):
        GBDTRegressor().fit(pa.table({"x": times}), TARGET)
