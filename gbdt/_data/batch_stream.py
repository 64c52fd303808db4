"""A table that is read in batches, in several passes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from gbdt import _core
from gbdt._data.arrays import Array
from gbdt._data.containers import convert_to_frame, is_lazy_table
from gbdt._data.frames import concatenate_tables, get_column_values, select_subset
from gbdt._data.tables import make_source
from gbdt._runtime import InputError, VersionedState, mark_argument


class BatchStream(VersionedState):
    """Each call of `batch_factory` yields the same `row_count` rows, in non-sparse tables."""

    directory = ""  # where a Dataset stores its memory-mapped bins
    verifies_passes = False  # whether each pass is compared with the first
    _first_pass: tuple[int, int] | None = None  # the row count and checksum of the first pass

    def __init__(
        self, batch_factory: Callable[[], Iterable[Any]], row_count: int, n_jobs: int | None
    ) -> None:
        self.batch_factory = batch_factory
        self.row_count = row_count
        self.n_jobs = n_jobs

    def __len__(self) -> int:
        return self.row_count

    def iterate_sources(self) -> Iterator[_core.Source]:
        return (source for _, source in self._read_batches())

    def _read_batches(self) -> Iterator[tuple[Any, _core.Source]]:
        row_count = checksum = 0
        for batch in self.batch_factory():
            source = make_source(batch, None, self.n_jobs)
            if self.verifies_passes:
                checksum += source.compute_checksum(row_count, self.n_jobs)
            row_count += len(source)
            yield batch, source
        if self.verifies_passes:
            self._verify_pass(row_count, checksum % 2**64)

    def _verify_pass(self, row_count: int, checksum: int) -> None:
        self._first_pass = self._first_pass or (row_count, checksum)
        if row_count != (expected_row_count := self._first_pass[0]):
            raise InputError(
                mark_argument("X"),
                f" had {expected_row_count} rows on the first pass, but its batches now "
                f"give another number of rows: {row_count}",
            )
        if checksum != self._first_pass[1]:
            raise InputError(
                mark_argument("X"),
                "'s batches differ from the first pass in their values or row order: "
                "make them deterministic, for example with ORDER BY or a fixed seed",
            )

    def read_rows(self, row_indices: Array | None = None) -> Any:
        """Returns the rows at `row_indices`, by default all rows, as one table."""
        batches = (convert_to_frame(batch) for batch, _ in self._read_batches())
        if row_indices is None:
            return concatenate_tables(list(batches))
        unique_rows, inverse_indices = np.unique(row_indices, return_inverse=True)
        parts = []
        first_row = 0
        for batch in batches:
            start, end = np.searchsorted(unique_rows, [first_row, first_row + batch.shape[0]])
            parts.append(select_subset(batch, unique_rows[start:end].astype(np.intp) - first_row))
            first_row += batch.shape[0]
        return select_subset(concatenate_tables(parts), inverse_indices)


class FeatureBatchReader(VersionedState):
    """Yields batches without the columns `kept_names`, which it collects in `kept_columns`."""

    def __init__(self, batches: Any, kept_names: Sequence[str]) -> None:
        if (
            isinstance(batches, Iterator)
            or hasattr(batches, "shape")
            or not (callable(batches) or isinstance(batches, Iterable))
        ):
            raise TypeError(
                "the batches are read several times: pass a list of them, or a function that "
                f"returns a new iterator on each call, not a {type(batches).__name__}"
            )
        self._batches = batches
        self._kept_names = list(kept_names)
        self.kept_columns: dict[str, Array] = {}

    def __call__(self) -> Iterator[Any]:
        import narwhals as nw

        parts: dict[str, list[Array]] = (
            {} if self.kept_columns else {name: [] for name in self._kept_names}
        )
        for batch in self._batches() if callable(self._batches) else self._batches:
            if self._kept_names or is_lazy_table(batch):
                batch = convert_to_frame(batch)
            if self._kept_names:
                frame = nw.from_native(batch, eager_only=True, pass_through=True)
                for name in set(self._kept_names) - set(getattr(frame, "columns", [])):
                    raise ValueError(f"a batch has no column {name!r} to keep")
                for name, chunks in parts.items():
                    chunks.append(np.array(get_column_values(batch, frame.columns.index(name))))
                batch = frame.drop(self._kept_names).to_native()
            yield batch
        self.kept_columns |= {
            name: np.concatenate(chunks) for name, chunks in parts.items() if chunks
        }
