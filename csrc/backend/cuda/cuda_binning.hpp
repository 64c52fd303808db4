// Maps tables to bins on the device. The bins are also copied to the host, where the folds of a fit
// are selected and duplicate rows are detected.
#pragma once

#include "backend/cuda/device_table.hpp"
#include "binning/binned_dataset.hpp"

namespace gbdt::cuda {

// Bins tables that are in host memory.
class CudaTableBinner final : public TableBinner {
 public:
  explicit CudaTableBinner(const Device& device) : device_(device) {}

  void append_features(BinnedMatrix& matrix, const TableBatchSource& batches,
                       std::span<const Feature> features, ThreadPool& pool) const override;

 private:
  Device device_;
};

// Equals BinnedDataset::build() on a host copy of `table`, with unnamed numeric columns.
BinnedDataset bin_device_table(const Device& device, const DeviceTable& table, size_t max_bins,
                               ThreadPool& pool);

// Equals training.apply_bins() on a host copy of `table`. `training` must be a result of
// bin_device_table() with the same number of columns.
BinnedDataset apply_bins_to_device_table(const Device& device, const DeviceTable& table,
                                         const BinnedDataset& training, ThreadPool& pool);

}  // namespace gbdt::cuda
