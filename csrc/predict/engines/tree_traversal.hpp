// Traverses one tree with many rows, or many trees with one row, one depth at a time. An item is
// one such traversal.
//
// A single traversal stalls on memory at every depth and mispredicts half of its branches. The
// items' steps at one depth are independent and branch-free, so the CPU overlaps them.
//
// In a flat node, `child` is the index of the left child, and the right child follows it. In a leaf
// it is the tree's encoded leaf, which is negative. Children follow their parents, so taking the
// maximum of the current and the next index keeps an item at its leaf.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "model/tree.hpp"
#include "runtime/types.hpp"

namespace gbdt {

// Appends make_node(child) to `nodes` for each node of the subtree under `root`, and returns the
// index of the first. The child with the greater cover is expanded first, so that frequent paths
// span few cache lines.
template <class FlatNode, class MakeNode>
int32_t flatten_subtree(const Tree& tree, ChildIndex root, std::span<const double> covers,
                        std::vector<FlatNode>& nodes, const MakeNode& make_node) {
  const auto append_node = [&](ChildIndex child) {
    nodes.emplace_back(make_node(child)).child = child;
  };
  const auto root_index = static_cast<int32_t>(nodes.size());
  append_node(root);
  std::vector<size_t> stack{nodes.size() - 1};
  while (!stack.empty()) {
    const size_t node_index = stack.back();
    stack.pop_back();
    if (is_leaf(nodes[node_index].child)) continue;
    const Tree::Split& split = tree.splits[nodes[node_index].child];
    const size_t left_index = nodes.size();
    nodes[node_index].child = static_cast<ChildIndex>(left_index);
    append_node(split.left);
    append_node(split.right);
    const size_t smaller_side =
        tree.get_cover(split.left, covers) > tree.get_cover(split.right, covers);
    stack.push_back(left_index + smaller_side);
    stack.push_back(left_index + 1 - smaller_side);
  }
  return root_index;
}

// Prefetches nodes[child], or nodes[0] for a leaf. GCC compiles std::max to a branch here, which
// the leaves mispredict.
template <class Node>
inline void prefetch_child(const Node* nodes, ChildIndex child) {
  __builtin_prefetch(nodes + (child & ~(child >> 31)));
}

// Removes from `rows` each row for which row_nodes[row] is a leaf, preserving order, and returns
// the remaining count. Each store address depends on the preceding loads, so all the loads of a
// group of four rows are issued before its stores.
inline size_t remove_finished_rows(RowIndex* rows, size_t row_count, const ChildIndex* row_nodes) {
  size_t active_count = 0;
  const auto filter_group = [&]<size_t Size>(std::array<RowIndex, Size> group) {
    std::array<uint32_t, Size> is_active;
    for (size_t j = 0; j < Size; ++j) is_active[j] = is_leaf(row_nodes[group[j]]) ? 0 : 1;
    for (size_t j = 0; j < Size; ++j) {
      rows[active_count] = group[j];
      active_count += is_active[j];
    }
  };
  size_t i = 0;
  for (; i + 4 <= row_count; i += 4)
    filter_group(std::array{rows[i], rows[i + 1], rows[i + 2], rows[i + 3]});
  for (; i < row_count; ++i) filter_group(std::array{rows[i]});
  return active_count;
}

// Advances item i from nodes[node_indices[i]] to a leaf, as goes_right(node, i) directs. Calls
// record_node(i, node_index) one or more times, and last with the leaf. `items` is scratch memory.
template <class FlatNode, class GoesRight, class RecordNode>
void traverse_nodes(const FlatNode* nodes, int32_t* __restrict node_indices,
                    uint32_t* __restrict items, size_t item_count, const GoesRight& goes_right,
                    const RecordNode& record_node) {
  // Removing the finished items costs more than a step, so it is done only every few steps.
  constexpr size_t kInitialStepCount = 5;
  constexpr size_t kLaterStepCount = 3;
  std::iota(items, items + item_count, 0);
  for (size_t step_count = kInitialStepCount; item_count > 0; step_count = kLaterStepCount) {
    while (step_count-- > 0) {
#pragma GCC unroll 4
      for (size_t i = 0; i < item_count; ++i) {
        const FlatNode& node = nodes[node_indices[i]];
        node_indices[i] = std::max(node_indices[i], node.child + goes_right(node, items[i]));
      }
    }
    size_t active_count = 0;
    for (size_t i = 0; i < item_count; ++i) {
      const int32_t node_index = node_indices[i];
      const uint32_t item = items[i];
      node_indices[active_count] = node_index;
      items[active_count] = item;
      record_node(item, node_index);
      active_count += is_leaf(nodes[node_index].child) ? 0 : 1;
    }
    item_count = active_count;
  }
}

}  // namespace gbdt
