#include "autotune/cost_model.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "features/encoding_targets.hpp"

namespace gbdt {

TrainingCostModel::TrainingCostModel(const BinnedSubset& subset, size_t output_count)
    : schema_(subset.dataset.schema),
      output_count_(static_cast<double>(output_count)),
      encoded_column_count_(static_cast<double>(subset.dataset.high_cardinality_columns.size() +
                                                subset.dataset.text_columns.size())) {
  const RowDistribution& row_distribution = subset.label_info.row_distribution;
  const IndexRange sample_range{0, std::min(row_distribution.global_row_count(), kBlockRows)};
  const IndexRange local_range = row_distribution.to_local_range(sample_range);
  BinnedMatrix gathered_matrix;
  if (row_distribution.is_distributed()) {
    std::vector<RowIndex> row_indices(local_range.size());
    std::iota(row_indices.begin(), row_indices.end(), 0);
    ThreadPool pool(1);
    gathered_matrix = subset.dataset.matrix.select_rows(row_indices, pool)
                          .allgather(row_distribution.select_rows(row_indices));
  }
  const BinnedMatrix& matrix =
      row_distribution.is_distributed() ? gathered_matrix : subset.dataset.matrix;
  for (size_t f = 0; f < matrix.features().size(); ++f) {
    // A feature with most rows in one bin is cheap, whether it is stored dense or sparse.
    Block<BinIndex> scratch;
    std::array<int, 256> bin_row_counts{};
    for (const BinIndex bin :
         std::span(matrix.read_bins(f, sample_range, scratch.data()), sample_range.size()))
      ++bin_row_counts[bin];
    const double non_mode_fraction =
        1 - std::ranges::max(bin_row_counts) / static_cast<double>(sample_range.size());
    const size_t bin_count = matrix.features()[f].bin_count();
    bytes_per_row_ +=
        std::min(static_cast<double>(std::bit_width(bin_count - 2)) / 8, 4 * non_mode_fraction);
    bin_count_ += static_cast<double>(bin_count);
  }
}

double TrainingCostModel::estimate_round_cost(const BoostingParameters& parameters,
                                              const DerivedFeatures& derived,
                                              size_t row_count) const {
  const auto is_low_cardinality = [&](ColumnIndex column) {
    return schema_->is_categorical(column) &&
           schema_->columns[column].categories.size() <= kMaxSetSplitCategories;
  };
  const size_t added_encoded_column_count =
      derived.category_pairs.size() +
      std::ranges::count_if(derived.linear_columns, is_low_cardinality);
  const double encoded_feature_count =
      (encoded_column_count_ + static_cast<double>(added_encoded_column_count)) *
      static_cast<double>(get_encoding_width(static_cast<size_t>(output_count_)) + 1);
  const auto derived_feature_count =
      static_cast<double>(derived.count_nodes_before_crosses() + derived.crosses.size());
  const double rotation_count = derived.rotations.empty() ? 0 : kRotationsPerFold;
  const double bytes_per_row =
      bytes_per_row_ + encoded_feature_count + derived_feature_count + rotation_count;
  const double bin_count = bin_count_ + 180 * encoded_feature_count +
                           kMaxCrossBinCount * derived_feature_count +
                           kMaxRotationBinCount * rotation_count;
  const auto leaf_count =
      static_cast<size_t>(std::min<int64_t>(parameters.get_max_leaf_nodes(), 1 + row_count / 4));
  const double depth = std::bit_width(leaf_count);
  const double cost_per_row = 6 + parameters.subsample.value_or(1) *
                                      (0.3 * bytes_per_row * (1 + 0.35 * depth) + 0.6 * depth);
  const double cost_per_leaf =
      1500 + bin_count * (0.25 + 0.5 * parameters.max_features.value_or(1));
  const double tree_cost = static_cast<double>(row_count) * cost_per_row +
                           static_cast<double>(leaf_count) * cost_per_leaf;
  if (!parameters.sketch_size) return output_count_ * tree_cost;
  // Each class still needs its probabilities, its leaf sums and its score update.
  return static_cast<double>(*parameters.sketch_size) * tree_cost +
         1.5 * output_count_ * static_cast<double>(row_count);
}

}  // namespace gbdt
