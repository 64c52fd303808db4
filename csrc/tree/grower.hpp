// Grows one tree leaf-wise: the leaf with the highest split gain is always split next.
//
// To fill the back end's batches, nodes that are likely to be split later are expanded
// speculatively together with the best leaf. An expansion is added to the tree only when its node
// becomes the best leaf, so the result equals that of splitting one leaf at a time.
//
// Without a leaf limit the order cannot change the splits, so growth is depth-first: a subtree is
// completed while its rows are in cache.
//
// Depth-wise growth instead splits the nodes in breadth-first order, which needs no speculation.
#pragma once

#include <vector>

#include "model/tree.hpp"
#include "tree/constraints.hpp"
#include "tree/grower_backend.hpp"

namespace gbdt {

struct TreeLimits {
  static constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

  size_t max_leaves = 0;
  size_t max_depth = 0;
  int64_t min_leaf_rows = 1;
  // An estimate of BinnedTree::cutoff_gain. It affects only the amount of speculation.
  double expected_cutoff_gain = std::numeric_limits<double>::infinity();
  ValueBounds value_bounds{};  // of every node, for the split gains
  bool is_depthwise = false;
};

// The grower's output: splits on bins, without leaf values.
struct BinnedTree {
  struct InternalNode {
    SplitInfo split;
    std::array<ChildIndex, 2> children{};
  };

  std::vector<InternalNode> internal_nodes;  // in split order
  std::vector<NodeId> leaves;
  // Nodes that were expanded speculatively but are not split in the tree, in post-order.
  std::vector<NodeId> discarded_nodes;
  double cutoff_gain = 0;  // the highest gain that `max_leaves` rejected
};

// Overwrites `tree`, reusing its memory. `seed` determines all sampling within the tree.
void grow_tree(GrowerBackend& backend, const TreeLimits& limits, const TreeConstraints& constraints,
               uint64_t seed, BinnedTree& tree);

}  // namespace gbdt
