// Adapts Python's batch streams and inter-worker connections to the core's interfaces.
#pragma once

#include "binning/batch_stream.hpp"
#include "python/arrays.hpp"

namespace gbdt::python {

// The caller keeps each argument alive. The returned objects acquire the GIL when they need it.

// `stream` is a gbdt._data.BatchStream.
InputBatchSource wrap_batch_stream(py::handle stream);

// A collective operation. `worker_stream` is a gbdt.dask._worker.DistributedStream.
RowDistribution make_row_distribution(py::handle worker_stream);

}  // namespace gbdt::python
