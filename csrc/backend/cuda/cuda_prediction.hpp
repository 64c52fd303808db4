// Batch prediction on the device. The device evaluates the ensembles, and the host evaluates the
// other nodes. The results equal those of Predictor::predict, bit for bit.
#pragma once

#include "backend/cuda/device_table.hpp"
#include "predict/nodes.hpp"

namespace gbdt::cuda {

struct DevicePredictionRequest {
  const Device& device;
  const Model& model;
  OutputKind output_kind;  // must not be tree_sums
  std::span<const Column> offsets;
};

// `table` must follow the model's schema. `out` is row-major, in host memory. Throws InputError if
// `table` is sparse.
void predict_host_table(const DevicePredictionRequest& request, const TableView& table,
                        ThreadPool& pool, double* out);

// Whether the columns need no encoding, and only the ensembles read them.
bool can_predict_in_place(const Model& model, size_t column_count);

// Requires can_predict_in_place().
void predict_device_table(const DevicePredictionRequest& request, const DeviceTable& table,
                          ThreadPool& pool, double* out);

}  // namespace gbdt::cuda
