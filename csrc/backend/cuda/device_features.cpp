#include "backend/cuda/device_features.hpp"

namespace gbdt::cuda {

DeviceFeatures::DeviceFeatures(const DeviceDataset& training, size_t output_count, Stream& stream,
                               ThreadPool& pool)
    : row_count(training.row_count()) {
  for (const Feature& feature : training.features()) {
    layouts.push_back({.feature_index = static_cast<FeatureIndex>(layouts.size()),
                       .first_bin = 0,
                       .bin_count = static_cast<uint32_t>(feature.bin_count()),
                       .is_categorical = feature.is_categorical});
    max_bin_count = std::max(max_bin_count, feature.bin_count());
  }
  device_layouts = stream.make_device_copy(layouts, pool);
  shape = {.features = device_layouts.data(),
           .feature_count = static_cast<uint32_t>(layouts.size()),
           .group_count = static_cast<uint32_t>(ceil_div(layouts.size(), kGroupFeatures)),
           .channel_count = static_cast<uint32_t>(count_channels(output_count))};
  grouped_bins = {stream.device(), shape.group_count * row_count * kGroupWords};
  stream.launch(GroupBinsArguments{.columns = stream.stage(training.bin_columns()),
                                   .feature_count = layouts.size(),
                                   .row_count = row_count,
                                   .grouped_bins = grouped_bins.data()},
                count_group_blocks(row_count, layouts.size()));
  stream.synchronize();
}

// Histograms keep their full resolution, and the scan skips the other thresholds.
void DeviceFeatures::set_coarse_grid(const CoarseGrid& grid, Stream& stream, ThreadPool& pool) {
  coarse_grid = grid;
  std::vector<CoarseBins> bins;
  bins.reserve(grid.features.size());
  for (const std::optional<CoarseBins>& feature_bins : grid.features)
    bins.push_back(feature_bins.value_or(CoarseBins{}));
  stream.upload(coarse_bins.reserve(stream.device(), bins.size()),
                std::span<const CoarseBins>(bins), pool);
}

}  // namespace gbdt::cuda
