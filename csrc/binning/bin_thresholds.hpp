// Chooses the bin thresholds of each numeric column.
#pragma once

#include <span>
#include <vector>

#include "binning/csc_matrix.hpp"
#include "binning/value_counts.hpp"
#include "distributed/row_distribution.hpp"
#include "runtime/thread_pool.hpp"

namespace gbdt {

struct BinThresholds {
  std::vector<double> thresholds;  // ascending; each is the inclusive upper bound of a bin
  bool is_constant = false;        // every row has the same value, so the column cannot be split
};

// Returns the thresholds of at most `max_bins` bins with about equal row counts. A value that is
// frequent enough to fill a bin gets a dedicated bin.
std::vector<double> choose_thresholds(std::span<const ValueCount> value_counts, size_t max_bins);

// A column with few distinct values is counted over all rows, so that a rare value keeps its bin.
// Other columns use the quantiles of a row sample that depends only on the row count.
std::vector<BinThresholds> find_bin_thresholds(const TableView& table,
                                               const RowDistribution& row_distribution,
                                               size_t max_bins, ThreadPool& pool);

// Returns the same thresholds from one pass over the batches of a table.
std::vector<BinThresholds> find_bin_thresholds(const TableBatchSource& batches, size_t column_count,
                                               const RowDistribution& row_distribution,
                                               size_t max_bins, ThreadPool& pool);

// Copies `rows` of the columns in `column_range`, column-major, to `out`.
using ColumnReader =
    std::function<void(IndexRange column_range, const RowSubset& rows, double* out)>;

// Returns the same thresholds for a table that is not in host memory. Reads a row sample, and all
// rows only of the columns that have few distinct values in that sample.
std::vector<BinThresholds> find_bin_thresholds(const ColumnReader& read_columns, size_t row_count,
                                               size_t column_count, size_t max_bins,
                                               ThreadPool& pool);

// Returns the same thresholds as for the equivalent dense table.
std::vector<BinThresholds> find_bin_thresholds(const CscMatrix& matrix, size_t max_bins,
                                               ThreadPool& pool);

}  // namespace gbdt
