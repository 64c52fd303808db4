"""Predicts a sequence of tables whose rows share one array of offsets."""

from collections.abc import Callable, Iterable, Sized

import numpy as np

from gbdt._data import Array, FloatArray, squeeze_column


def predict_batches(
    predict_table: Callable[..., FloatArray], tables: Iterable[Sized], offsets: Array | None
) -> FloatArray:
    """Concatenates `predict_table(table, offsets=...)` for consecutive slices of `offsets`."""
    predictions = []
    first_row = 0
    for table in tables:
        end_row = first_row + len(table)
        table_offsets = None if offsets is None else offsets[first_row:end_row]
        predictions.append(predict_table(table, offsets=table_offsets))
        first_row = end_row
    return squeeze_column(predictions[0] if len(predictions) == 1 else np.concatenate(predictions))
