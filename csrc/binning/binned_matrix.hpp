// A column-major matrix of bin indices, independent of labels. Copies share their bins, so each
// fold can append features to a cheap copy.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "binning/csc_matrix.hpp"
#include "distributed/row_distribution.hpp"
#include "runtime/types.hpp"

namespace gbdt {

// Describes one binned column. An input column with more than 255 bins becomes several features,
// each with a range of its thresholds, so a bin index always fits in a byte.
struct Feature {
  SlotIndex slot = 0;  // the model slot whose values are binned
  // The unit of column sampling and constraints: `slot`, or the column that it is a statistic of.
  ColumnIndex column = 0;
  std::vector<double> thresholds;
  bool is_categorical = false;  // the bins are unordered category ids

  // Non-missing values have the bins below this one.
  size_t missing_bin() const { return thresholds.size() + 1; }
  size_t bin_count() const { return missing_bin() + 1; }
};

// A view of the bins of one feature.
struct BinColumn {
  const BinIndex* bins = nullptr;  // one for each row or, if sparse, for each of `row_indices`
  bool is_sparse = false;
  BinIndex default_bin = 0;  // of the rows that are not in `row_indices`
  std::span<const RowIndex> row_indices{};
  const BinIndex* device_bins = nullptr;  // a copy of `bins`, if a TableBinner has one
};

// Transposes `columns` into `row_major`.
void interleave_columns(std::span<const BinIndex* const> columns, size_t row_count,
                        BinIndex* row_major);

class BinnedMatrix {
 public:
  // Dense bins are stored in memory-mapped files in `storage_directory`, unless it is empty.
  explicit BinnedMatrix(size_t row_count = 0, std::string storage_directory = "")
      : row_count_(row_count), storage_directory_(std::move(storage_directory)) {}

  // Bins and appends `new_features`. Column 0 of the table holds slot `first_slot`.
  void append_features(const TableBatchSource& batches, size_t first_slot,
                       std::span<const Feature> new_features, ThreadPool& pool);
  void append_features(const TableView& table, size_t first_slot,
                       std::span<const Feature> new_features, ThreadPool& pool) {
    append_features(make_single_batch_source(table), first_slot, new_features, pool);
  }
  void append_features(const CscMatrix& matrix, std::span<const Feature> new_features,
                       ThreadPool& pool);

  // Appends dense features, and returns the storage to which the caller must write their bins. The
  // device copy of feature i starts at device_bins.get() + i * device_stride.
  std::vector<BinIndex*> append_device_features(std::span<const Feature> new_features,
                                                const std::shared_ptr<const BinIndex>& device_bins,
                                                size_t device_stride);

  // Converts those of `features` that are sparse to dense storage.
  void densify_features(std::span<const FeatureIndex> features);

  // Copies the rows in `row_indices`, which may repeat and be in any order.
  BinnedMatrix select_rows(std::span<const RowIndex> row_indices, ThreadPool& pool) const;

  // Returns the rows of every worker. Collective.
  BinnedMatrix allgather(const RowDistribution& row_distribution) const;

  // Allocates the same kind of storage as the bins use: memory, or a memory-mapped file.
  AlignedBuffer<uint8_t> allocate_storage(size_t byte_count) const;
  const std::string& storage_directory() const { return storage_directory_; }

  size_t row_count() const { return row_count_; }
  size_t count_stored_bins() const;
  const std::vector<Feature>& features() const { return features_; }
  const BinColumn& get_bin_column(size_t feature) const { return bin_columns_[feature]; }
  const BinIndex* get_dense_bins(size_t feature) const { return bin_columns_[feature].bins; }

  // Returns a bin for each of `rows`, readable for one block past the end. A sparse feature is
  // expanded into `scratch`.
  const BinIndex* read_bins(size_t feature, IndexRange rows, BinIndex* scratch) const;

 private:
  std::vector<BinIndex*> allocate_dense_columns(size_t feature_count);

  size_t row_count_;
  std::string storage_directory_;
  std::vector<Feature> features_;
  std::vector<BinColumn> bin_columns_;
  SharedOwners owners_;
};

}  // namespace gbdt
