// A copy of an ensemble in device memory, for prediction.
#pragma once

#include "backend/cuda/device_table.hpp"
#include "model/model.hpp"

namespace gbdt::cuda {

class DeviceEnsemble {
 public:
  DeviceEnsemble(const EnsembleNode& ensemble, Stream& stream, ThreadPool& pool);

  // The slots that the splits read, ascending.
  const std::vector<SlotIndex>& slots() const { return slots_; }

  // Column i of `inputs` has the values of slots()[i]. `out` is column-major, in host memory.
  void predict(const DeviceTable& inputs, std::span<double> out, ThreadPool& pool);

 private:
  Stream& stream_;
  const EnsembleNode& ensemble_;
  std::vector<SlotIndex> slots_;
  DeviceBuffer<ChildIndex> roots_;
  DeviceBuffer<PredictionSplit> splits_;
  DeviceBuffer<uint8_t> category_bytes_;
  DeviceBuffer<size_t> leaf_offsets_;
  DeviceBuffer<LeafValue> leaf_values_;
  DeviceBuffer<double> scores_;
};

}  // namespace gbdt::cuda
