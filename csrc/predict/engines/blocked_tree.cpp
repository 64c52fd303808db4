#include "predict/engines/blocked_tree.hpp"

#include "data/column.hpp"
#include "predict/engines/tree_traversal.hpp"

namespace gbdt {

bool BlockedTree::prefers_row_major(size_t feature_count) {
  return feature_count <= get_kernels<BlockedTreeKernels>().max_feature_count;
}

BlockedTree::BlockedTree(const Tree& tree, std::span<const BinnedSplit> splits,
                         std::span<const double> covers, std::span<ChildIndex> roots,
                         bool has_row_major) {
  if (has_row_major && std::ranges::none_of(splits, [](const BinnedSplit& split) {
        return split.condition.uses_bitset;
      })) {
    add_node_blocks(tree, splits, roots);
    return;
  }
  bitsets_.emplace_back();  // a dummy, which branch-free code reads for threshold splits
  const auto make_node = [&](ChildIndex child) -> FlatNode {
    if (is_leaf(child)) return {};
    const auto& [feature, condition] = splits[child];
    if (!condition.uses_bitset)
      return {child, feature, condition.shift | condition.max_left_bin << 8};
    bitsets_.push_back(condition.left_bins);
    return {child, feature, ~static_cast<int32_t>(bitsets_.size() - 1)};
  };
  flat_nodes_.reserve(2 * tree.leaf_count());
  for (ChildIndex& root : roots) root = flatten_subtree(tree, root, covers, flat_nodes_, make_node);
}

// Adds the blocks of each root breadth-first. Whether a node is a leaf is unpredictable, so the
// loop selects with masks: a leaf reads split 0, and becomes a padding split.
void BlockedTree::add_node_blocks(const Tree& tree, std::span<const BinnedSplit> splits,
                                  std::span<ChildIndex> roots) {
  std::vector<ChildIndex> block_roots(tree.leaf_count());  // by block: an index in tree.splits
  ChildIndex block_count = 0;
  const auto enqueue_block = [&](ChildIndex node) {
    const int32_t leaf_mask = node >> 31;
    const ChildIndex exit = (node & leaf_mask) | (block_count & ~leaf_mask);
    block_roots[block_count] = node;
    block_count += 1 + leaf_mask;
    return exit;
  };
  node_blocks_.reserve(tree.leaf_count() / 3);
  for (ChildIndex& root : roots) {
    root = enqueue_block(root);
    while (std::ssize(node_blocks_) < block_count) {
      std::array<ChildIndex, 15> nodes{block_roots[node_blocks_.size()]};
      NodeBlock& block = node_blocks_.emplace_back();
#pragma GCC unroll 7
      for (size_t i = 0; i < 7; ++i) {
        const int32_t leaf_mask = nodes[i] >> 31;
        const ChildIndex split = nodes[i] & ~leaf_mask;
        const auto& [feature, condition] = splits[split];
        block.features[i] = feature;
        block.shifts[i] = condition.shift ^ 128;
        block.limits[i] = static_cast<int8_t>((condition.max_left_bin | leaf_mask) ^ 128);
        nodes[2 * i + 1] = (nodes[i] & leaf_mask) | (tree.splits[split].left & ~leaf_mask);
        nodes[2 * i + 2] = tree.splits[split].right | leaf_mask;
      }
      for (size_t exit = 0; exit < 8; ++exit) block.exits[exit] = enqueue_block(nodes[7 + exit]);
    }
  }
}

// As in traverse_nodes, the rows advance in lockstep, so that their cache misses overlap.
void BlockedTree::traverse_node_blocks(BinnedBlock bins, size_t row_count,
                                       ChildIndex* __restrict row_nodes) const {
  Block<RowIndex> rows;
  std::iota(rows.begin(), rows.begin() + row_count, 0);
  size_t active_count = remove_finished_rows(rows.data(), row_count, row_nodes);
  while (active_count > 0) {
    get_kernels<BlockedTreeKernels>().advance_rows(node_blocks_.data(), bins.row_major,
                                                   bins.columns.size(), rows.data(), active_count,
                                                   row_nodes);
    active_count = remove_finished_rows(rows.data(), active_count, row_nodes);
  }
}

template <bool HasBitsets>
void BlockedTree::traverse_flat_nodes(BinnedBlock bins, size_t row_count,
                                      ChildIndex* row_nodes) const {
  Block<int32_t> node_indices;
  Block<RowIndex> rows;
  std::copy_n(row_nodes, row_count, node_indices.data());
  const BinBitset* bitsets = bitsets_.data();
  const auto goes_right = [=](const FlatNode& node, RowIndex row) -> bool {
    const BinIndex bin = bins.columns[node.feature][row];
    const bool is_above =
        static_cast<uint8_t>(bin + node.condition) > static_cast<uint8_t>(node.condition >> 8);
    // Without a branch: !contains(bin) if `bitset_mask` is all ones, and otherwise `is_above`.
    const int32_t bitset_mask = HasBitsets ? node.condition >> 31 : 0;
    return is_above ^
           (bitset_mask & (is_above == bitsets[~node.condition & bitset_mask].contains(bin)));
  };
  const FlatNode* nodes = flat_nodes_.data();
  traverse_nodes(
      nodes, node_indices.data(), rows.data(), row_count, goes_right,
      [=](RowIndex row, int32_t node_index) { row_nodes[row] = nodes[node_index].child; });
}

void BlockedTree::find_leaves(BinnedBlock bins, size_t row_count, ChildIndex* row_nodes) const {
  if (flat_nodes_.empty()) {
    traverse_node_blocks(bins, row_count, row_nodes);
  } else if (bitsets_.size() > 1) {
    traverse_flat_nodes<true>(bins, row_count, row_nodes);
  } else {
    traverse_flat_nodes<false>(bins, row_count, row_nodes);
  }
}

}  // namespace gbdt
