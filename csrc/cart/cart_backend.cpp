#include "cart/cart_backend.hpp"

#include <algorithm>

#include "runtime/assert.hpp"
#include "runtime/random.hpp"
#include "tree/split_threshold.hpp"

namespace gbdt {
namespace {

constexpr size_t kMaxFeatureBatchSize = 32;
// Constant columns do not count toward columns_per_node. In a sparse table nearly all columns are
// constant in a node, so the number of draws is limited.
constexpr size_t kMaxDrawsPerColumn = 8;
constexpr size_t kRowsPerCancellationCheck = 1 << 16;
// An impure node is split even with zero gain, since its children's splits may have a positive one.
constexpr double kMinReportedGain = std::numeric_limits<float>::min();

void shift_bins(BinIndex* bins, size_t count, uint8_t shift) {
  for (size_t i = 0; i < count; ++i) bins[i] += shift;
}

}  // namespace

CartBackend::CartBackend(const ForestDataset& dataset, TreeSample& sample,
                         const CartSplitConfig& config, ThreadPool& pool)
    : dataset_(dataset),
      sample_(sample),
      config_(config),
      pool_(pool),
      node_statistics_(dataset, config.criterion, config.min_samples_leaf > 1),
      split_constraints_{.criterion = config.criterion,
                         .min_row_count = static_cast<int32_t>(
                             std::min(config.min_samples_leaf, dataset.row_count()))},
      best_bins_(dataset.row_count()),
      bins_(2 * dataset.row_count() + 64 * kMaxFeatureBatchSize),
      prefix_sums_((dataset.output_count() + 2) * kPrefixSumStride, 0),
      condensed_statistics_(dataset, config.criterion, config.min_samples_leaf > 1) {
  for (ColumnIndex column = 0; column < dataset.schema().columns.size(); ++column) {
    if (!dataset.get_column_features(column).empty()) columns_.push_back(column);
  }
}

void CartBackend::evaluate_root(SplitQuery& root) {
  node_ranges_.assign(1, {0, sample_.size()});
  constant_ranges_.assign(dataset_.binned_matrix().features().size(), {});
  evaluate_node(root);
}

void CartBackend::expand_nodes(std::span<ExpandEntry> batch) {
  for (auto& [parent, split, children] : batch) {
    const IndexRange parent_range = node_ranges_[parent];
    const size_t boundary = parent_range.begin + split.child_row_counts[0];
    GBDT_ASSERT(children[0].node == node_ranges_.size() &&
                children[1].node == children[0].node + 1);
    GBDT_ASSERT(boundary + split.child_row_counts[1] == parent_range.end);
    node_ranges_.push_back({parent_range.begin, boundary});
    node_ranges_.push_back({boundary, parent_range.end});
    for (SplitQuery& child : children) evaluate_node(child);
  }
}

void CartBackend::evaluate_node(SplitQuery& query) {
  const IndexRange node = node_ranges_[query.node];
  if (!query.should_evaluate || node.size() < config_.min_samples_split ||
      is_node_pure(dataset_, sample_.get_node_rows(node)))
    return;
  node_statistics_.load_rows(sample_.get_node_rows(node));
  const double min_weight =
      config_.min_leaf_weight_fraction * sample_.total_weight() * node_statistics_.weight_scale();
  split_constraints_.min_weight = static_cast<int32_t>(std::clamp(min_weight, 1.0, 0x1p31 - 1));
  node_seed_ = query.constraints.seed;
  best_ = {};
  nonconstant_column_count_ = 0;
  last_nonconstant_column_ = ~0U;

  // Any non-constant column splits two rows perfectly, so one is enough.
  const std::span<const int8_t> directions = query.constraints.monotone_directions;
  const size_t required_count =
      node.size() == 2 && directions.empty() ? 1 : config_.columns_per_node;
  const size_t max_draw_count =
      std::min(kMaxDrawsPerColumn * config_.columns_per_node, columns_.size());
  // Sampling continues past `max_draw_count` only until it finds a first non-constant column.
  while (nonconstant_column_count_ < required_count &&
         shuffle_swaps_.size() <
             (nonconstant_column_count_ > 0 ? max_draw_count : columns_.size())) {
    if (shuffle_swaps_.size() >= max_draw_count) {
      sample_features(node, 1, columns_.size());
    } else {
      sample_features(node, required_count - nonconstant_column_count_, max_draw_count);
    }
    evaluate_features(node, query.constraints);
  }
  for (; !shuffle_swaps_.empty(); shuffle_swaps_.pop_back())
    std::swap(columns_[shuffle_swaps_.size() - 1], columns_[shuffle_swaps_.back()]);

  const double gain = std::max(node_statistics_.convert_to_gain(best_.split.proxy_gain), 0.0);
  if (best_.split.last_left_bin < 0 || gain < config_.min_gain * sample_.total_weight()) return;
  query.best_split.gain = gain > 0 ? gain : kMinReportedGain;
  if (!directions.empty()) query.best_split.monotone_direction = directions[best_.feature];
  apply_best_split(node, query.best_split);
}

// Fills `sampled_features_` from `column_count` more columns. Skips the features that were constant
// in an ancestor of `node`, which saves time and does not change the result.
void CartBackend::sample_features(IndexRange node, size_t column_count, size_t max_draw_count) {
  sampled_features_.clear();
  for (size_t draw = shuffle_swaps_.size(); column_count > 0 && draw < max_draw_count; ++draw) {
    shuffle_swaps_.push_back(draw + sample_integer(node_seed_, draw, columns_.size() - draw));
    std::swap(columns_[draw], columns_[shuffle_swaps_.back()]);
    const size_t previous_size = sampled_features_.size();
    for (const FeatureIndex feature : dataset_.get_column_features(columns_[draw])) {
      if (node.begin < constant_ranges_[feature].begin || node.end > constant_ranges_[feature].end)
        sampled_features_.push_back(feature);
    }
    column_count -= sampled_features_.size() > previous_size ? 1 : 0;
  }
}

void CartBackend::evaluate_features(IndexRange node, const NodeConstraints& constraints) {
  const BinnedMatrix& matrix = dataset_.binned_matrix();
  const size_t stride = node.size() + 16;
  const size_t batch_size = sample_.prefers_column_major(node) ? 1 : kMaxFeatureBatchSize;
  for (size_t offset = 0; offset < sampled_features_.size(); offset += batch_size) {
    const auto batch =
        std::span(sampled_features_)
            .subspan(offset, std::min(batch_size, sampled_features_.size() - offset));
    rows_since_cancellation_check_ += stride * batch.size();
    if (rows_since_cancellation_check_ > kRowsPerCancellationCheck) {
      rows_since_cancellation_check_ = 0;
      pool_.throw_if_cancelled();
    }
    GBDT_ASSERT(stride * batch.size() <= bins_.size());
    sample_.read_bins(node, batch, bins_.data(), stride);
    for (size_t j = 0; j < batch.size(); ++j) {
      const FeatureIndex feature = batch[j];
      BinIndex* bins = &bins_[j * stride];
      const bool is_sparse = sample_.prefers_sparse_read(node, feature);
      if (is_sparse) {
        sample_.read_sparse_bins(node, feature, sparse_bins_);
        condensed_statistics_.load_condensed(node_statistics_, sparse_bins_,
                                             matrix.get_bin_column(feature).default_bin, bins);
      }
      const RowStatistics& statistics =
          is_sparse ? condensed_statistics_.statistics() : node_statistics_.statistics();
      const BinInterval bin_interval = kernels_.compute_bin_interval(bins, statistics.item_count());
      if (bin_interval.low == bin_interval.high) {
        constant_ranges_[feature] = node;
        continue;
      }
      const ColumnIndex column = matrix.features()[feature].column;
      nonconstant_column_count_ += column != last_nonconstant_column_ ? 1 : 0;
      last_nonconstant_column_ = column;
      split_constraints_.monotone_direction =
          constraints.monotone_directions.empty() ? 0 : constraints.monotone_directions[feature];
      if (evaluate_feature(feature, statistics, bins, bin_interval))
        save_best_bins(node, feature, bins);
    }
  }
}

// Returns whether `feature` has the best split so far. Modifies `bins`, and restores them.
bool CartBackend::evaluate_feature(FeatureIndex feature, const RowStatistics& statistics,
                                   BinIndex* bins, BinInterval bin_interval) {
  const auto missing_bin =
      static_cast<int32_t>(dataset_.binned_matrix().features()[feature].missing_bin());
  const bool has_missing = bin_interval.high == missing_bin;
  const uint64_t seed = config_.uses_random_splits ? derive_seed(~node_seed_, feature) : 0;
  bool has_improved = false;
  // Returns false if `thresholds` is empty.
  const auto evaluate_thresholds = [&](BinInterval interval, BinInterval thresholds,
                                       uint8_t shift) {
    if (thresholds.low > thresholds.high) return false;
    if (config_.uses_random_splits) {
      thresholds.low += sample_integer(seed, 0, thresholds.high - thresholds.low + 1);
      thresholds.high = thresholds.low;
    }
    const CartSplit split = kernels_.find_best_split(statistics, bins, interval, thresholds,
                                                     split_constraints_, prefix_sums_.data());
    // Unlike SplitRank, a tie keeps the earlier candidate. The columns are in random order, so the
    // trees of a forest do not all prefer the same one of several equivalent columns.
    if (split.proxy_gain > best_.split.proxy_gain) {
      best_ = {split, feature, has_missing, shift};
      has_improved = true;
    }
    return true;
  };
  // Missing values go left. A random split tries only one side for them, chosen by `seed`.
  if (has_missing && seed % 2 == 0) {
    const uint8_t shift = 256 - missing_bin;
    shift_bins(bins, statistics.item_count(), shift);
    const BinInterval shifted_interval =
        kernels_.compute_bin_interval(bins, statistics.item_count());
    const bool was_evaluated = evaluate_thresholds(
        shifted_interval, {bin_interval.low + shift, shifted_interval.high - 1}, shift);
    shift_bins(bins, statistics.item_count(), -shift);
    if (was_evaluated && config_.uses_random_splits) return has_improved;
  }
  evaluate_thresholds(bin_interval, {bin_interval.low, bin_interval.high - 1}, 0);
  return has_improved;
}

void CartBackend::save_best_bins(IndexRange node, FeatureIndex feature, const BinIndex* bins) {
  if (!sample_.prefers_sparse_read(node, feature)) {
    std::copy_n(bins, node.size(), best_bins_.data());
    return;
  }
  std::fill_n(best_bins_.data(), node.size(),
              dataset_.binned_matrix().get_bin_column(feature).default_bin);
  for (const auto& [offset, bin] : sparse_bins_) best_bins_[offset] = bin;
}

// Partitions the rows of `node` by `best_`, and fills in `split`. A random threshold is not moved
// to the middle of the equivalent thresholds.
void CartBackend::apply_best_split(IndexRange node, SplitInfo& split) {
  const auto [cart_split, feature_index, has_missing, bin_shift] = best_;
  const Feature& feature = dataset_.binned_matrix().features()[feature_index];
  if (bin_shift != 0) shift_bins(best_bins_.data(), node.size(), bin_shift);
  const auto [left_count, first_shifted_right_bin] =
      sample_.partition_rows(node, best_bins_.data(), cart_split.last_left_bin);
  GBDT_ASSERT(left_count > 0 && left_count < node.size());
  GBDT_ASSERT(cart_split.last_left_bin >= bin_shift);
  split.feature = feature_index;
  split.child_row_counts = {static_cast<int64_t>(left_count),
                            static_cast<int64_t>(node.size() - left_count)};
  split.last_left_bin = cart_split.last_left_bin - bin_shift;
  const size_t first_right_bin = first_shifted_right_bin - bin_shift;
  if (feature.is_categorical) {
    if (!config_.uses_random_splits)
      split.last_left_bin = get_middle_threshold_bin(split.last_left_bin, first_right_bin);
    sample_.set_split_categories(feature_index, split.last_left_bin, split);
    return;
  }
  if (!config_.uses_random_splits || first_right_bin == feature.missing_bin())
    split.last_left_bin =
        choose_threshold_bin(split.last_left_bin, first_right_bin, feature.missing_bin());
  if (!has_missing) return;
  split.observed_bins.insert(feature.missing_bin());
  split.missing_left = bin_shift != 0;
}

}  // namespace gbdt
