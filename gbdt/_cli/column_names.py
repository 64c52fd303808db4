"""Parsing and matching of the column names in options, headers and models."""

import csv
import difflib
import functools
import io
import re
import unicodedata
from collections.abc import Sequence

from gbdt._cli.messages import format_list


def split_names(text: str) -> list[str]:
    """Parses `text` as a CSV row, so that a name in double quotes may contain a comma."""
    return next(csv.reader([text], skipinitialspace=True), [])


def join_names(names: Sequence[str]) -> str:
    row = io.StringIO()
    csv.writer(row).writerow(names)
    return row.getvalue().removesuffix("\r\n")


@functools.cache
def normalize_name(name: str) -> str:
    """Removes case, whitespace and underscores, so 'Floor Area ' matches 'floor_area'."""
    return re.sub(r"[\s_\ufeff\u200b]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_column_indices(
    column_names: Sequence[str], header: Sequence[str], path: str, has_header: bool
) -> list[int]:
    """The index of each name in `header`. An exact match takes precedence over a normalized one."""
    if not column_names:
        return []
    exact_indices: dict[str, list[int]] = {}
    normalized_indices: dict[str, list[int]] = {}
    requested = set(column_names)
    for index, name in enumerate(header):
        exact_indices.setdefault(name, []).append(index)
    other_names = [name for name in exact_indices if name not in requested]
    for name in other_names if requested - exact_indices.keys() else []:
        normalized_indices.setdefault(normalize_name(name), []).extend(exact_indices[name])
    indices = []
    for name in column_names:
        matches = exact_indices.get(name) or normalized_indices.pop(normalize_name(name), [])
        if len(matches) > 1:
            raise ValueError(f"{path} has the column {name!r} more than once: rename or drop one")
        if not matches:
            hint = _suggest_fix(name, other_names, header, has_header)
            raise ValueError(f"{path} has no column {name!r}: {hint}")
        indices += matches
    return indices


def _suggest_fix(name: str, candidates: list[str], header: Sequence[str], has_header: bool) -> str:
    if not has_header:
        return (
            f"it has no header, so its columns are numbered 0 to {len(header) - 1} "
            "(see --header and --no-header)"
        )
    if name.isdecimal():
        return f"its header has {format_list(header)}. If that is a row of data, pass --no-header"
    similar_names = difflib.get_close_matches(name, candidates, 1)
    if similar_names:
        return f"did you mean {similar_names[0]!r}?"
    return f"its header has {format_list(header)}"


def is_index_column(name: str) -> bool:
    """Whether `name` is a header that pandas or R writes for the row index."""
    return re.fullmatch(r"|Unnamed: \d+|__index_level_\d+__", name) is not None
