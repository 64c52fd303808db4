// The arguments of the kernels that read a table's values or bins.
#pragma once

#include "backend/cuda/device_api.hpp"
#include "model/tree.hpp"
#include "runtime/index_range.hpp"

namespace gbdt::cuda {

// The number of features that one thread block processes: one for each shared-memory bank.
inline constexpr uint32_t kGroupFeatures = 32;
inline constexpr uint32_t kBinsPerWord = sizeof(uint32_t);
inline constexpr uint32_t kGroupWords = kGroupFeatures / kBinsPerWord;

// The size of a grid with one block for each kThreadsPerBlock rows and each group of features.
constexpr size_t count_group_blocks(size_t row_count, size_t feature_count) {
  return ceil_div(row_count, kThreadsPerBlock) * ceil_div(feature_count, kGroupFeatures);
}

// A column of aligned floats or doubles.
struct ValueColumn {
  const std::byte* data = nullptr;
  ptrdiff_t stride = 0;  // in bytes
  bool is_float32 = false;

  constexpr const std::byte* get_address(size_t row) const {
    return data + static_cast<ptrdiff_t>(row) * stride;
  }
};

struct FeatureThresholds {
  uint32_t column_index;  // into MapToBinsArguments::columns
  uint32_t count;
  size_t offset;  // into MapToBinsArguments::thresholds
};

// The grid has count_group_blocks() blocks.
struct MapToBinsArguments {
  static constexpr KernelId kKernel = KernelId::map_to_bins;

  const ValueColumn* columns;
  size_t row_count;
  const FeatureThresholds* features;
  size_t feature_count;
  const double* thresholds;
  BinIndex* bins;  // bins[feature * bin_stride + row]
  size_t bin_stride;
};

// One thread for each value.
struct GatherValuesArguments {
  static constexpr KernelId kKernel = KernelId::gather_values;

  const ValueColumn* columns;
  size_t column_count;
  const RowIndex* row_indices;  // null selects the first `row_count` rows
  size_t row_count;
  double* out;  // column-major
};

// The grid has count_group_blocks() blocks.
struct GroupBinsArguments {
  static constexpr KernelId kKernel = KernelId::group_bins;

  const BinIndex* const* columns;
  size_t feature_count;
  size_t row_count;
  uint32_t* grouped_bins;  // by group, then row, then word; padded with bin 0
};

// A child is an index into the splits of the whole ensemble, or an encoded index into its leaves.
struct alignas(16) PredictionSplit {
  double threshold;
  ChildIndex left;
  ChildIndex right;
  uint32_t column_index;        // into PredictArguments::columns
  uint32_t category_offset;     // into PredictArguments::category_bytes
  int32_t category_byte_count;  // negative for a threshold split
  bool missing_left;
};

struct LeafValue {
  double value;
  size_t output;
};

// One thread for each row.
struct PredictArguments {
  static constexpr KernelId kKernel = KernelId::predict;

  const ValueColumn* columns;
  size_t row_count;
  const ChildIndex* roots;
  size_t tree_count;
  const PredictionSplit* splits;
  const uint8_t* category_bytes;
  const size_t* leaf_offsets;  // into `leaf_values` for each leaf, followed by its size
  const LeafValue* leaf_values;
  const double* base_scores;
  size_t output_count;
  double divisor;
  double* scores;  // by output, then row
};

}  // namespace gbdt::cuda
