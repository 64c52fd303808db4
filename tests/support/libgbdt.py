"""The C API through ctypes."""

import ctypes as C
from pathlib import Path

import numpy as np

import gbdt

LIBRARY_PATH = Path(gbdt.get_library_dir(), "libgbdt.so")
library = C.CDLL(str(LIBRARY_PATH))
for _name in ("gbdt_model_outputs", "gbdt_model_columns", "gbdt_model_rounds", "gbdt_table_rows"):
    getattr(library, _name).restype = C.c_size_t
for _name in ("gbdt_model_class", "gbdt_model_column_name", "gbdt_model_metadata", "gbdt_version"):
    getattr(library, _name).restype = C.c_char_p

DTYPE_NAMES = ["float64", "float32", "int64", "int32", "uint8"]
CancelCallback = C.CFUNCTYPE(C.c_int, C.c_void_p)


class Options(C.Structure):
    _fields_ = [("threads", C.c_int), ("cancel", CancelCallback), ("context", C.c_void_p)]


class Examples(C.Structure):
    _names = "table", "labels", "label_columns", "text_labels", "weights", "offsets", "groups"
    _fields_ = [(name, C.c_void_p) for name in (*_names, "queries")]


class LibraryError(Exception):
    """A failed C API call. The message has the format "STATUS: MESSAGE"."""


def _convert_argument(value):
    if isinstance(value, np.ndarray):
        return C.c_void_p(value.ctypes.data)
    if isinstance(value, C.Structure):
        return C.byref(value)
    convert = {int: C.c_ssize_t, float: C.c_double, str: str.encode}.get(type(value))
    return value if convert is None else convert(value)


def call_function(name, *arguments):
    error = C.create_string_buffer(512)
    if status := getattr(library, f"gbdt_{name}")(*map(_convert_argument, arguments), error):
        raise LibraryError(f"{status}: {error.value.decode()}")


class Handle(C.c_void_p):
    def __init__(self, name, *arguments):
        self.kind = "model" if name == "train" else name.partition("_")[0]
        self.referenced_objects = list(arguments)
        call_function(name, *arguments, C.byref(self))

    def __del__(self):
        getattr(library, f"gbdt_{self.kind}_free")(self)


def make_string_array(values):
    return (C.c_char_p * len(values))(*(v.encode() if isinstance(v, str) else None for v in values))


def make_dense_table(X):
    layout = int(not X.flags.c_contiguous)
    return Handle("table_from_dense", X, DTYPE_NAMES.index(X.dtype.name), *X.shape, layout)


def make_csr_table(X):
    return Handle("table_from_csr", X.indptr.astype(np.int64), X.indices, X.data, 0, *X.shape)


def make_arrow_table(table):
    capsule = table.__arrow_c_stream__()
    pointer = C.PYFUNCTYPE(C.c_void_p, C.py_object, C.c_char_p)(
        ("PyCapsule_GetPointer", C.pythonapi)
    )
    return Handle("table_from_arrow", C.c_void_p(pointer(capsule, b"arrow_array_stream")))


def make_column_table(frame):
    table = Handle("table_create", len(frame))
    for name, series in frame.items():
        if (values := series.to_numpy()).dtype.name in DTYPE_NAMES:
            table.referenced_objects.append(values)
            type_index = DTYPE_NAMES.index(values.dtype.name)
            call_function("table_add_numbers", table, name, values, type_index, values.strides[0])
        else:
            call_function("table_add_texts", table, name, make_string_array(values))
    return table


def load_model(model):
    return Handle("model_from_bytes", data := model.to_bytes(), len(data))


def serialize_model(model):
    size = C.c_size_t()
    call_function("model_to_bytes", model, None, 0, C.byref(size))
    call_function(
        "model_to_bytes", model, buffer := C.create_string_buffer(size.value), size, C.byref(size)
    )
    return buffer.raw


def predict(model, table, raw=False, offsets=None, options=None):
    out = np.empty((library.gbdt_table_rows(table), library.gbdt_model_outputs(model, raw)))
    call_function("predict", model, table, int(raw), offsets, options, out, out.size)
    return out


def predict_rows(model, records):
    """Predicts each of `records`, a sequence of column values, through the single-row API."""
    row = Handle("row_create", model)
    out = np.empty((len(records), library.gbdt_model_outputs(model, 0)))
    for record, result in zip(records, out, strict=True):
        for column, value in enumerate(record):
            if isinstance(value, str):
                call_function("row_set_text", row, column, value, len(value.encode()))
            else:
                call_function(
                    "row_set_number" if type(value) is float else "row_set_integer",
                    row,
                    column,
                    value,
                )
        call_function("row_predict", row, 0, None, result, result.size)
    return out


def make_examples(table, y, **arrays):
    y = np.asarray(y)
    if y.dtype.kind in "OU":
        arrays["text_labels"] = make_string_array(y)
    else:
        arrays |= {"labels": y.astype(float), "label_columns": C.c_void_p(y.size // len(y))}
    examples = Examples(
        table, **{k: C.cast(_convert_argument(v), C.c_void_p) for k, v in arrays.items()}
    )
    examples.referenced_objects = table, arrays
    return examples


def train(task, training, validation=None, options=None, learner=None, **parameters):
    is_default = learner is None
    parameter_handle = (
        Handle("settings_create") if is_default else Handle("settings_create_for_learner", learner)
    )
    for name, value in parameters.items():
        call_function("settings_set", parameter_handle, name, str(value))
    return Handle("train", task, training, validation, parameter_handle, options)
