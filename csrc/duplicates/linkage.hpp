// Applies a match rule to all the rows, in O(n log n) time.
#pragma once

#include <numeric>

#include "duplicates/match_rules.hpp"

namespace gbdt {

// Union-find, in which the root of a set is its first row.
class DisjointSets {
 public:
  explicit DisjointSets(size_t row_count) : parents_(row_count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  RowIndex find_root(RowIndex row) {
    while (parents_[row] != row) {
      parents_[row] = parents_[parents_[row]];  // path halving
      row = parents_[row];
    }
    return row;
  }

  void merge(RowIndex row, RowIndex other_row) {
    const RowIndex root = find_root(row);
    const RowIndex other_root = find_root(other_row);
    parents_[std::max(root, other_root)] = std::min(root, other_root);
  }

  std::vector<RowIndex> get_roots() && {
    for (RowIndex& parent : parents_) parent = parents_[parent];
    return std::move(parents_);
  }

 private:
  std::vector<RowIndex> parents_;
};

// Returns, for each row, the first row of its connected component under `rule`. Components that
// contain a large fraction of the table are split into single rows. So are those that the bin
// frequencies explain, unless `rule.requires_equal_labels`, for which the proposal has tested that.
std::vector<RowIndex> link_rows(const Sketch& sketch, const MatchRule& rule, ThreadPool& pool);

}  // namespace gbdt
