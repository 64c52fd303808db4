// A table that is binned once and reused by any number of fits. Copies share their storage.
#pragma once

#include <memory>
#include <vector>

#include "binning/bin_thresholds.hpp"
#include "binning/binned_matrix.hpp"
#include "binning/table_binner.hpp"
#include "binning/text_column.hpp"
#include "data/schema.hpp"

namespace gbdt {

// Trees split a categorical column with up to this many categories by category sets. With more, the
// best set mostly fits noise, so the column is high-cardinality and is target-encoded instead.
inline constexpr size_t kMaxSetSplitCategories = 32;

struct BinnedDataset {
  // Only the category ids are stored: the target encoding depends on labels, so each fit computes
  // it.
  struct HighCardinalityColumn {
    SlotIndex column;  // an input column, or the slot of a derived one
    size_t category_count;
    std::shared_ptr<const AlignedBuffer<int32_t>> category_ids;  // by row; -1 if missing
  };

  std::shared_ptr<const Schema> schema;
  size_t max_bins = 0;
  BinnedMatrix matrix;
  std::vector<HighCardinalityColumn> high_cardinality_columns{};
  std::vector<TextColumn> text_columns{};

  // Chooses the bin thresholds from `table`, which conforms to `schema`, and bins it. In
  // this and the functions below, `binner` bins a dense table unless it is null.
  static BinnedDataset build(std::shared_ptr<const Schema> schema, const TableView& table,
                             size_t max_bins, ThreadPool& pool,
                             const TableBinner* binner = nullptr);

  // Does the same in two passes over `batches`. For `storage_directory`, see BinnedMatrix.
  static BinnedDataset build(std::shared_ptr<const Schema> schema, const TableBatchSource& batches,
                             const RowDistribution& row_distribution, size_t max_bins,
                             const std::string& storage_directory, ThreadPool& pool);

  size_t row_count() const { return matrix.row_count(); }

  void add_high_cardinality_column(SlotIndex column, size_t category_count,
                                   const Column& category_ids);

  // Bins another table with the thresholds of this dataset.
  BinnedDataset apply_bins(const TableView& table, ThreadPool& pool,
                           const TableBinner* binner = nullptr) const;
  BinnedDataset apply_bins(const TableBatchSource& batches, size_t total_row_count,
                           ThreadPool& pool, const TableBinner* binner = nullptr) const;

  BinnedDataset select_rows(std::span<const RowIndex> row_indices, ThreadPool& pool) const;

  // Returns the rows of every worker. Collective.
  BinnedDataset allgather(const RowDistribution& row_distribution) const;
};

// `numeric_thresholds` has one element for each numeric column of `schema`.
std::vector<Feature> make_features(const Schema& schema,
                                   const std::vector<BinThresholds>& numeric_thresholds);

// Appends to `features` one feature for each kMaxThresholds of `thresholds`, and at least one.
void append_features(std::span<const double> thresholds, SlotIndex slot, ColumnIndex column,
                     std::vector<Feature>& features);

}  // namespace gbdt
