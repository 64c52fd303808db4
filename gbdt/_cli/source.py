"""The interface of an input table, and its implementation for Parquet."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from gbdt._cli.column_names import find_column_indices
from gbdt._cli.column_types import ColumnRequest, ColumnType, RequestedColumn
from gbdt._cli.prefetch import prefetch

# The maximum size in bytes of the parsed batches that are cached to avoid rereading a file.
CACHE_SIZE = 1 << 29


class TableSource:
    path: str
    header: list[str]
    has_header = True  # if False, `header` is 0, 1, 2 and so on
    row_count: int | None = None  # if known before reading
    sparse_features: Any = None  # a CSR matrix in place of feature columns, for one batch

    @property
    def metadata(self) -> dict[str, str]:
        """The entries that a model records, to match the columns of later files."""
        return {} if self.has_header else {"headerless_column_count": str(len(self.header))}

    def find_columns(self, column_names: Sequence[str]) -> list[int]:
        """The index of each name in `header`."""
        return find_column_indices(column_names, self.header, self.path, self.has_header)

    def resolve_names(self, column_names: Sequence[str]) -> list[str]:
        """The names as `header` spells them."""
        return [self.header[index] for index in self.find_columns(column_names)]

    def make_request(self, column_types: Mapping[str, ColumnType]) -> ColumnRequest:
        columns = zip(self.find_columns(list(column_types)), column_types.values(), strict=True)
        return dict(zip(column_types, map(RequestedColumn._make, columns), strict=True))

    def read_batches(self, *requests: ColumnRequest) -> Iterator[list[pa.Table]]:
        """Yields a table per request for each batch of rows, and at least one batch."""
        raise NotImplementedError


class ParquetSource(TableSource):
    """Parquet columns are typed, so they are passed to the model without type inference."""

    def __init__(self, path: str) -> None:
        from gbdt._data.parquet import ParquetReader  # slow to import

        self.path, self._reader = path, ParquetReader(path)
        self.header, self.row_count = self._reader.column_names, self._reader.row_count

    def read_batches(self, *requests: ColumnRequest) -> Iterator[list[pa.Table]]:
        file_indices = sorted({index for request in requests for index, _ in request.values()})
        table_indices = {file_index: index for index, file_index in enumerate(file_indices)}
        selections = [[table_indices[i] for i, _ in request.values()] for request in requests]
        for table in prefetch(self._reader.read_batches([self.header[i] for i in file_indices])):
            yield [
                table.select(indices).rename_columns(list(request))
                for indices, request in zip(selections, requests, strict=True)
            ]
