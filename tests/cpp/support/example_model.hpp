// A small model whose outputs can be computed by hand.
#pragma once

#include "model/model.hpp"

namespace gbdt::testing {

// Three numeric columns and one tree of four splits. Column 0 occurs twice on one path.
inline Model make_single_tree_model() {
  Tree tree;
  tree.splits = {
      {.slot = 0, .left = 1, .right = 2, .threshold = 0.5, .gain = 8},
      {.slot = 1,
       .left = encode_leaf(0),
       .right = 3,
       .missing_left = true,
       .threshold = 0.4,
       .gain = 4},
      {.slot = 2, .left = encode_leaf(1), .right = encode_leaf(2), .threshold = 0.7, .gain = 2},
      {.slot = 0, .left = encode_leaf(3), .right = encode_leaf(4), .threshold = 0.2, .gain = 1}};
  tree.covers = {20, 35, 15, 12, 18};
  tree.values = {-1.5, 0.25, 3, 2, -4};
  Model model;
  model.schema.columns.resize(3);
  model.add_output_nodes(EnsembleNode{.base_scores = {0.75}, .trees = {tree}}, LinkKind::identity);
  return model;
}

}  // namespace gbdt::testing
