// The rows that one tree is trained on, partitioned so that each node is a range of them, and
// access to their bins. A position is an index into the sample.
#pragma once

#include <vector>

#include "cart/row_statistics.hpp"
#include "tree/grower_backend.hpp"

namespace gbdt {

class TreeSample {
 public:
  // Pairs of a position relative to the node's first row, and a bin.
  using SparseBins = std::vector<std::pair<uint32_t, BinIndex>>;

  explicit TreeSample(const ForestDataset& dataset);

  // Selects the rows whose weight is not 0. With several outputs, `seed` determines the order of
  // each feature's categories.
  void reset(std::span<const float> weights, uint64_t seed);

  size_t size() const { return size_; }
  double total_weight() const { return total_weight_; }
  std::span<const SampledRow> get_node_rows(IndexRange node) const {
    return rows_.span().subspan(node.begin, node.size());
  }

  // Whether `node` is so large that the row-major copy is no faster than one column at a time.
  bool prefers_column_major(IndexRange node) const {
    return node.size() * 24 > dataset_.row_count();
  }
  // Whether `feature` is faster to read by its stored entries than by the rows of `node`.
  bool prefers_sparse_read(IndexRange node, size_t feature) const {
    const BinColumn& column = dataset_.binned_matrix().get_bin_column(feature);
    return column.is_sparse &&
           (!dataset_.has_row_major_copy(feature) || node.size() > column.row_indices.size());
  }
  // Writes the bins of features[j] for the rows of `node`, starting at output[j * stride]. Skips
  // features for which prefers_sparse_read() is true. A category's bin is replaced by its rank in
  // the order of the categories' mean labels in this sample.
  void read_bins(IndexRange node, std::span<const FeatureIndex> features, BinIndex* output,
                 size_t stride) const;
  // Lists the entries of the sparse `feature` in `node`. With class labels, `output` is sorted.
  void read_sparse_bins(IndexRange node, size_t feature, SparseBins& output) const;

  // Makes `split` send left the categories whose rank is at most `last_left_rank`.
  void set_split_categories(size_t feature, size_t last_left_rank, SplitInfo& split) const;

  // Stably moves the rows whose bin is at most `last_left_bin` to the front of `node`. Returns
  // their count, and the lowest bin among the other rows.
  std::pair<size_t, BinIndex> partition_rows(IndexRange node, const BinIndex* bins,
                                             BinIndex last_left_bin);

 private:
  struct CategoryRanks {
    std::array<uint8_t, kMaxSetSplitCategories + 2> ranks{};  // indexed by bin
    BinBitset observed_bins;
  };

  void compute_category_ranks(size_t feature, uint64_t seed);
  void update_positions(IndexRange node);

  const ForestDataset& dataset_;
  std::vector<RowIndex> rows_by_class_;  // all rows of `dataset_`
  AlignedBuffer<SampledRow> rows_;
  AlignedBuffer<SampledRow> partition_scratch_;
  size_t size_ = 0;
  double total_weight_ = 0;
  std::vector<CategoryRanks> category_ranks_;  // indexed by feature, up to the last categorical one
  AlignedBuffer<uint32_t> positions_;          // indexed by row; empty without sparse features
};

}  // namespace gbdt
