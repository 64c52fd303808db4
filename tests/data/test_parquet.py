"""Compares the Parquet reader's output with the source tables."""

from datetime import datetime, timedelta, timezone
from urllib.parse import quote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gbdt
from gbdt._data.parquet import read_parquet


def read_table(path):
    return pa.concat_tables(read_parquet(path, None))


def write_parts(directory, tables):
    for index, table in enumerate(tables):
        pq.write_table(pa.table(table), directory / f"part.{index}.parquet")


def test_int96_timestamps_do_not_overflow(tmp_path):
    table = pa.table({"end": [datetime(1500, 1, 1), datetime(9999, 12, 31, 1, 2, 3, 4)]})
    pq.write_table(table, tmp_path / "a", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_table(tmp_path) == table


def test_files_are_in_numeric_order(tmp_path):
    write_parts(tmp_path, [{"x": [index]} for index in range(12)])
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".part.0.parquet.crc").touch()
    assert read_table(tmp_path)["x"].to_pylist() == list(range(12))


def test_string_types_are_unified(tmp_path):
    types = [
        pa.string_view(),
        pa.large_string(),
        pa.string(),
        pa.dictionary(pa.int8(), pa.string()),
    ]
    write_parts(
        tmp_path, [{"x": pa.array([str(string_type), None], string_type)} for string_type in types]
    )
    assert read_table(tmp_path)["x"].to_pylist() == [
        value for string_type in types for value in (str(string_type), None)
    ]


def test_ordered_dictionaries_of_different_index_types_stay_ordered(tmp_path):
    indices = np.int8([0, 1]), np.int16([1, 0])
    columns = [pa.DictionaryArray.from_arrays(i, ["low", "high"], ordered=True) for i in indices]
    write_parts(tmp_path, [{"x": column} for column in columns])
    assert read_table(tmp_path)["x"].type.ordered


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["1.10", "1.20"], ["1.10", "1.20"]),
        (["1", "1.0"], ["1", "1.0"]),
        (["1.0", "2.5"], [1.0, 2.5]),
        (["9", "10", "__HIVE_DEFAULT_PARTITION__"], [9, 10, None]),
        (
            ["2024-01-01 09:00:00+0900"],
            [datetime(2024, 1, 1, 9, tzinfo=timezone(timedelta(hours=9)))],
        ),
        (["2024-01-01 09:00:00.000000000Z"], [datetime.fromisoformat("2024-01-01 09:00Z")]),
    ],
    ids=str,
)
def test_hive_keys_keep_their_values(tmp_path, keys, expected):
    for index, key in enumerate(keys):
        (directory := tmp_path / f"key={quote(key)}").mkdir()
        write_parts(directory, [{"x": [index]}])
    actual = read_table(tmp_path).sort_by("x")["key"].to_pylist()
    assert (actual, list(map(str, actual))) == (expected, list(map(str, expected)))


def test_integer_categories_stay_categorical(tmp_path):
    frame = pd.DataFrame({"code": pd.Categorical([30, 10, 20, None] * 25), "x": range(100)})
    frame.to_parquet(tmp_path / "a", row_group_size=30)
    y = (frame["code"] == 20).astype(float)
    models = [
        gbdt.GBDTRegressor(3).fit(X, y).model_ for X in (gbdt.Dataset.from_parquet(tmp_path), frame)
    ]
    assert models[0].categories == {0: [10, 20, 30]}
    assert models[0].to_bytes() == models[1].to_bytes()


@pytest.mark.parametrize("name", ["pandas.period", "pandas.interval", "unregistered"])
def test_extension_types_are_preserved(tmp_path, name):
    metadata = {"ARROW:extension:name": name, "ARROW:extension:metadata": "{}"}
    table = {
        "pandas.period": pa.table(
            pd.DataFrame({"x": pd.period_range("2020", periods=3, freq="M")})
        ),
        "pandas.interval": pa.table(pd.DataFrame({"x": pd.interval_range(0, 3)})),
        "unregistered": pa.table([[1]], pa.schema([pa.field("x", pa.int64(), metadata=metadata)])),
    }[name]
    (tmp_path / "key=1").mkdir()
    write_parts(tmp_path / "key=1", [table, table])
    assert read_table(tmp_path).field("x").equals(table.field("x"), check_metadata=True)


def test_periods_of_different_frequencies_are_an_error(tmp_path):
    frames = [pd.DataFrame({"x": pd.period_range("2020", periods=3, freq=f)}) for f in "MD"]
    write_parts(tmp_path, frames)
    with pytest.raises(ValueError, match=r"column 'x' has type .*part\.0.*, but .*part\.1"):
        read_table(tmp_path)


def test_corrupt_page_is_an_error(tmp_path):
    table = pa.table({"x": np.arange(1000) + 10**15})
    options = {"compression": "none", "use_dictionary": False, "write_page_checksum": True}
    pq.write_table(table, path := tmp_path / "a", **options)
    path.write_bytes(path.read_bytes().replace(np.int64(10**15 + 500).tobytes(), bytes(8)))
    with pytest.raises(ValueError, match=r"cannot read .*checksum"):
        read_table(path)
