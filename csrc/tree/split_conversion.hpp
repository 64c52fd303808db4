// Converts the grower's splits on bins to the model's splits on feature values.
#pragma once

#include "predict/engines/split_sequence.hpp"
#include "tree/grower.hpp"

namespace gbdt {

// Fills `tree.splits` and returns the equivalent conditions on bins. `tree.covers` must be set. A
// missing value or a category that a node did not observe in training goes to the child with the
// larger cover.
std::vector<BinnedSplit> convert_splits(const BinnedTree& binned_tree,
                                        std::span<const Feature> features, Tree& tree);

}  // namespace gbdt
