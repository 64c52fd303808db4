#include "cart/tree_sample.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/assert.hpp"
#include "runtime/buckets.hpp"
#include "runtime/random.hpp"

namespace gbdt {
namespace {

// The row-major bins of this many rows stay in L1 while each feature is read from them in turn.
constexpr size_t kRowMajorChunkSize = 128;
// One binary search in a sparse feature costs as much as scanning this many of its entries.
constexpr size_t kBinarySearchCost = 16;

}  // namespace

TreeSample::TreeSample(const ForestDataset& dataset)
    : dataset_(dataset),
      rows_(dataset.row_count()),
      partition_scratch_(dataset.row_count()),
      positions_(dataset.has_sparse_features() ? dataset.row_count() : 0) {
  const auto get_class = [&](size_t row) {
    return dataset.has_class_labels() ? dataset.get_class(row) : 0;
  };
  rows_by_class_ = BucketIndex(dataset.row_count(), dataset.output_count(), get_class).indices;
}

void TreeSample::reset(std::span<const float> weights, uint64_t seed) {
  GBDT_ASSERT(weights.size() == dataset_.row_count());
  size_t row_count = 0;
  double weight_sum = 0;
  for (const RowIndex row : rows_by_class_) {
    rows_[row_count] = {row, weights[row], *dataset_.get_row_labels(row)};
    row_count += weights[row] > 0 ? 1 : 0;
    weight_sum += weights[row];
  }
  size_ = row_count;
  total_weight_ = weight_sum;
  std::ranges::fill(positions_.span(), ~0U);
  update_positions({0, size_});
  const BinnedMatrix& matrix = dataset_.binned_matrix();
  for (size_t feature = 0; feature < matrix.features().size(); ++feature) {
    if (matrix.features()[feature].is_categorical)
      compute_category_ranks(feature, derive_seed(seed, feature));
  }
}

void TreeSample::update_positions(IndexRange node) {
  if (positions_.empty()) return;
  for (size_t position = node.begin; position < node.end; ++position)
    positions_[rows_[position].row_index] = position;
}

// Runs once per tree, because an order computed in each small node would fit any labels perfectly.
// A random projection reduces several classes or targets to one number.
void TreeSample::compute_category_ranks(size_t feature, uint64_t seed) {
  struct CategorySums {
    double weighted_label = 0;
    double weight = 0;
  };
  std::vector<double> projection(dataset_.output_count());
  for (size_t k = 0; k < projection.size(); ++k) projection[k] = sample_uniform(seed, k) - 0.5;
  std::array<CategorySums, kMaxSetSplitCategories + 2> sums{};
  const BinIndex* bins = dataset_.binned_matrix().get_dense_bins(feature);
  for (const SampledRow& row : get_node_rows({0, size_})) {
    const double* labels = dataset_.get_row_labels(row.row_index);
    const double label =
        dataset_.has_class_labels()
            ? projection[static_cast<size_t>(row.label)]
            : std::inner_product(projection.begin(), projection.end(), labels, 0.0);
    sums[bins[row.row_index]].weighted_label += row.weight * label;
    sums[bins[row.row_index]].weight += row.weight;
  }
  std::vector<std::pair<double, size_t>> means_and_bins;
  for (size_t bin = 0; bin < sums.size(); ++bin) {
    if (sums[bin].weight > 0)
      means_and_bins.emplace_back(sums[bin].weighted_label / sums[bin].weight, bin);
  }
  std::ranges::sort(means_and_bins);
  category_ranks_.resize(std::max(category_ranks_.size(), feature + 1));
  CategoryRanks& categories = category_ranks_[feature];
  categories = {};
  for (size_t rank = 0; rank < means_and_bins.size(); ++rank) {
    const size_t bin = means_and_bins[rank].second;
    categories.ranks[bin] = rank;
    categories.observed_bins.insert(bin);
  }
}

void TreeSample::set_split_categories(size_t feature, size_t last_left_rank,
                                      SplitInfo& split) const {
  const CategoryRanks& categories = category_ranks_[feature];
  split.observed_bins = categories.observed_bins;
  for (size_t bin = 0; bin < categories.ranks.size(); ++bin) {
    if (categories.ranks[bin] <= last_left_rank) split.condition.left_bins.insert(bin);
  }
}

void TreeSample::read_bins(IndexRange node, std::span<const FeatureIndex> features,
                           BinIndex* output, size_t stride) const {
  const BinnedMatrix& matrix = dataset_.binned_matrix();
  const bool is_large_node = prefers_column_major(node);
  const size_t chunk_size = is_large_node ? node.size() : kRowMajorChunkSize;
  for (size_t offset = 0; offset < node.size(); offset += chunk_size) {
    const std::span<const SampledRow> chunk =
        get_node_rows({node.begin + offset, std::min(node.begin + offset + chunk_size, node.end)});
    for (size_t j = 0; j < features.size(); ++j) {
      const size_t feature = features[j];
      if (prefers_sparse_read(node, feature)) continue;
      const bool is_column_major = is_large_node && !matrix.get_bin_column(feature).is_sparse;
      const BinIndex* source =
          is_column_major ? matrix.get_dense_bins(feature) : dataset_.get_row_major_bins(feature);
      const size_t source_stride = is_column_major ? 1 : dataset_.row_stride();
      BinIndex* bins = output + j * stride + offset;
#pragma GCC unroll 4
      for (size_t i = 0; i < chunk.size(); ++i)
        bins[i] = source[chunk[i].row_index * source_stride];
      if (feature >= category_ranks_.size() || !matrix.features()[feature].is_categorical) continue;
      const uint8_t* ranks = category_ranks_[feature].ranks.data();
      for (size_t i = 0; i < chunk.size(); ++i) bins[i] = ranks[bins[i]];
    }
  }
}

void TreeSample::read_sparse_bins(IndexRange node, size_t feature, SparseBins& output) const {
  const BinColumn& column = dataset_.binned_matrix().get_bin_column(feature);
  output.clear();
  if (node.size() * kBinarySearchCost < column.row_indices.size()) {
    for (uint32_t offset = 0; offset < node.size(); ++offset) {
      const BinIndex bin = dataset_.get_bin(rows_[node.begin + offset].row_index, feature);
      if (bin != column.default_bin) output.emplace_back(offset, bin);
    }
    return;
  }
  for (size_t i = 0; i < column.row_indices.size(); ++i) {
    const uint32_t offset = positions_[column.row_indices[i]] - node.begin;
    if (offset < node.size()) output.emplace_back(offset, column.bins[i]);
  }
  if (dataset_.has_class_labels()) std::ranges::sort(output);
}

std::pair<size_t, BinIndex> TreeSample::partition_rows(IndexRange node, const BinIndex* bins,
                                                       BinIndex last_left_bin) {
  GBDT_ASSERT(node.end <= size_);
  const size_t row_count = node.size();
  uint32_t left_count = 0;
  uint8_t min_distance = 255;  // a left bin's distance wraps around, past that of any right bin
  for (size_t i = 0; i < row_count; ++i) {
    left_count += bins[i] <= last_left_bin ? 1 : 0;
    min_distance = std::min(min_distance, static_cast<uint8_t>(bins[i] - last_left_bin - 1));
  }
  SampledRow* node_rows = &rows_[node.begin];
  SampledRow* partitioned = partition_scratch_.data();
  for (size_t i = 0, left_index = 0; i < row_count; ++i) {
    const size_t goes_left = bins[i] <= last_left_bin ? 1 : 0;
    const size_t right_index = left_count + i - left_index;
    // Selects left_index or right_index by a mask, since a branch would be unpredictable.
    partitioned[right_index ^ ((right_index ^ left_index) & -goes_left)] = node_rows[i];
    left_index += goes_left;
  }
  std::copy_n(partitioned, row_count, node_rows);
  update_positions(node);
  return {left_count, last_left_bin + 1 + min_distance};
}

}  // namespace gbdt
