#include "predict/engines/split_sequence.hpp"

#include "data/column.hpp"

namespace gbdt {

SplitSequence::SplitSequence(const Tree& tree, std::span<const BinnedSplit> splits,
                             bool has_row_major)
    : tree_(&tree) {
  const bool is_large = tree.leaf_count() > kMaxLeafCount;
  const std::vector<double> covers = is_large ? tree.compute_split_covers() : std::vector<double>();
  add_instructions(splits, covers);
  if (is_large) {
    blocked_tree_.emplace(tree, splits, covers, exits_, has_row_major);
  } else {
    leaf_values_ = LeafValueTable(tree, exits_);
  }
}

// A split becomes an instruction if enough rows reach it for that to be faster than traversal. If
// `covers` is empty, every split does.
void SplitSequence::add_instructions(std::span<const BinnedSplit> splits,
                                     std::span<const double> covers) {
  const auto speedup =
      static_cast<double>(get_kernels<SplitSequenceKernels>().rows_per_traversal_step);
  instructions_.reserve(std::min(splits.size(), kMaxLeafCount));
  exits_.reserve(instructions_.capacity() + 1);
  exits_.push_back(tree_->root());
  for (size_t leaf = 0; leaf < exits_.size() && exits_.size() < kMaxLeafCount;) {
    const ChildIndex node = exits_[leaf];
    if (is_leaf(node) || (!covers.empty() && covers[node] * speedup < covers[0])) {
      ++leaf;
      continue;
    }
    const auto& [feature, condition] = splits[node];
    if (condition.uses_bitset) bitsets_.push_back(condition.left_bins);
    const int32_t bitset_index =
        condition.uses_bitset ? static_cast<int32_t>(bitsets_.size()) - 1 : -1;
    instructions_.push_back({.feature = feature,
                             .bitset_index = bitset_index,
                             .shift = condition.shift,
                             .limit = condition.max_left_bin,
                             .leaf = static_cast<uint8_t>(leaf)});
    exits_[leaf] = tree_->splits[node].left;
    exits_.push_back(tree_->splits[node].right);
  }
}

void SplitSequence::find_leaves(BinnedBlock bins, size_t row_count, ChildIndex* leaves) const {
  Block<uint8_t> sequence_leaves;
  get_kernels<SplitSequenceKernels>().find_leaves(instructions_, bitsets_.data(), bins, row_count,
                                                  sequence_leaves.data());
  for (size_t i = 0; i < row_count; ++i) leaves[i] = exits_[sequence_leaves[i]];
  if (blocked_tree_) blocked_tree_->find_leaves(bins, row_count, leaves);
}

void SplitSequence::add_leaf_values(BinnedBlock bins, size_t row_count, double* scores,
                                    size_t stride) const {
  if (leaf_values_.empty()) {
    Block<ChildIndex> leaves;
    find_leaves(bins, row_count, leaves.data());
    tree_->add_leaf_values({leaves.data(), row_count}, scores, stride);
    return;
  }
  Block<uint8_t> sequence_leaves;
  get_kernels<SplitSequenceKernels>().find_leaves(instructions_, bitsets_.data(), bins, row_count,
                                                  sequence_leaves.data());
  leaf_values_.add_to_scores(sequence_leaves.data(), row_count, scores, stride);
}

}  // namespace gbdt
