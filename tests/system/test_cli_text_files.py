"""Compares the output of the command line's text reader with the source values."""

import gzip
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from gbdt._cli.arguments import parse_arguments
from gbdt._cli.column_types import ColumnKind
from gbdt._cli.file_formats import open_source


@pytest.fixture
def read_table(tmp_path):
    """Writes `content` and reads every named column as `gbdt train --target TARGET` would."""

    def read_table(content, *options, target="y", file_name="data.csv", kind=ColumnKind.UNKNOWN):
        path = tmp_path / file_name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        source = open_source(
            str(path), parse_arguments(["train", "-", "-o", "-", *options]), [target]
        )
        request = source.make_request(dict.fromkeys(filter(None, source.header), kind))
        return pa.concat_tables(table for [table] in source.read_batches(request))

    return read_table


@pytest.fixture
def use_small_blocks(monkeypatch):
    monkeypatch.setattr("gbdt._cli.tokenizer._MIN_BLOCK_SIZE", 1)


def make_csv(values):
    return "x\ty\n" + "".join(f"{value}\t1\n" for value in values)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1", "+2", "-3.0", " 4 ", "NA", "?"], [1, 2, -3, 4, None, None]),
        (["9223372036854775807", "1"], [2**63 - 1, 1]),
        (["9223372036854775808", "1"], [2.0**63, 1.0]),
        (["1e3", ".5", "5.", "-inf", "None", "\u2014"], [1000.0, 0.5, 5.0, -np.inf, None, None]),
        (["1,234.5", "12,34,567", "\u22121", "1'000"], [1234.5, 1234567.0, -1.0, 1000.0]),
        (["1.234,5", "1 234,5", "1\u202f000", "-,5"], [1234.5, 1234.5, 1000.0, -0.5]),
        (["TRUE", "false", ""], [True, False, None]),
        (["01234", "1234"], ["01234", "1234"]),
        (["2024_01", "0x1F"], ["2024_01", "0x1F"]),
        (["1.2.3", "1.2.4"], ["1.2.3", "1.2.4"]),
        (["Na", "None", "NA", " a\u0303 "], ["Na", "None", None, "\xe3"]),
        (["113803", "PC 17599", "7", "A/5 21171", "8", "9"], None),
        (["85123", "85123A", "84406B", "7", "8"], None),
        (["2009-10", "2010-11", "2011-12", "2012-13", "2013-14"], None),
        (["13:05", "1:05 PM", "12:00:01.5 am"], [timedelta(0, s) for s in (47100, 47100, 1.5)]),
        (["2 days 03:00:00", "1 day, 0:00:01"], [timedelta(2, 10800), timedelta(1, 1)]),
        (["-1 days +23:00:00", "3 days", "30:00"], [timedelta(hours=h) for h in (-1, 72, 30)]),
        (["1960-01", "1960-12"], [datetime(1960, 1, 1), datetime(1960, 12, 1)]),
        (
            ["20141013T000000", "20150225T131415.5"],
            [datetime(2014, 10, 13), datetime(2015, 2, 25, 13, 14, 15, 500000)],
        ),
        (["1/31/69", "2/1/68"], [datetime(1969, 1, 31), datetime(2068, 2, 1)]),
        (["9999-12-31", "0001-01-01", "NaT"], [datetime(9999, 12, 31), datetime(1, 1, 1), None]),
    ],
    ids=str,
)
def test_values_are_parsed_by_their_format(read_table, values, expected):
    actual = read_table(make_csv(values))["x"].to_pylist()
    assert repr(actual) == repr(values if expected is None else expected)


@pytest.mark.parametrize(
    "day_format", ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%y", "%B %d, %Y"]
)
@pytest.mark.parametrize("time_format", ["", " %H:%M", "T%H:%M:%S.%f", ", %I:%M:%S %p"])
def test_dates_match_strptime(read_table, day_format, time_format):
    date_format = day_format + time_format
    offsets = np.random.default_rng(0).uniform(0, 2.5e9, 300)
    values = [(datetime(1970, 1, 1) + timedelta(0, s)).strftime(date_format) for s in offsets]
    expected = [datetime.strptime(value, date_format) for value in values]
    assert read_table(make_csv(values))["x"].to_pylist() == expected


@pytest.mark.parametrize(
    ("suffix", "time_zone", "utc_hour"),
    [
        ("Z", "UTC", 12),
        (" UTC", "UTC", 12),
        ("+09:00", "+09:00", 3),
        (" -0330", "-03:30", 15.5),
        (" Europe/Oslo", "Europe/Oslo", 10),
    ],
)
def test_timestamps_keep_their_time_zone(read_table, suffix, time_zone, utc_hour):
    column = read_table(make_csv([f"2024-07-01 12:00:00{suffix}", ""]))["x"]
    assert column.type.tz == time_zone
    assert column.to_pylist() == [
        datetime(2024, 7, 1, tzinfo=UTC) + timedelta(hours=utc_hour),
        None,
    ]


def test_mixed_offsets_use_standard_time(read_table):
    values = ["2024-07-01 12:00:00+02:00", "2024-12-01 12:00:00+01:00"]
    column = read_table(make_csv(values))["x"]
    assert (column.type.tz, column.to_pylist()) == (
        "+01:00",
        [*map(datetime.fromisoformat, values)],
    )


@pytest.mark.parametrize(
    "values",
    [
        ["2023-02-27", "2023-02-28", "2023-02-29"],
        ["30.01.2024", "31.01.2024", "31.04.2024"],
        ["2024-01-01 10:00", "2024-01-01 11:00", "2024-01-01 25:00"],
        ["2024-01-01 10:00Z", "2024-01-01 11:00Z", "2024-01-01 11:00 XYZ"],
        ["100", "200", "3O0"],
        ["100", "200", "12 kg", "300", "13 kg"],
        ["100", "200", "$5"],
    ],
    ids=str,
)
def test_invalid_value_is_an_error(read_table, values):
    with pytest.raises(ValueError, match=r"column 'x' has .* in row 3, which is not"):
        read_table(make_csv(values))


@pytest.mark.usefixtures("use_small_blocks")
@pytest.mark.parametrize("cache_size", [0, 1 << 20])
def test_format_inference_includes_later_batches(read_table, monkeypatch, cache_size):
    monkeypatch.setattr("gbdt._cli.text_source.CACHE_SIZE", cache_size)
    early_rows = "".join(f"{i}\t{i}\t{i}\t01/02/2024\t1,500\t1\n" for i in range(5000))
    late_rows = "C10\t07\t0,5\t13/02/2024\t1\t1\nC11\t1\t1\t\t1\t1\n"
    table = read_table("code\tzip\tsize\tday\tprice\ty\n" + early_rows + late_rows)
    assert table["code"].num_chunks > 1
    assert list(table.to_pylist()[4999].values()) == [
        "4999",
        "4999",
        4999,
        datetime(2024, 2, 1),
        1.5,
        1,
    ]


def test_compact_dates_are_read_only_where_dates_are_expected(read_table):
    assert read_table("y\n20240131\n")["y"].to_pylist() == [20240131]
    assert read_table("y\n20240131\n", kind=ColumnKind.TIME)["y"][0].as_py().date() == date(
        2024, 1, 31
    )


@pytest.mark.parametrize(
    "content",
    [
        "x,y\r\n1.5,7\n-2,8\r3,9",
        "x,y\n1.5,7\n \t\n-2,8\n3,9\n  \n",
        'Report,2024\n\n"x\n",y,\r\n1.5,7,\r\n-2,8,\r\n3,9,\r\n',
        "sep=;\nx;y\n1,5;7\n-2;8\n3;9\n",
        '"x", "y"\n1.5, "7"\n-2, "8"\n3, "9"\n',
        "x y\n1.5 7\n-2 8\n3 9\n",
        "# x y\n1.5 7\n-2 8\n3 9\n",
        "   x   y\n 1.5   7\n\n  -2   8\n   3   9 \n",
        '"x" "y"\n"1" 1.5 7\n"2" -2 8\n"3" 3 9\n',
    ],
    ids=repr,
)
def test_dialects_give_the_same_table(read_table, content):
    assert read_table(content).to_pydict() == {"x": [1.5, -2, 3], "y": [7, 8, 9]}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32-be", "cp1251", "shift_jis"])
def test_any_python_encoding_is_decoded(read_table, encoding):
    content = gzip.compress("\u0434,y\n\u0436,1\n".encode(encoding))
    table = read_table(content, "--encoding", encoding, file_name="data.csv.gz")
    assert table.to_pydict() == {"\u0434": ["\u0436"], "y": [1]}


@pytest.mark.parametrize(
    "rows",
    [
        [[2, 300, 0], [3, 301, 1], [9, 4, 0]],
        [["ann", 1.5, 0], ["bob", 2.5, 1], ["cy", 0.5, 0]],
        [[None, None, 0], [1, 2, 1], [3, 4, 0]],
        [["p", "x", "s"], ["e", "x", "s"], ["p", "b", "y"]],
    ],
    ids=str,
)
@pytest.mark.parametrize("separator", ", ;")
def test_data_row_is_not_detected_as_header(read_table, rows, separator):
    content = pd.DataFrame(rows, dtype=object).to_csv(sep=separator, header=False, index=False)
    table = read_table(content, target="0")
    assert table.to_pylist() == [dict(zip("012", row, strict=True)) for row in rows]


@pytest.mark.parametrize(
    ("content", "target"),
    [
        ("0,1,2\n0.5,1,2\n", "2"),
        ("land,2019,2020\nNO,5,6\n", "2020"),
        ("400.5,402,y\n1,2,a\n", "y"),
        ("7,9,size\n1,2,3\n", "9"),
    ],
)
def test_numbers_may_be_column_names(read_table, content, target):
    table = read_table(content, target=target)
    assert (table.column_names, len(table)) == (content.split()[0].split(","), 1)


def test_header_option_resolves_an_ambiguous_first_row(read_table):
    content = "0,1,2\n5,1,0\n0,0,2\n"
    with pytest.raises(ValueError, match="pass --header or --no-header"):
        read_table(content, target="2")
    assert len(read_table(content, "--header", target="2")) == 2
    assert len(read_table(content, "--no-header", target="2")) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,2\nx,y\n3,4\n", "a row of data in line 1, above its header"),
        ('y,x\n1,a\n2,"b\n3,c\n4,d\n', "line 3 has a quoted field"),
        ('y,x\n1,"a\n2,b\n3,"c\n4,d\n', "line 2 has a quoted field"),
        ('y,x\n1,"a \\"b\\" c"\n', "line 2 has a quoted field"),
        ("title\nx,y\n1,2\n3\n", "row 2 has fewer fields"),
        ("x  y\n1  2\n" + "1  2\n" * 300 + "3\n", "row 302 has fewer fields"),
        ("x,y\n1,2\n".encode("utf-16"), "pass --encoding"),
        (b"x,y\n" + b"a,1\n" * 200_000 + b"\xe9,1\n", "pass --encoding"),
    ],
    ids=range(8),
)
def test_malformed_file_is_an_error(read_table, content, message):
    with pytest.raises(ValueError, match=message):
        read_table(content)


@pytest.mark.usefixtures("use_small_blocks")
def test_quoted_line_breaks_are_parsed_across_block_boundaries(read_table):
    frame = pd.DataFrame({"x": [f'a,"{i}"\r\nb,{i}' for i in range(3000)], "y": range(3000)})
    assert read_table(frame.to_csv(index=False)).to_pydict() == frame.to_dict("list")


def test_long_field_is_read(read_table):
    assert read_table(make_csv(["z" * 200_000, "a"]))["x"].to_pylist() == ["z" * 200_000, "a"]


@pytest.mark.parametrize("content", ["x,y", "x,y\n", "x,y\r\n\r\n"])
def test_header_without_rows_gives_an_empty_table(read_table, content):
    assert read_table(content).to_pydict() == {"x": [], "y": []}


@pytest.mark.parametrize(("codec", "extension"), [("gzip", "gz"), ("zstd", "zst"), ("bz2", "bz2")])
@pytest.mark.parametrize("row_count", [10, 100_000])
def test_truncated_archive_is_an_error(read_table, codec, extension, row_count):
    buffer = pa.BufferOutputStream()
    with pa.CompressedOutputStream(buffer, codec) as stream:
        stream.write(make_csv(range(row_count)).encode())
    content, file_name = buffer.getvalue().to_pybytes(), f"data.tsv.{extension}"
    assert len(read_table(content, file_name=file_name)) == row_count
    with pytest.raises(ValueError, match=r"cannot read .*data\.tsv"):
        read_table(content[:-3], file_name=file_name)


def test_gzip_checksum_mismatch_is_an_error(read_table):
    content = gzip.compress(make_csv(range(100_000)).encode(), compresslevel=0)
    with pytest.raises(ValueError, match="cannot read"):
        read_table(content.replace(b"\n500\t", b"\n700\t"), file_name="data.tsv.gz")
