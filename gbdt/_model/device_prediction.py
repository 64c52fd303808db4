"""Prediction on a GPU."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from gbdt import _core
from gbdt._data import (
    FloatArray,
    check_optional_numeric,
    get_batch_stream,
    is_device_array,
    is_sparse,
    view_in_place,
)
from gbdt._model.batch_prediction import predict_batches

# An estimate of the size below which copying to a device takes longer than predicting on the CPU.
_MIN_DEVICE_ROW_COUNT = 1 << 16


def is_device_worthwhile(X: Any) -> bool:
    """Whether `X` is on a GPU already, or is dense and large enough to copy there."""
    shape: tuple[int, ...] = getattr(X, "shape", ())
    is_large = len(shape) == 2 and shape[0] >= _MIN_DEVICE_ROW_COUNT and not is_sparse(X)
    return is_large or is_device_array(X)


def predict_on_device(
    model: Any,
    X: Any,
    output: _core.OutputKind,
    offset: ArrayLike | None,
    n_jobs: int | None,
    device: str,
) -> FloatArray:
    """`Model._predict_output` for a `device` other than "cpu"."""
    if not isinstance(device, str):
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {device!r}")
    device_index = _core.parse_device(device)
    assert device_index is not None
    array = view_in_place(X, device) if model._input_check is None else None
    tables: Iterable[_core.Source | _core.DeviceArray]
    if array is not None and array.can_predict_in_place(model._predictor):
        row_count, tables = len(array), [array]
    elif (stream := get_batch_stream(X)) is not None:
        row_count = len(stream)
        tables = (model._make_source(source, n_jobs) for source in stream.iterate_sources())
    else:
        source = model._make_source(X, n_jobs)
        row_count, tables = len(source), [source]
    offsets = check_optional_numeric(offset, row_count, "offset", allow_2d=True)
    predict_table = partial(
        _core.predict_on_device,
        model._predictor,
        output_kind=output,
        device_index=device_index,
        n_jobs=n_jobs,
    )
    return predict_batches(predict_table, tables, offsets)
