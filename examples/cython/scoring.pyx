"""Scores rows without the GIL."""

cimport cython
from gbdt cimport capi

import numpy as np


cdef class Scorer:
    """Predicts with a `gbdt.Model` whose columns are all numeric. Use one Scorer per thread."""

    cdef capi.gbdt_row* row
    cdef size_t output_count

    def __cinit__(self, model):
        cdef bytes data = model.to_bytes()
        cdef capi.gbdt_model* native_model
        cdef capi.gbdt_error error
        if capi.gbdt_model_from_bytes(<const char*> data, len(data), &native_model, &error):
            raise ValueError(error.message.decode())
        self.output_count = capi.gbdt_model_outputs(native_model, capi.GBDT_PREDICTION)
        status = capi.gbdt_row_create(native_model, &self.row, &error)
        capi.gbdt_model_free(native_model)  # the row holds a reference to the model
        if status:
            raise MemoryError(error.message.decode())

    def __dealloc__(self):
        capi.gbdt_row_free(self.row)

    @cython.boundscheck(False)
    def predict(self, const double[:, ::1] X):
        cdef double[:, ::1] predictions = np.empty((X.shape[0], self.output_count))
        cdef capi.gbdt_error error
        cdef Py_ssize_t i
        with nogil:
            for i in range(X.shape[0]):
                if capi.gbdt_row_set_doubles(self.row, &X[i, 0], X.shape[1], &error) or (
                    capi.gbdt_row_predict(
                        self.row, capi.GBDT_PREDICTION, NULL, &predictions[i, 0], self.output_count,
                        &error
                    )
                ):
                    with gil:
                        raise ValueError(error.message.decode())
        return np.asarray(predictions)
