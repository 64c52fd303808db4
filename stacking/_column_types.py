"""The kinds of a table's columns, and the date parts that the default booster derives from them."""

from typing import Any

import narwhals as nw
import numpy as np

from gbdt import Dataset, GBDTRegressor, _core
from gbdt._data import is_sparse, read_encoded_columns

Field = dict[str, Any]  # a column of a model's schema: see docs/format.md

_PROBE_ROW_COUNT = 500


def get_fields(X: Any, schema: _core.Schema) -> list[Field]:
    """Return the schema's fields, or none for a sparse matrix, whose many columns are numeric."""
    return [] if is_sparse(X) else schema.to_graph()["fields"]


def find_text_columns(fields: list[Field]) -> list[int]:
    return [column for column, field in enumerate(fields) if field["text"]]


def find_numeric_string_columns(fields: list[Field]) -> list[int]:
    """The columns that contain numbers or times of day as strings."""
    return [
        column
        for column, field in enumerate(fields)
        if field["string_format"] != "none" and field["type"] != "timestamp"
    ]


def parse_columns(X: Any, columns: list[int], schema: _core.Schema) -> Any:
    """A copy of `X` in which the strings of `columns` are parsed as numbers by `schema`."""
    if not columns:
        return X
    numbers = read_encoded_columns(X, columns, schema)[0]
    if isinstance(X, np.ndarray):
        parsed = X.astype(object)
        parsed[:, columns] = numbers
        return parsed
    frame = nw.from_native(X, eager_only=True)
    return frame.with_columns(
        nw.new_series(frame.columns[column], values, backend=frame.implementation)
        for column, values in zip(columns, np.ascontiguousarray(numbers.T), strict=True)
    ).to_native()


def derive_date_parts(dataset: Dataset, fields: list[Field]) -> list[dict[str, Any]]:
    """The date part nodes of a default booster that is fitted to a constant on a few rows."""
    if not any(field["type"] == "timestamp" for field in fields):
        return []
    sample = dataset[np.linspace(0, len(dataset) - 1, _PROBE_ROW_COUNT).astype(np.intp)]
    booster = GBDTRegressor(effort="quick", n_jobs=1).fit(sample, np.zeros(len(sample)))
    return [node for node in booster.model_._predictor.get_nodes() if node["kind"] == "date_part"]
