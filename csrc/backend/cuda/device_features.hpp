// The training set's features in the form that the histogram and scan kernels read. All trees of a
// booster share them.
#pragma once

#include "backend/cuda/device_dataset.hpp"
#include "backend/cuda/tree_arguments.hpp"

namespace gbdt::cuda {

struct DeviceFeatures {
  // `output_count` is that of one tree.
  DeviceFeatures(const DeviceDataset& training, size_t output_count, Stream& stream,
                 ThreadPool& pool);

  void set_coarse_grid(const CoarseGrid& grid, Stream& stream, ThreadPool& pool);

  size_t row_count;
  std::vector<FeatureLayout> layouts;
  size_t max_bin_count = 0;
  DeviceBuffer<FeatureLayout> device_layouts;
  HistogramShape shape{};
  DeviceBuffer<uint32_t> grouped_bins;  // see GroupBinsArguments
  CoarseGrid coarse_grid;
  DeviceBuffer<CoarseBins> coarse_bins;  // see ScanBatch
};

}  // namespace gbdt::cuda
