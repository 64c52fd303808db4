"""Hive partitioning: directories named key=value are columns."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import PurePath
from urllib.parse import unquote

import pyarrow as pa

_NULL_VALUE = "__HIVE_DEFAULT_PARTITION__"

# Converting one of these to a number loses information: 01, 0x1F, 1.10, or 20 digits.
_CODE_PATTERN = re.compile(r"-?0[\dx].*|-?\d+\.\d+0|\d{20,}")


def parse_partition_columns(
    file_paths: Sequence[str], root: str, stored_names: Collection[str]
) -> dict[str, pa.Array]:
    """For each key below `root` that is not in `stored_names`, an array with a value per file."""
    partitions = [_parse_directory(PurePath(path).relative_to(root).parent) for path in file_paths]
    columns = {}
    for key in dict.fromkeys(key for partition in partitions for key in partition):
        if key in stored_names:
            continue
        for path, partition in zip(file_paths, partitions, strict=True):
            if key not in partition:
                raise ValueError(f"{path} is in no directory {key}=..., unlike the other files")
        columns[key] = _convert_values([partition[key] for partition in partitions])
    return columns


def _parse_directory(directory: PurePath) -> dict[str, str | None]:
    parts = (part.partition("=") for part in directory.parts)
    return {
        unquote(key): None if value == _NULL_VALUE else unquote(value)
        for key, equals, value in parts
        if equals
    }


def _convert_values(values: list[str | None]) -> pa.Array:
    """Uses the first type that keeps distinct values distinct. Integers stay categorical."""
    strings = pa.array(values, pa.string())
    present_values = [value for value in values if value is not None]
    if not present_values or any(map(_CODE_PATTERN.fullmatch, present_values)):
        return strings.dictionary_encode()
    offset = re.search(r"([-+]\d\d):?(\d\d)$", present_values[0])
    time_zones = None, f"{offset[1]}:{offset[2]}" if offset else "UTC"
    timestamp_types = [pa.timestamp(unit, zone) for zone in time_zones for unit in ("us", "ns")]
    for data_type in pa.int64(), pa.float64(), pa.bool_(), pa.date32(), *timestamp_types:
        with suppress(pa.ArrowInvalid):
            converted = strings.cast(data_type)
            if len(converted.unique()) == len(strings.unique()):
                return converted.dictionary_encode() if data_type == pa.int64() else converted
    return strings.dictionary_encode()
