// Adds a tree's leaf values to raw scores.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backend/cpu/row_partitioner.hpp"
#include "backend/cpu/split_mask_kernels.hpp"
#include "data/score_matrix.hpp"
#include "predict/engines/mask_tree.hpp"
#include "predict/engines/split_sequence.hpp"

namespace gbdt {

// Updates the rows that `partitioner` has assigned to `leaves`, the nodes of the tree's leaves.
void add_tree_by_partition(const Tree& tree, std::span<const NodeId> leaves,
                           const RowPartitioner& partitioner, ScoreMatrix& scores,
                           ThreadPool& pool);

// Updates any binned rows, by evaluating the tree's splits on their bins. Each distinct condition
// becomes a bit mask of a block of rows, and the masks are combined into leaf numbers. That cost is
// linear in the leaf count, so the largest trees are traversed instead.
class TreeScorer {
 public:
  // `tree` must outlive this object.
  TreeScorer(const Tree& tree, std::span<const BinnedSplit> splits);

  void add_to_scores(const BinnedMatrix& matrix, ScoreMatrix& scores, ThreadPool& pool) const;

 private:
  void compile_masks();
  // In these two, `columns` has the bins of `features_` from rows.begin.
  void add_by_masks(std::span<const BinIndex* const> columns, IndexRange rows,
                    ScoreMatrix& scores) const;
  void add_by_traversal(std::span<const BinIndex*> columns, IndexRange rows,
                        ScoreMatrix& scores) const;

  const Tree& tree_;
  std::vector<FeatureIndex> features_;     // those that the tree uses, ascending
  std::vector<BinnedSplit> splits_;        // their features are indices into `features_`
  std::optional<SplitSequence> sequence_;  // if set, the remaining members are empty

  std::vector<ConditionRun> runs_;
  std::vector<BinIndex> max_left_bins_;
  uint32_t condition_count_ = 0;
  MaskTree mask_tree_;
};

}  // namespace gbdt
