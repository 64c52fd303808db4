// The fields in which each type of node stores the slots that it reads.
#pragma once

#include <algorithm>
#include <variant>

namespace gbdt {

// Calls visit(slot) with a reference to each input slot of `node`, which is a Node or a const Node.
// Visits nothing for an EnsembleNode, whose inputs are the slots of its splits.
void for_each_input_slot(auto& node, const auto& visit) {
  std::visit(
      [&](auto& typed_node) {
        if constexpr (requires { typed_node.column; }) {
          visit(typed_node.column);
        } else if constexpr (requires { typed_node.columns; }) {
          std::ranges::for_each(typed_node.columns, visit);
        } else if constexpr (requires { typed_node.inputs; }) {
          std::ranges::for_each(typed_node.inputs, visit);
        } else if constexpr (requires { typed_node.left; }) {
          visit(typed_node.left);
          visit(typed_node.right);
        }
      },
      node);
}

}  // namespace gbdt
