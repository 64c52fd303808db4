// The arguments of the kernels that grow a tree and apply it.
//
// A node's histogram is an array of int64_t, by group of kGroupFeatures features, then channel (see
// tree/histogram.hpp), then bin, then feature. The threads of a warp access different features, so
// they use consecutive addresses and different shared-memory banks for any distribution of bins.
#pragma once

#include "backend/cuda/gradient_arguments.hpp"
#include "backend/cuda/table_arguments.hpp"
#include "tree/coarse_grid.hpp"
#include "tree/scan_config.hpp"

namespace gbdt::cuda {

inline constexpr uint32_t kMaxBins = 256;
inline constexpr uint32_t kChannelSize = kMaxBins * kGroupFeatures;
// The sum of this many quantized values fits the 32 bits of a shared-memory histogram.
inline constexpr size_t kMaxHistogramTaskRows = size_t{1} << (31 - packing::kQuantizedBits);

struct HistogramShape {
  const FeatureLayout* features;  // each `first_bin` is 0
  uint32_t feature_count;
  uint32_t group_count;
  uint32_t channel_count;

  constexpr size_t size() const { return size_t{group_count} * channel_count * kChannelSize; }
  // Returns the position of the feature's first bin. Its bins are kGroupFeatures apart.
  constexpr size_t get_offset(FeatureIndex feature, size_t channel) const {
    return (size_t{feature} / kGroupFeatures * channel_count + channel) * kChannelSize +
           feature % kGroupFeatures;
  }
};

// A part of a node's row indices.
struct RowSpan {
  const RowIndex* rows;
  uint32_t count;
};

struct NodePartition {
  RowSpan parent;
  RowIndex* children[2];
  const BinIndex* bins;  // of the split's feature
  BinCondition condition;
  uint32_t first_block;  // ascending; a node has one block for each kTileRows rows
};

struct PartitionRowsArguments {
  static constexpr KernelId kKernel = KernelId::partition_rows;

  const NodePartition* nodes;
  uint32_t node_count;
  uint32_t* child_row_counts;  // by node, then side; initially 0
};

// The kernel builds `built` from rows. If `parent` is not null, it becomes the sibling's histogram.
struct HistogramPair {
  int64_t* built;
  int64_t* parent;
};

// One block for each pair, group and channel.
struct ClearHistogramsArguments {
  static constexpr KernelId kKernel = KernelId::clear_histograms;

  HistogramShape shape;
  const HistogramPair* pairs;
};

struct HistogramTask {
  RowSpan span;  // at most kMaxHistogramTaskRows
  int64_t* histogram;
};

// One block for each task, output and group.
struct BuildHistogramsArguments {
  static constexpr KernelId kKernel = KernelId::build_histograms;

  HistogramShape shape;
  const HistogramTask* tasks;
  const uint32_t* grouped_bins;
  size_t row_count;
  const QuantizedOutput* outputs;
};

// Makes the histograms cumulative. One block for each pair, group and channel.
struct AccumulateHistogramsArguments {
  static constexpr KernelId kKernel = KernelId::accumulate_histograms;

  HistogramShape shape;
  const HistogramPair* pairs;
};

struct ScanQuery {
  const int64_t* histogram;
  NodeConstraints constraints;
};

// Orders features like SplitRank: by the highest proxy gain, and then by the lowest index. It is 0
// if a node has no candidate split.
struct FeatureRank {
  uint64_t bits;

  static constexpr uint32_t kSignBit = uint32_t{1} << 31;

  // Maps the bits of a float other than NaN and -0 to a positive integer, in ascending order.
  static constexpr uint32_t encode_gain(uint32_t gain_bits) {
    return (gain_bits & kSignBit) != 0 ? ~gain_bits : gain_bits | kSignBit;
  }
  static constexpr FeatureRank from_parts(uint32_t encoded_gain, FeatureIndex feature) {
    return {uint64_t{encoded_gain} << 32 | ~feature};
  }
  constexpr FeatureIndex feature() const { return ~static_cast<uint32_t>(bits); }
};

// The state of the split search of one batch.
struct ScanBatch {
  HistogramShape shape;
  ScanConfig config;
  // By feature, or null. The bins of a feature that is searched exactly are all 0.
  const CoarseBins* coarse_bins;
  const ScanQuery* queries;
  uint32_t query_count;
  ScanNode* nodes;                 // by query
  ScanNode::Output* node_outputs;  // by query, then output
  // For each query: its FeatureRank, then that feature's channels, `result_stride` bins apart.
  int64_t* results;
  uint32_t result_stride;

  constexpr size_t get_result_size() const {
    return 1 + size_t{shape.channel_count} * result_stride;
  }
};

// One thread for each query.
struct PrepareScansArguments : ScanBatch {
  static constexpr KernelId kKernel = KernelId::prepare_scans;
};

// One block for each query and group.
struct ScanSplitsArguments : ScanBatch {
  static constexpr KernelId kKernel = KernelId::scan_splits;
};

// One block for each query.
struct GatherBestFeaturesArguments : ScanBatch {
  static constexpr KernelId kKernel = KernelId::gather_best_features;
};

struct LeafTask {
  RowSpan span;
  uint32_t leaf;
};

// The sums of a leaf are its cover, and then the fields of a FixedPointSum for each output.
inline constexpr size_t kSumsPerOutput = 4;
constexpr size_t count_leaf_sums(size_t output_count) { return 1 + kSumsPerOutput * output_count; }

// One block for each task.
struct SumLeavesArguments {
  static constexpr KernelId kKernel = KernelId::sum_leaves;

  const LeafTask* tasks;
  const QuantizedOutput* outputs;
  size_t output_count;
  const float* covers;  // null if all are 1
  float cover_units;
  int64_t* sums;  // by leaf; initially 0
};

struct TreeSplit {
  const BinIndex* bins;
  ChildIndex children[2];
  BinCondition condition;
};

// One thread for each row.
struct AddTreeArguments {
  static constexpr KernelId kKernel = KernelId::add_tree;

  ChildIndex root;
  const TreeSplit* splits;
  const double* leaf_values;  // by leaf, then output
  size_t output_count;
  size_t row_count;
  double* scores;  // of the tree's outputs, column-major
};

}  // namespace gbdt::cuda
