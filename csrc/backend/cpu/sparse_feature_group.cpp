#include <algorithm>
#include <numeric>

#include "backend/cpu/feature_group.hpp"

namespace gbdt {
namespace {

// A group's packed bins should fit the L2 cache, but each additional group visits every row again.
constexpr size_t kL2CacheBins = size_t{1} << 16;
constexpr size_t kMinEntriesPerRow = 6;
constexpr size_t kRowOverhead = 8;  // in bin updates

// Calls visit(row, group_bin) for each bin that differs from its feature's default bin.
template <class Visitor>
void for_each_entry(const BinnedMatrix& matrix, const FeatureGroup& group, ThreadPool& pool,
                    const Visitor& visit) {
  for (const FeatureLayout& feature : group.features) {
    pool.throw_if_cancelled();
    const BinColumn& column = matrix.get_bin_column(feature.feature_index);
    for (size_t i = 0; i < column.row_indices.size(); ++i) {
      if (column.bins[i] != column.default_bin) {
        visit(column.row_indices[i], feature.first_bin + column.bins[i]);
      }
    }
  }
}

FeatureGroup make_sparse_group(const BinnedMatrix& matrix, std::span<const FeatureIndex> features,
                               ThreadPool& pool) {
  FeatureGroup group;
  group.is_sparse = true;
  group.bin_count = 1;
  for (const FeatureIndex feature : features) {
    const auto bin_count = static_cast<uint32_t>(matrix.features()[feature].bin_count());
    const auto first_bin = static_cast<uint32_t>(group.bin_count);
    group.features.push_back({.feature_index = feature,
                              .first_bin = first_bin,
                              .bin_count = bin_count,
                              .is_categorical = false});
    group.sparse_extents.push_back(
        {first_bin, first_bin + matrix.get_bin_column(feature).default_bin});
    group.bin_count += bin_count;
  }
  group.sparse_extents.push_back({static_cast<uint32_t>(group.bin_count), 0});
  group.bin_runs = {
      {.first_packed_bin = 0, .first_bin = 0, .bin_count = static_cast<uint32_t>(group.bin_count)}};
  group.packed_bin_count = group.bin_count + kVectorBins;

  // Counting sort. Each row is counted at offsets[row + 2]. After the prefix sum, offsets[row + 1]
  // is the row's write cursor, and filling advances it to the start of the next row.
  group.row_offsets = AlignedBuffer<uint64_t>(matrix.row_count() + 2, 0);
  uint64_t* offsets = group.row_offsets.data();
  std::vector<uint32_t> bin_row_counts(group.bin_count);
  bin_row_counts[0] = matrix.row_count();
  for_each_entry(matrix, group, pool, [&](size_t row, uint32_t bin) {
    ++offsets[row + 2];
    ++bin_row_counts[bin];
  });
  std::partial_sum(offsets, offsets + matrix.row_count() + 2, offsets);
  group.entries = AlignedBuffer<uint32_t>(offsets[matrix.row_count() + 1]);
  for_each_entry(matrix, group, pool,
                 [&](size_t row, uint32_t bin) { group.entries[offsets[row + 1]++] = bin; });
  for (uint32_t bin = 0; bin < group.bin_count; ++bin) {
    if (bin_row_counts[bin] > kMaxPackedBinRows) group.overflow_bins.push_back(bin);
  }
  for (uint32_t i = 0; i < group.features.size(); ++i) {
    const uint32_t missing_bin = group.sparse_extents[i + 1].first_bin - 1;
    if (bin_row_counts[missing_bin] > 0 || group.sparse_extents[i].default_bin == missing_bin)
      group.features_with_missing.push_back(i);
  }
  group.width = kRowOverhead + 2 * group.entries.size() / matrix.row_count();
  return group;
}

}  // namespace

std::vector<FeatureGroup> make_sparse_feature_groups(const BinnedMatrix& matrix, ThreadPool& pool) {
  std::vector<FeatureIndex> features;
  std::vector<size_t> cumulative_costs{0};  // the total cost before each of `features`
  size_t entry_count = 0;
  size_t bin_count = 0;
  for (FeatureIndex feature = 0; feature < matrix.features().size(); ++feature) {
    if (!matrix.get_bin_column(feature).is_sparse) continue;
    features.push_back(feature);
    entry_count += matrix.get_bin_column(feature).row_indices.size();
    bin_count += matrix.features()[feature].bin_count();
    // A bin is visited at every node, and an entry at only a few.
    cumulative_costs.push_back(entry_count + 16 * bin_count);
  }
  if (features.empty()) return {};
  const size_t max_group_count =
      std::max<size_t>(entry_count / (kMinEntriesPerRow * matrix.row_count()), 1);
  const size_t group_count = round_up(std::min(ceil_div(bin_count, kL2CacheBins), max_group_count),
                                      std::min<size_t>(pool.size(), 8));
  std::vector<FeatureGroup> groups(group_count);
  pool.parallel_for(group_count, [&](size_t index, size_t) {
    const auto find_group_begin = [&](size_t group_index) {
      return std::ranges::lower_bound(cumulative_costs,
                                      cumulative_costs.back() * group_index / group_count) -
             cumulative_costs.begin();
    };
    const std::span group_features(features.begin() + find_group_begin(index),
                                   features.begin() + find_group_begin(index + 1));
    if (!group_features.empty()) groups[index] = make_sparse_group(matrix, group_features, pool);
  });
  std::erase_if(groups, [](const FeatureGroup& group) { return group.features.empty(); });
  return groups;
}

}  // namespace gbdt
