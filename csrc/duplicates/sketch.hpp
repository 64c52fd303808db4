// A fixed-size summary of each binned row and its labels, on which rows are compared.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

#include "binning/binned_dataset.hpp"
#include "data/label_info.hpp"
#include "runtime/types.hpp"

namespace gbdt {

// Bit c is set if sketch column c is included.
using ColumnMask = uint64_t;
inline constexpr size_t kMaxSketchColumnCount = 64;

// Caps each column's term of a distance, so that an id or one changed value cannot dominate it.
inline constexpr uint8_t kMaxColumnDistance = 32;

struct SketchColumn {
  const uint8_t* bins = nullptr;  // one for each local row
  bool is_categorical = false;
  bool is_continuous = false;      // numeric, with many values that are not evenly spaced
  bool has_merged_values = false;  // it has about `max_bins` bins, so a bin may have several values
  size_t category_count = 0;  // of a high-cardinality column, whose ids are hashed; otherwise 0
  // Each bin's value on a linear scale from the 1st to the 99th percentile.
  std::array<uint8_t, 256> positions{};
  // The fraction of all workers' rows below each bin.
  std::array<double, 257> cumulative_frequencies{};

  double get_frequency(size_t first_bin, size_t last_bin) const {
    return cumulative_frequencies[last_bin + 1] - cumulative_frequencies[first_bin];
  }

  uint8_t compute_distance(size_t bin, size_t other_bin) const {
    if (is_categorical) return bin == other_bin ? 0 : kMaxColumnDistance;
    return std::min<int>(std::abs(positions[bin] - positions[other_bin]), kMaxColumnDistance);
  }
};

struct Sketch {
  RowDistribution row_distribution;
  std::vector<SketchColumn> columns;
  // For each of the first label columns, each local row's class modulo 256, or its quantile rank.
  std::vector<const uint8_t*> labels;
  bool has_classes = false;
  SharedOwners owners;

  Sketch() = default;
  // Collective. Refers to the dense bins of `dataset`, which must outlive it.
  Sketch(const BinnedDataset& dataset, const LabelInfo& label_info, ThreadPool& pool);

  size_t row_count() const { return row_distribution.local_row_count(); }
  ColumnMask get_all_columns() const { return ~ColumnMask{0} >> (64 - columns.size()); }

  // Returns all workers' `rows` in global order, with this sketch's bin frequencies. Collective.
  Sketch gather_rows(const RowSubset& rows) const;

  // Returns the L1 distance between positions over the columns of `mask`, capped in each column.
  uint32_t compute_distance(size_t row, size_t other_row, ColumnMask mask) const;
  ColumnMask find_equal_columns(size_t row, size_t other_row) const;
  // Returns the number of differing classes, or the sum of squared quantile rank differences.
  double compute_label_distance(size_t row, size_t other_row) const;
  bool has_equal_labels(size_t row, size_t other_row) const {
    return compute_label_distance(row, other_row) == 0;
  }
};

constexpr bool has_column(ColumnMask mask, size_t column) { return (mask >> column & 1) != 0; }

}  // namespace gbdt
