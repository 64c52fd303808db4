// Recognizes a model with linear leaves, whose graph boosting/linear_leaf_nodes.hpp describes.
#pragma once

#include "model/model.hpp"

namespace gbdt {

// Whether the output of an ensemble is a factor of a product.
inline bool has_linear_leaves(const Model& model) {
  std::vector<uint8_t> is_ensemble_output(model.column_count());
  for (const Node& node : model.nodes) {
    const auto* arithmetic = std::get_if<ArithmeticNode>(&node);
    if (arithmetic != nullptr && arithmetic->operation == ArithmeticNode::Operation::product &&
        is_ensemble_output[arithmetic->left] != 0)
      return true;
    is_ensemble_output.resize(is_ensemble_output.size() + get_output_count(node),
                              std::holds_alternative<EnsembleNode>(node) ? 1 : 0);
  }
  return false;
}

// `operation` is the subject of the error message.
inline void require_constant_leaves(const Model& model, const char* operation) {
  if (has_linear_leaves(model))
    throw_input_error(operation, " requires constant leaves, but the model has linear_leaves=True");
}

}  // namespace gbdt
