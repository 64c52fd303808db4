// Expresses trees with linear leaves in the model's ordinary nodes.
//
// For each raw score, the ensemble has one output for the leaves' constants and one for the slopes
// of each input column. Later nodes multiply each sum of slopes by its standardized column, and add
// the products to the constants.
#pragma once

#include <map>
#include <vector>

#include "model/model.hpp"

namespace gbdt {

// A linear function of standardized columns, which is added to a leaf's value.
struct LeafFunction {
  std::vector<ColumnIndex> columns;
  std::vector<double> slopes;  // parallel to `columns`
  double intercept = 0;
};

struct LinearLeaves {
  std::map<ColumnIndex, LinearNode> standardizers;        // see make_standardizing_node()
  std::vector<std::vector<LeafFunction>> tree_functions;  // by tree, then leaf
};

// Appends `ensemble` and the nodes of `leaves` to `model`, and returns the slots of the raw scores.
// The trees must have scalar leaves, and may be fewer than those of `leaves`.
std::vector<SlotIndex> add_linear_leaf_nodes(EnsembleNode ensemble, const LinearLeaves& leaves,
                                             Model& model);

}  // namespace gbdt
