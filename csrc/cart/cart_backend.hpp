// The grower back end for the CART trees of forests and AdaBoost. One thread grows each tree.
//
// A node evaluates only a few columns, and most nodes have few rows, so histograms are neither
// cached nor subtracted. Each evaluation reads the bins that it needs, and partitions the node's
// rows immediately, while the best feature's bins are still available.
#pragma once

#include <vector>

#include "cart/tree_sample.hpp"

namespace gbdt {

struct CartSplitConfig {
  Criterion criterion = Criterion::squared_error;
  size_t columns_per_node = 0;
  bool uses_random_splits = false;
  size_t min_samples_split = 2;
  size_t min_samples_leaf = 1;
  double min_leaf_weight_fraction = 0;  // of the tree's total weight
  double min_gain = 0;                  // per unit of the tree's total weight
};

class CartBackend final : public GrowerBackend {
 public:
  // The caller resets `sample` before each tree.
  CartBackend(const ForestDataset& dataset, TreeSample& sample, const CartSplitConfig& config,
              ThreadPool& pool);

  int64_t root_row_count() const override { return static_cast<int64_t>(sample_.size()); }
  size_t get_max_batch_size() const override { return 1; }
  void evaluate_root(SplitQuery& root) override;
  void expand_nodes(std::span<ExpandEntry> batch) override;
  void release_node(NodeId /*node*/) override {}

  std::span<const SampledRow> get_node_rows(NodeId node) const {
    return sample_.get_node_rows(node_ranges_[node]);
  }

 private:
  struct FeatureSplit {
    CartSplit split;
    FeatureIndex feature = 0;
    bool has_missing = false;
    uint8_t bin_shift = 0;  // added to the bins, modulo 256, to move the missing bin to 0
  };

  void evaluate_node(SplitQuery& query);
  void sample_features(IndexRange node, size_t column_count, size_t max_draw_count);
  void evaluate_features(IndexRange node, const NodeConstraints& constraints);
  bool evaluate_feature(FeatureIndex feature, const RowStatistics& statistics, BinIndex* bins,
                        BinInterval bin_interval);
  void save_best_bins(IndexRange node, FeatureIndex feature, const BinIndex* bins);
  void apply_best_split(IndexRange node, SplitInfo& split);

  const ForestDataset& dataset_;
  TreeSample& sample_;
  CartSplitConfig config_;
  ThreadPool& pool_;
  const CartSplitKernels& kernels_ = get_kernels<CartSplitKernels>();
  std::vector<IndexRange> node_ranges_;      // in `sample_`, indexed by NodeId
  std::vector<IndexRange> constant_ranges_;  // the last node in which each feature was constant
  size_t rows_since_cancellation_check_ = 0;

  // State of the node being evaluated.
  uint64_t node_seed_ = 0;
  RowStatisticsBuilder node_statistics_;
  CartSplitConstraints split_constraints_;
  std::vector<ColumnIndex> columns_;  // a partial Fisher-Yates shuffle; sampled columns are first
  std::vector<uint32_t> shuffle_swaps_;  // one per sampled column, to undo the shuffle
  std::vector<FeatureIndex> sampled_features_;
  size_t nonconstant_column_count_ = 0;
  ColumnIndex last_nonconstant_column_ = 0;
  FeatureSplit best_;
  AlignedBuffer<BinIndex> best_bins_;

  // Scratch memory.
  AlignedBuffer<BinIndex> bins_;
  AlignedBuffer<int32_t> prefix_sums_;
  RowStatisticsBuilder condensed_statistics_;
  TreeSample::SparseBins sparse_bins_;
};

}  // namespace gbdt
