// Assembles the nodes of a model from single nodes and from other models.
#pragma once

#include <span>
#include <vector>

#include "model/model.hpp"

namespace gbdt {

class GraphBuilder {
 public:
  explicit GraphBuilder(size_t column_count) : slot_count_(column_count) {}

  const std::vector<Node>& nodes() const { return nodes_; }

  // Appends `node`, and returns its output slots.
  std::vector<SlotIndex> add_node(Node node);

  // Appends the nodes of `model`, renumbered so that its column c is read from `column_slots[c]`.
  // Returns the slots of its predictions. `model` must be valid.
  std::vector<SlotIndex> add_model(const Model& model, std::span<const SlotIndex> column_slots);

 private:
  std::vector<Node> nodes_;
  size_t slot_count_;  // stored because Model::slot_count() is linear in the node count
};

}  // namespace gbdt
