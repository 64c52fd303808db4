// Makes a tree's final leaf values satisfy its monotone splits.
//
// Split evaluation already respects the constraints, but on quantized sums, and some losses then
// replace the leaf values. This pass makes the constraints exact.
#pragma once

#include "tree/grower.hpp"

namespace gbdt {

// `tree` must have one output. Leaf values that already satisfy the constraints are unchanged.
void enforce_monotone_constraints(const BinnedTree& binned_tree, Tree& tree);

}  // namespace gbdt
