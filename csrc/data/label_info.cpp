#include "data/label_info.hpp"

#include <algorithm>
#include <numeric>

namespace gbdt {
namespace {

constexpr size_t kWeightSampleSize = 1024;

// Returns the group index of each local row.
std::vector<uint32_t> compute_local_ids(const RowGroups& groups) {
  std::vector<uint32_t> ids(groups.row_indices.size());
  for (size_t group = 0; group < groups.size(); ++group) {
    for (const RowIndex row : groups[group]) ids[row] = group;
  }
  return ids;
}

}  // namespace

// A counting sort of the rows by group index.
RowGroups::RowGroups(const Column& group_ids, size_t row_count) : row_indices(row_count) {
  std::vector<uint32_t> ordinal_by_id;  // the group index plus 1, or 0 for an id not yet seen
  std::vector<uint32_t> group_by_row(row_count);
  for_each_value<int64_t>(group_ids, row_count, [&](size_t row, size_t id) {
    if (id >= ordinal_by_id.size()) ordinal_by_id.resize(id + 1);
    if (ordinal_by_id[id] == 0) {
      ordinal_by_id[id] = group_offsets.size();
      group_offsets.push_back(0);
    }
    group_by_row[row] = ordinal_by_id[id] - 1;
    ++group_offsets[ordinal_by_id[id]];
  });
  std::partial_sum(group_offsets.begin(), group_offsets.end(), group_offsets.begin());
  std::vector<size_t> write_offsets = group_offsets;
  for (RowIndex row = 0; row < row_count; ++row)
    row_indices[write_offsets[group_by_row[row]]++] = row;
}

RowGroups RowGroups::make_inferred(std::span<const uint32_t> global_ids,
                                   const RowDistribution& distribution) {
  RowGroups groups({global_ids.data(), sizeof(uint32_t), NumberType::u32}, global_ids.size());
  groups.is_inferred = true;
  if (!distribution.is_distributed()) return groups;
  const RowGroups global_groups = groups;
  groups.row_indices.clear();
  groups.group_offsets = {0};
  for (size_t group = 0; group < global_groups.size(); ++group) {
    for (const size_t global_row : global_groups[group]) {
      const IndexRange local_rows = distribution.to_local_range({global_row, global_row + 1});
      if (local_rows.size() > 0) groups.row_indices.push_back(local_rows.begin);
    }
    groups.group_offsets.push_back(groups.row_indices.size());
  }
  return groups;
}

std::vector<uint32_t> RowGroups::gather_ids(const RowDistribution& distribution) const {
  return distribution.allgather_values(compute_local_ids(*this));
}

RowGroups RowGroups::select_rows(std::span<const RowIndex> selected_rows,
                                 const RowDistribution& selected_distribution) const {
  const std::vector<uint32_t> ids = compute_local_ids(*this);
  std::vector<uint32_t> selected_ids(selected_rows.size());
  std::ranges::transform(selected_rows, selected_ids.begin(),
                         [&](RowIndex row) { return ids[row]; });
  return make_inferred(selected_distribution.allgather_values(std::move(selected_ids)),
                       selected_distribution);
}

// Sums in fixed point, so that the result is independent of the row order.
std::vector<double> LabelInfo::compute_class_fractions(size_t fraction_count) const {
  constexpr double kFixedPointOne = 0x1p62;
  const double scale = kFixedPointOne / total_row_count();
  std::vector<int64_t> weight_sums(fraction_count);
  for_each_value<double>(labels[0], row_count, [&](size_t row, double label) {
    weight_sums[static_cast<size_t>(label)] += static_cast<int64_t>(get_weight(row) * scale);
  });
  row_distribution.allreduce_sum(std::span(weight_sums));
  std::vector<double> fractions(fraction_count);
  for (size_t class_index = 0; class_index < fraction_count; ++class_index)
    fractions[class_index] = static_cast<double>(weight_sums[class_index]) / kFixedPointOne;
  return fractions;
}

double LabelInfo::estimate_median_weight() const {
  if (!is_weighted) return 1;
  const TableView sample = allgather_row_sample({row_count, {Column::from_values(weights.data())}},
                                                row_distribution, kWeightSampleSize);
  std::vector<double> sorted_weights(sample.row_count);
  sample.columns[0].read({0, sample.row_count}, sorted_weights.data());
  std::ranges::sort(sorted_weights);
  return sorted_weights[(sorted_weights.size() - 1) / 2];
}

}  // namespace gbdt
