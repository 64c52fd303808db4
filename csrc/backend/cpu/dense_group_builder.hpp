// Builds the dense feature groups, and rebuilds them for each grid of the coarse split search and
// for each tree's sample of the columns.
#pragma once

#include <vector>

#include "backend/cpu/feature_bundle.hpp"
#include "backend/cpu/feature_group.hpp"
#include "tree/coarse_grid.hpp"

namespace gbdt {

class DenseGroupBuilder {
 public:
  // If there are enough bundles, there are at least `min_group_count` groups, so that threads can
  // process a small node in parallel.
  static DenseGroupBuilder make_local(const BinnedMatrix& matrix, size_t typical_row_count,
                                      size_t min_group_count, ThreadPool& pool);
  // The groups have the same histogram layout on every worker, whatever its rows and its CPU.
  static DenseGroupBuilder make_distributed(const BinnedMatrix& matrix, size_t typical_row_count,
                                            ThreadPool& pool);

  // Call it only if one tree at a time reads the groups, and has one output.
  void allow_inline_gradients() { allows_inline_gradients_ = true; }

  // Replaces the dense groups, which are last in `groups`, and reuses their memory. No grid has
  // more groups or more bins than the exact search. The groups omit the features that a non-empty
  // `feature_mask` excludes.
  void build_groups(const BinnedMatrix& matrix, const CoarseGrid& grid,
                    std::span<const uint8_t> feature_mask, std::vector<FeatureGroup>& groups,
                    ThreadPool& pool);

 private:
  // A group contains bundles of only one section.
  std::vector<std::vector<FeatureBundle>> sections_;
  size_t min_group_count_ = 1;  // of each section
  bool allows_inline_gradients_ = false;
  std::vector<AlignedBuffer<BinIndex>> free_list_;  // row data; the first group takes the last
};

}  // namespace gbdt
