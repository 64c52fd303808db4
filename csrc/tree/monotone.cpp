#include "tree/monotone.hpp"

#include <algorithm>

#include "runtime/assert.hpp"

namespace gbdt {
namespace {

using LeafIndices = std::vector<size_t>;

constexpr int kBisectionSteps = 40;

// Ensures that no value in `lower_leaves` exceeds one in `upper_leaves`, by setting the violating
// leaves to their cover-weighted mean. Bisection finds that mean.
void pool_violating_leaves(const LeafIndices& lower_leaves, const LeafIndices& upper_leaves,
                           Tree& tree) {
  const auto get_value = [&](size_t leaf) { return tree.values[leaf]; };
  double high = get_value(std::ranges::max(lower_leaves, {}, get_value));
  double low = get_value(std::ranges::min(upper_leaves, {}, get_value));
  if (high <= low) return;
  for (int iteration = 0; iteration < kBisectionSteps; ++iteration) {
    const double middle = (high + low) / 2;
    double residual_sum = 0;
    for (const size_t leaf : lower_leaves) {
      residual_sum += tree.covers[leaf] * std::max(get_value(leaf) - middle, 0.0);
    }
    for (const size_t leaf : upper_leaves) {
      residual_sum += tree.covers[leaf] * std::min(get_value(leaf) - middle, 0.0);
    }
    if (residual_sum > 0) {
      low = middle;
    } else {
      high = middle;
    }
  }
  for (const size_t leaf : lower_leaves) tree.values[leaf] = std::min(get_value(leaf), high);
  for (const size_t leaf : upper_leaves) tree.values[leaf] = std::max(get_value(leaf), high);
}

}  // namespace

// Visits children before their parents: clipping a subtree preserves the order within it.
void enforce_monotone_constraints(const BinnedTree& binned_tree, Tree& tree) {
  const auto is_monotone = [](const BinnedTree::InternalNode& node) {
    return node.split.monotone_direction != 0;
  };
  if (std::ranges::none_of(binned_tree.internal_nodes, is_monotone)) return;
  GBDT_ASSERT(tree.output_count == 1 && tree.values.size() == binned_tree.leaves.size());
  std::vector<LeafIndices> subtree_leaves(binned_tree.internal_nodes.size());
  for (size_t node = subtree_leaves.size(); node-- > 0;) {
    const auto& [split, children] = binned_tree.internal_nodes[node];
    std::array<LeafIndices, 2> child_leaves;
    for (size_t side = 0; side < 2; ++side) {
      const ChildIndex child = children[side];
      child_leaves[side] =
          is_leaf(child) ? LeafIndices{decode_leaf(child)} : std::move(subtree_leaves[child]);
    }
    if (split.monotone_direction < 0) std::swap(child_leaves[0], child_leaves[1]);
    if (split.monotone_direction != 0) {
      pool_violating_leaves(child_leaves[0], child_leaves[1], tree);
    }
    subtree_leaves[node] = std::move(child_leaves[0]);
    subtree_leaves[node].insert(subtree_leaves[node].end(), child_leaves[1].begin(),
                                child_leaves[1].end());
  }
}

}  // namespace gbdt
