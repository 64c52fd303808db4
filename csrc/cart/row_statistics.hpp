// Quantizes the weights and labels of one node's rows into the integer statistics that the split
// search sums. split_search.hpp defines items and channels.
#pragma once

#include <vector>

#include "cart/forest_dataset.hpp"
#include "cart/split_search.hpp"

namespace gbdt {

// A row in a tree's sample. Within a node, the rows are sorted by class.
struct SampledRow {
  RowIndex row_index;
  float weight;
  double label;  // of the first target, if there are several
};

// Whether all `rows` have the same labels.
bool is_node_pure(const ForestDataset& dataset, std::span<const SampledRow> rows);

class RowStatisticsBuilder {
 public:
  RowStatisticsBuilder(const ForestDataset& dataset, Criterion criterion, bool needs_row_counts);

  // Makes one item for each of `rows`.
  void load_rows(std::span<const SampledRow> rows);
  // Condenses `source` for a sparse feature. Copies the items in `stored_bins`, which holds (item
  // index, bin) pairs, and merges the remaining items of each class into one with `default_bin`.
  // With classes, the pairs must be sorted. Writes each resulting item's bin to `output_bins`.
  void load_condensed(const RowStatisticsBuilder& source,
                      std::span<const std::pair<uint32_t, BinIndex>> stored_bins,
                      BinIndex default_bin, BinIndex* output_bins);

  const RowStatistics& statistics() const { return statistics_; }
  double weight_scale() const { return weight_scale_; }
  // Returns the node's weight times the decrease in impurity.
  double convert_to_gain(float proxy_gain) const;

 private:
  // The channels in `values_`. Classes have no target channels: they are ranges of the weights.
  static constexpr size_t kWeightChannel = 0;
  static constexpr size_t kRowCountChannel = 1;
  static constexpr size_t kFirstTargetChannel = 2;

  int32_t* get_channel_values(size_t channel) { return &values_[channel * capacity_]; }
  void reset_channels(size_t item_count);
  void load_class_targets(std::span<const SampledRow> rows);
  void load_regression_targets(std::span<const SampledRow> rows, double total_weight);

  const ForestDataset& dataset_;
  Criterion criterion_;
  bool needs_row_counts_;
  size_t capacity_ = 0;  // in items
  AlignedBuffer<int32_t> values_;
  std::vector<StatisticChannel> targets_;
  std::vector<double> target_centers_;
  RowStatistics statistics_;
  double weight_scale_ = 1;
  double target_scale_ = 1;
};

}  // namespace gbdt
