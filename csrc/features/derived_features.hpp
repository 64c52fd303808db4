// Derived features: features computed from the input columns without labels, so that all folds can
// share them.
//
// A cross is the sum, difference, product or ratio of two numeric columns. A category pair is the
// combination of two categorical columns, treated as one categorical column. A rotation is a sum of
// two numeric columns with random weights. Each fold has different rotations, which decorrelates
// the folds' errors.
#pragma once

#include <vector>

#include "training_data/binned_subset.hpp"

namespace gbdt {

// A cross only supplements its input columns, so it needs fewer bins than they do.
inline constexpr size_t kMaxCrossBinCount = 127;
inline constexpr size_t kMaxRotationBinCount = 63;
inline constexpr size_t kRotationsPerFold = 16;

// The slots of these features follow the input columns, in the order of the fields.
struct DerivedFeatures {
  std::vector<DatePartNode> date_parts{};
  // Each maps the categories of a column of digit strings to their numeric values.
  std::vector<CategoryLookupNode> numeric_string_lookups{};
  std::vector<ArithmeticNode> crosses{};
  // Pairs of categorical columns whose combinations are target-encoded.
  std::vector<std::vector<ColumnIndex>> category_pairs{};
  // Consecutive groups of kRotationsPerFold, which only add_rotations() appends.
  std::vector<ArithmeticNode> rotations{};
  // The inputs of the linear term. Categorical inputs are target-encoded.
  std::vector<ColumnIndex> linear_columns{};

  size_t count_nodes_before_crosses() const {
    return date_parts.size() + numeric_string_lookups.size();
  }

  // Returns one flag per input column, which is 1 if any derived feature reads that column.
  std::vector<uint8_t> get_input_mask(size_t column_count) const;
};

// Returns the outputs of `nodes`, which may read only the slots that are columns of `table`.
TableView evaluate_nodes(std::span<const Node> nodes, const TableView& table, ThreadPool& pool);

// Computes the binned features of `values`, whose column c is slot `first_slot` + c. Constant
// columns are skipped.
std::vector<Feature> make_numeric_features(const TableView& values,
                                           const RowDistribution& row_distribution,
                                           size_t first_slot, size_t max_bins, ThreadPool& pool);

// Appends `derived` to `training` and, with the same bin thresholds, to each of `eval_subsets`.
// All must have their `raw_table` loaded.
void add_derived_features(const DerivedFeatures& derived, BinnedSubset& training,
                          std::span<BinnedSubset* const> eval_subsets, ThreadPool& pool);

// Appends the slots of all `rotations` to `training`, but only the binned features of fold
// `fold_index`. The groups repeat if there are more folds than groups.
void add_rotations(std::span<const ArithmeticNode> rotations, size_t fold_index,
                   BinnedSubset& training, ThreadPool& pool);

// Appends the features that add_rotations() gave `training` to `matrix`, which has all its other
// features for the rows of `raw_table`. Folds can therefore share an evaluation set.
void append_rotation_features(const BinnedSubset& training, const TableView& raw_table,
                              BinnedMatrix& matrix, ThreadPool& pool);

}  // namespace gbdt
