// Evaluates each tree of a forest on its out-of-bag rows: those that it was not trained on.
#pragma once

#include <vector>

#include "cart/forest_dataset.hpp"
#include "predict/engines/split_sequence.hpp"

namespace gbdt {

struct TreeOutOfBagResult {
  std::vector<RowIndex> row_indices;
  std::vector<ChildIndex> leaves;  // one for each of `row_indices`
  // If requested, each column's permutation importance: the increase in the mean squared error (for
  // classes, the Brier score) when the column is shuffled among the out-of-bag rows.
  std::vector<double> importances;

  TreeOutOfBagResult() = default;
  // The out-of-bag rows are those whose entry in `bag_weights` is 0.
  TreeOutOfBagResult(const ForestDataset& dataset, const Tree& tree,
                     std::span<const BinnedSplit> splits, std::span<const float> bag_weights,
                     bool computes_importances, uint64_t seed, ThreadPool& pool);
};

// Sums the trees' results. They must be added in tree order.
struct OutOfBagAccumulator {
  std::vector<double> prediction_sums;  // row-major, one per output
  std::vector<uint32_t> tree_counts;    // one per row
  // After each tree: the misclassification rate, or the mean squared error.
  std::vector<double> error_history;
  // Three per column: the count, the sum and the sum of squares of the trees' importances.
  std::vector<double> importance_moments;

  void add_tree(const ForestDataset& dataset, const Tree& tree, const TreeOutOfBagResult& result);

 private:
  double compute_row_error(const ForestDataset& dataset, size_t row) const;

  std::vector<double> row_errors_;
};

}  // namespace gbdt
