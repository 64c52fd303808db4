"""A file in the libsvm (SVMlight) format, read into memory as one sparse batch."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from gbdt._cli.column_types import ColumnKind, ColumnRequest
from gbdt._cli.source import TableSource
from gbdt._cli.tokenizer import open_stream

_LINE_PATTERN = re.compile(r"\s*[-+]?[\d.][-+\d.eE]*(\s+qid:\d+)?(\s+\d+:[-+.\w]+)*\s*")


def is_libsvm(first_lines: Sequence[str]) -> bool:
    lines = [text for line in first_lines[:50] if (text := line.partition("#")[0]).strip()]
    return any(":" in line for line in lines) and all(map(_LINE_PATTERN.fullmatch, lines[:5]))


class LibsvmSource(TableSource):
    """Its columns are `label` and, if the file has one, `qid`."""

    def __init__(self, path: str, first_index: int | None) -> None:
        from sklearn.datasets import load_svmlight_file  # slow to import

        try:
            with io.BufferedReader(open_stream(path)) as file:
                matrix, labels, queries = load_svmlight_file(file, zero_based=True, query_id=True)
        except (ValueError, OverflowError, OSError) as error:
            raise ValueError(f"cannot read {path} in the libsvm format: {error}") from None
        if len(queries) not in (0, len(labels)):
            raise ValueError(f"{path} has a qid in only {len(queries)} of its {len(labels)} rows")
        columns = {"label": labels, "qid": queries} if len(queries) else {"label": labels}
        self.path, self.header, self.row_count = path, list(columns), len(labels)
        self._columns = list(columns.values())
        self._matrix, self._user_first_index = matrix, first_index
        self._has_index_zero = bool((matrix.indices == 0).any())
        self._select_features(int(not self._has_index_zero) if first_index is None else first_index)

    @property
    def metadata(self) -> dict[str, str]:
        return {"first_index": str(self._first_index)}

    def match_model(self, feature_count: int, metadata: Mapping[str, str]) -> None:
        """Aligns `sparse_features` with a model that has `feature_count` and `metadata`."""
        max_index = self._matrix.shape[1] - 1
        if self._user_first_index is None and "first_index" in metadata:
            self._select_features(int(metadata["first_index"]))
        elif self._user_first_index is None and self._first_index and max_index < feature_count:
            raise ValueError(
                f"the feature indices of {self.path} may start at 0 or at 1: pass --first-index"
            )
        # A larger index than the training file had is a feature that was zero in all of its rows.
        if "first_index" not in metadata and max_index - self._first_index >= feature_count:
            raise ValueError(
                f"{self.path} has the feature index {max_index}, "
                f"but the model has {feature_count} features"
            )
        self.sparse_features.resize(self.row_count, feature_count)

    def read_batches(self, *requests: ColumnRequest) -> Iterator[list[pa.Table]]:
        yield [
            pa.table({name: self._get_column(*column) for name, column in request.items()})
            for request in requests
        ]

    def _get_column(self, index: int, column_type: object) -> pa.Array:
        values = self._columns[index]
        is_integral = (np.abs(values) < 2**53).all() and (values == np.trunc(values)).all()
        if is_integral and column_type is not ColumnKind.NUMBER:
            values = values.astype(np.int64)
        return pa.array(values)

    def _select_features(self, first_index: int) -> None:
        if first_index == 1 and self._has_index_zero:
            raise ValueError(f"{self.path} has the feature index 0, but indices should start at 1")
        self._first_index = first_index
        self.sparse_features = self._matrix[:, 1:] if first_index else self._matrix.copy()
