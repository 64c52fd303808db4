// Seeded random values, and views of them as the core's input types.
#pragma once

#include <vector>

#include "data/label_info.hpp"
#include "runtime/random.hpp"

namespace gbdt::testing {

// Returns `count` values that are uniform in [low, high).
inline std::vector<double> sample_uniform_values(uint64_t seed, size_t count, double low = 0,
                                                 double high = 1) {
  std::vector<double> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = low + (high - low) * sample_uniform(seed, i);
  return values;
}

// Returns `count` integers that are uniform in [0, bound).
inline std::vector<double> sample_integer_values(uint64_t seed, size_t count, uint64_t bound) {
  std::vector<double> values(count);
  for (size_t i = 0; i < count; ++i)
    values[i] = static_cast<double>(sample_integer(seed, i, bound));
  return values;
}

// `columns` must outlive the result.
inline TableView view_as_table(const std::vector<std::vector<double>>& columns) {
  TableView table{columns[0].size(), {}};
  for (const std::vector<double>& values : columns)
    table.columns.push_back(Column::from_values(values.data()));
  return table;
}

// `labels` must outlive the result.
inline LabelInfo view_as_label_info(const std::vector<double>& labels, size_t class_count = 0) {
  LabelInfo label_info;
  label_info.row_count = labels.size();
  label_info.row_distribution = RowDistribution(labels.size());
  label_info.labels = {Column::from_values(labels.data())};
  label_info.class_count = class_count;
  return label_info;
}

// Groups each `group_size` consecutive rows.
inline RowGroups make_consecutive_groups(size_t row_count, size_t group_size) {
  std::vector<int32_t> group_ids(row_count);
  for (size_t row = 0; row < row_count; ++row)
    group_ids[row] = static_cast<int32_t>(row / group_size);
  return {Column::from_category_ids(group_ids.data()), row_count};
}

}  // namespace gbdt::testing
