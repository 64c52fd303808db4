"""Matches a file's columns to a model's schema and to the metadata that `gbdt train` recorded."""

from argparse import Namespace
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gbdt._cli.column_names import is_index_column, split_names
from gbdt._cli.column_types import (
    ColumnKind,
    ColumnRequest,
    ColumnType,
    RequestedColumn,
    decode_column,
    is_string_type,
)
from gbdt._cli.file_formats import open_source
from gbdt._cli.libsvm import LibsvmSource
from gbdt._cli.messages import UsageError, format_count, format_list, print_message
from gbdt._cli.schema import Field, get_categories, get_fields, is_temporal
from gbdt._cli.source import TableSource
from gbdt._model import Model, load


def load_selected_rounds(arguments: Namespace) -> Model:
    """Loads the model file, and selects the rounds of --n-rounds."""
    model = load(arguments.model)
    try:
        return model._select_first_rounds(arguments.n_rounds)
    except ValueError as error:
        message = str(error).replace("n_rounds must be None or", "--n-rounds must be")
        raise UsageError(message) from None


def get_recorded_names(model: Model, key: str) -> list[str]:
    return split_names(model.metadata.get(key, ""))


def get_offset_columns(model: Model, arguments: Namespace) -> list[str]:
    if arguments.zero_offset:
        return []
    columns: list[str] = arguments.offset or get_recorded_names(model, "offset")
    if model.takes_offset and not columns:
        raise UsageError("the model was trained with an offset: pass --offset or --zero-offset")
    return columns


class ModelInput:
    """The file `arguments.data`, as the input of a model."""

    def __init__(self, model: Model, arguments: Namespace, other_names: Sequence[str]) -> None:
        """`other_names` are the columns that the command reads for other purposes."""
        self.model, self._fields = model, get_fields(model)
        # The names of a headerless file are numbers, which a row of data may also contain.
        is_numbered = "headerless_column_count" in model.metadata
        expected_names = [] if is_numbered else [*(model.feature_names or []), *other_names]
        self.source: TableSource = open_source(arguments.data, arguments, expected_names)
        self.features: ColumnRequest = {}
        if isinstance(self.source, LibsvmSource):
            self.source.match_model(model.n_features, model.metadata)
        else:
            self.features = self._make_request(arguments, other_names)
        self._categories = {
            name: pa.array(column.column_type)
            for (name, column), field in zip(self.features.items(), self._fields, strict=False)
            if column.column_type
            and isinstance(column.column_type, list)
            and field.get("type") != "interval"  # which the core matches by its bounds
        }
        self._unseen_counts: Counter[str] = Counter()
        self._unseen_examples: dict[str, str] = {}

    def check_dates(self, schema: pa.Schema) -> None:
        """Only a model from `gbdt train` records which numeric columns may be given dates."""
        if "target" in self.model.metadata:
            allowed_names = {field["name"] for field in self._fields if is_temporal(field)}
            for key in "times", "seconds":
                allowed_names.update(get_recorded_names(self.model, key))
            check_dates(schema, allowed_names, self.source.path)

    def count_unseen_categories(self, table: pa.Table) -> None:
        """Counts categories absent from training, such as 'OSLO' for 'Oslo' or 1234 for 01234."""
        for name, categories in self._categories.items():
            if is_string_type(table[name].type):
                values = decode_column(table[name]).drop_null()
                unseen = values.filter(pc.invert(pc.is_in(values, categories)))
                if len(unseen):
                    self._unseen_counts[name] += len(unseen)
                    self._unseen_examples.setdefault(name, unseen[0].as_py())

    def report_unseen_categories(self) -> None:
        for name, row_count in self._unseen_counts.items():
            print_message(
                f"Column {name!r} has a category not seen in training, "
                f"such as {self._unseen_examples[name]!r}, in {format_count(row_count, 'row')}."
            )

    def _make_request(self, arguments: Namespace, other_names: Sequence[str]) -> ColumnRequest:
        indices = self._find_features(arguments, other_names)
        feature_names = self.model.feature_names or [self.source.header[i] for i in indices]
        if len(set(feature_names)) < len(indices):
            self.source.find_columns(feature_names)  # raises, and names the duplicate
        time_names = set(get_recorded_names(self.model, "times"))
        return {
            name: RequestedColumn(
                index, ColumnKind.TIME if name in time_names else _get_column_type(field, arguments)
            )
            for name, index, field in zip(feature_names, indices, self._fields, strict=True)
        }

    def _find_features(self, arguments: Namespace, other_names: Sequence[str]) -> list[int]:
        """The file's column index for each feature: by name if possible, otherwise by position."""
        source, feature_names = self.source, self.model.feature_names
        training_column_count = self.model.metadata.get("headerless_column_count")
        if feature_names and not source.has_header and training_column_count:
            if int(training_column_count) == len(source.header):
                return source.find_columns(feature_names)
        elif feature_names and (source.has_header or arguments.header is None):
            return source.find_columns(feature_names)
        excluded = set(source.find_columns(other_names))
        indices = [
            index
            for index, name in enumerate(source.header)
            if index not in excluded and not is_index_column(name)
        ]
        if len(indices) != self.model.n_features:
            raise ValueError(
                f"the model takes {format_count(self.model.n_features, 'column')} by position, "
                f"but {source.path} has {len(indices)}: "
                f"{format_list([source.header[i] for i in indices])}"
            )
        return indices


def _get_column_type(field: Field, arguments: Namespace) -> ColumnType:
    """The core parses a column that held strings in training, unless an option gives a format."""
    if field["text"]:
        return []
    if field.get("string_format", "none") != "none":
        has_option = arguments.date_order if is_temporal(field) else arguments.decimal
        return ColumnKind.NUMBER if has_option else []
    return get_type_for_categories(field["name"], get_categories(field))


def get_type_for_categories(name: str, categories: Sequence[Any]) -> ColumnType:
    """The type in which column `name` can match `categories`. A numeric column has none."""
    strings = [category for category in categories if isinstance(category, str)]
    if strings and len(strings) < len(categories):
        raise ValueError(
            f"column {name!r} has both string and numeric categories, "
            "but a column of a file has a single type"
        )
    exceeds_float = any(isinstance(value, int) and abs(value) > 2**53 for value in categories)
    return strings or (ColumnKind.INTEGER if exceeds_float else ColumnKind.NUMBER)


def check_dates(schema: pa.Schema, allowed_names: Collection[str], path: str) -> None:
    """Rejects temporal columns outside `allowed_names`.

    Dates become epoch seconds, which do not match spreadsheet day numbers or values like 20240131.
    """
    for name, data_type in zip(schema.names, schema.types, strict=True):
        if pa.types.is_temporal(data_type) and name not in allowed_names:
            raise ValueError(
                f"{path}: column {name!r} contains dates or times, but was numeric in "
                "training: use the same format in both files"
            )
