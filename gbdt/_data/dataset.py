"""A table that is binned once and reused across fits."""

import copy
import os
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from gbdt import _core
from gbdt._data.arrays import Array
from gbdt._data.batch_stream import BatchStream, FeatureBatchReader
from gbdt._data.containers import convert_to_frame, is_lazy_table
from gbdt._data.tables import is_sparse, make_source
from gbdt._runtime import PathLike, VersionedState, set_module, to_builtin


@set_module("gbdt")
class Dataset(VersionedState):
    """A table that is binned once and reused across fits.

    Pass it as `X`, including in hyperparameter searches and cross-validation. It contains no
    labels, so sharing its bins between folds causes no target leakage. Indexing it by rows returns
    a Dataset with the same bins. It keeps a reference to `X` for prediction, so do not modify `X`
    while the Dataset is in use. For a table that does not fit in memory, use `from_parquet` or
    `from_batches`.

    Parameters
    ----------
    X : table of shape (n_samples, n_features)
        Any table type that the estimators accept.
    max_bins : int or "auto", default="auto"
        The maximum number of bins per feature.
    categorical_features : default="auto"
        The categorical columns, specified as for the estimators.
    text_features : default="auto"
        The free-text columns, specified as for the estimators.
    n_jobs : int, optional
        The number of threads used for binning.

    Examples
    --------
    >>> import gbdt
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import cross_val_score
    >>> X, y = load_iris(return_X_y=True)
    >>> bool(cross_val_score(gbdt.GBDTClassifier(), gbdt.Dataset(X), y).mean() > 0.9)
    True
    """

    def __init__(
        self,
        X: Any,
        *,
        max_bins: int | Literal["auto"] = "auto",
        categorical_features: Any = "auto",
        text_features: Any = "auto",
        n_jobs: int | None = None,
    ) -> None:
        X = convert_to_frame(X) if is_lazy_table(X) else X
        self._table = X.tocsr() if is_sparse(X) else X
        self._parameters = {
            "max_bins": to_builtin(max_bins),
            "categorical_features": to_builtin(categorical_features),
            "text_features": to_builtin(text_features),
            "n_jobs": to_builtin(n_jobs),
        }
        self._row_indices: Array | None = None
        self._bin_table()

    @classmethod
    def from_batches(
        cls,
        batches: Any,
        *,
        keep: str | Sequence[str] = (),
        directory: PathLike | None = None,
        **parameters: Any,
    ) -> Self:
        """Bin a table batch by batch, storing only the bins: one byte per value.

        Fitting on the result gives the same model as fitting on the same rows in memory.

        Parameters
        ----------
        batches : callable or list
            A list of data frames, Arrow batches or arrays, or a function that returns an iterable
            of them. Every pass must yield the same rows in the same order, or a ValueError is
            raised. The batches are read three or four times during construction, and again for
            prediction and in automatic mode.
        keep : str or list of str, optional
            Columns that are not features, such as the target. They are stored in `kept`.
        directory : str or path-like, optional
            A directory in which to store the bins as memory-mapped files. The files are deleted
            with the Dataset.
        **parameters
            `max_bins`, `categorical_features`, `text_features` and `n_jobs`, as for `Dataset`.

        Returns
        -------
        Dataset
            The binned table.
        """
        batch_reader = FeatureBatchReader(batches, [keep] if isinstance(keep, str) else keep)
        stream = BatchStream(batch_reader, 0, parameters.get("n_jobs"))
        stream.verifies_passes = True
        stream.directory = "" if directory is None else os.fspath(directory)
        if directory is not None and not os.path.isdir(directory):
            raise NotADirectoryError(f"directory={stream.directory!r} is not a directory")
        return cls(stream, **parameters)

    @classmethod
    def from_parquet(
        cls,
        paths: PathLike | Iterable[PathLike],
        *,
        columns: str | Sequence[str] | None = None,
        keep: str | Sequence[str] = (),
        **options: Any,
    ) -> Self:
        """Bin Parquet data batch by batch, as `from_batches` does. Requires PyArrow.

        Parameters
        ----------
        paths : str, path-like or list
            A Parquet file, a directory of Parquet files, or a list of files.
        columns : str or list of str, optional
            The feature columns. By default, all columns except `keep` and a pandas index.
        keep : str or list of str, optional
            Columns that are not features, such as the target. They are stored in `kept`.
        **options
            `directory` and the other keyword arguments of `from_batches`.

        Returns
        -------
        Dataset
            The binned table.
        """
        from gbdt._data.parquet import read_parquet  # imports the optional PyArrow

        kept_names = [keep] if isinstance(keep, str) else list(keep)
        columns = [columns] if isinstance(columns, str) else columns
        requested_columns = (
            None if columns is None else list(dict.fromkeys([*columns, *kept_names]))
        )
        files = paths if isinstance(paths, str | os.PathLike) else list(paths)
        return cls.from_batches(
            partial(read_parquet, files, requested_columns), keep=kept_names, **options
        )

    @property
    def kept(self) -> dict[str, Array]:
        """The non-feature columns that `keep` selected, as arrays by name."""
        if not isinstance(self._table, BatchStream):
            return {}
        columns = getattr(self._table.batch_factory, "kept_columns", {})
        if self._row_indices is None:
            return dict(columns)
        return {name: values[self._row_indices] for name, values in columns.items()}

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and the number of feature columns."""
        return len(self), len(self._full_dataset.schema)

    def __len__(self) -> int:
        return len(self._full_dataset if self._row_indices is None else self._row_indices)

    def __repr__(self) -> str:
        return f"<gbdt.Dataset of {self.shape[0]} rows and {self.shape[1]} columns>"

    def __getitem__(self, key: Any) -> Self:
        if isinstance(key, tuple) and len(key) == 2 and key[1] is Ellipsis:
            key = key[0]  # scikit-learn indexes with X[rows, ...]
        rows = None
        if not isinstance(key, tuple):
            all_rows = self._row_indices
            if all_rows is None:
                all_rows = np.arange(len(self), dtype=np.uint32)
            rows = all_rows[key]
        if rows is None or rows.ndim != 1:
            raise IndexError("a Dataset is indexed by a slice, a mask or a list of rows")
        subset = copy.copy(self)
        subset._row_indices = np.ascontiguousarray(rows)
        return subset

    def __copy__(self) -> Self:
        duplicate = object.__new__(type(self))
        duplicate.__dict__.update(self.__dict__)
        return duplicate

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        del state["_full_dataset"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._bin_table()

    def _bin_table(self) -> None:
        if isinstance(stream := self._table, BatchStream):
            self._full_dataset = _core.BinnedDataset.from_stream(
                stream, self._parameters, stream.directory
            )
            stream.row_count = len(self._full_dataset)
            return
        source = make_source(self._table, None, self._parameters["n_jobs"])
        self._full_dataset = _core.BinnedDataset(source, self._parameters)


def get_binned_dataset(dataset: Dataset, n_jobs: int | None) -> _core.BinnedDataset:
    if dataset._row_indices is None:
        return dataset._full_dataset
    return dataset._full_dataset.select_rows(dataset._row_indices, n_jobs)


def get_batch_stream(X: Any) -> BatchStream | None:
    """Returns the BatchStream of `X`, or None. A row subset is one lazily read batch."""
    stream = X._table if isinstance(X, Dataset) else X
    if not isinstance(stream, BatchStream):
        return None
    if stream is X or X._row_indices is None:
        return stream
    return BatchStream(lambda: [get_raw_table(X)], len(X), stream.n_jobs)


def get_raw_table(X: Any) -> Any:
    """Returns the unbinned table of a Dataset, and any other `X` unchanged."""
    if not isinstance(X, Dataset):
        return X
    if isinstance(X._table, BatchStream):
        return X._table.read_rows(X._row_indices)
    if X._row_indices is None:
        return X._table
    from sklearn.utils import _safe_indexing  # slow to import, and not needed for inference

    return _safe_indexing(convert_to_frame(X._table), X._row_indices.astype(np.intp))


def read_encoded_columns(
    X: Any, columns: list[int], schema: _core.Schema | None = None
) -> tuple[Array, _core.Schema]:
    """Returns `columns` as numbers, with indices for categories, and the schema that was used.

    By default, `schema` is inferred from `X`.
    """
    schema = Dataset(X, n_jobs=1)._full_dataset.schema if schema is None else schema
    return schema.read_columns(make_source(X, schema, 1), columns), schema
