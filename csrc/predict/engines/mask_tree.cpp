#include "predict/engines/mask_tree.hpp"

namespace gbdt {

// Both passes follow tree.splits, which lists parents before their children. The arrays have an
// element for each node, at the index ChildIndex, so that no branch distinguishes a leaf.
MaskTree::MaskTree(const Tree& tree, std::span<const MaskCondition> conditions)
    : instructions(tree.splits.size()), leaves(tree.leaf_count()) {
  const auto split_count = static_cast<ChildIndex>(tree.splits.size());
  std::vector<uint16_t> leaf_count_storage(2 * tree.leaf_count(), 1);
  std::vector<uint16_t> first_leaf_storage(2 * tree.leaf_count(), 0);
  uint16_t* leaf_counts = &leaf_count_storage[tree.leaf_count()];
  uint16_t* first_leaves = &first_leaf_storage[tree.leaf_count()];
  for (ChildIndex node = split_count; node-- > 0;)
    leaf_counts[node] = leaf_counts[tree.splits[node].left] + leaf_counts[tree.splits[node].right];
  for (ChildIndex node = 0; node < split_count; ++node) {
    const Tree::Split& split = tree.splits[node];
    const uint16_t begin = first_leaves[node];
    const uint16_t middle = begin + leaf_counts[split.left];
    first_leaves[split.left] = begin;
    first_leaves[split.right] = middle;
    instructions[node] = {
        .condition = conditions[node],
        .begin = static_cast<uint16_t>(RowMask::kWordCount * begin),
        .middle = static_cast<uint16_t>(RowMask::kWordCount * middle),
        .end = static_cast<uint16_t>(RowMask::kWordCount * (begin + leaf_counts[node]))};
  }
  for (size_t leaf = 0; leaf < tree.leaf_count(); ++leaf)
    leaves[first_leaves[encode_leaf(leaf)]] = encode_leaf(leaf);
  leaf_values = LeafValueTable(tree, leaves);
}

void MaskTree::decode_leaves(const LeafNumberBytes& leaf_numbers, size_t row_count,
                             ChildIndex* out) const {
  const auto& [low_bytes, high_bytes] = leaf_numbers;
  const size_t high_weight = leaves.size() > 256 ? 256 : 0;
  for (size_t i = 0; i < row_count; ++i)
    out[i] = leaves[low_bytes[i] + high_weight * high_bytes[i]];
}

}  // namespace gbdt
