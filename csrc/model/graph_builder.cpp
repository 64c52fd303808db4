#include "model/graph_builder.hpp"

#include <numeric>

#include "model/input_slots.hpp"

namespace gbdt {
namespace {

// Replaces each slot s that `node` reads with new_slots[s].
void renumber_input_slots(Node& node, std::span<const SlotIndex> new_slots) {
  const auto renumber_slot = [new_slots](SlotIndex& slot) { slot = new_slots[slot]; };
  for_each_input_slot(node, renumber_slot);
  if (auto* ensemble = std::get_if<EnsembleNode>(&node)) {
    for (Tree& tree : ensemble->trees) {
      for (Tree::Split& split : tree.splits) renumber_slot(split.slot);
    }
  }
}

}  // namespace

std::vector<SlotIndex> GraphBuilder::add_node(Node node) {
  // The output count of a LinearNode is undefined without inputs.
  const auto* linear = std::get_if<LinearNode>(&node);
  require_valid(linear == nullptr || !linear->inputs.empty(), "a linear node has no inputs");
  std::vector<SlotIndex> output_slots(get_output_count(node));
  std::iota(output_slots.begin(), output_slots.end(), slot_count_);
  slot_count_ += output_slots.size();
  nodes_.push_back(std::move(node));
  return output_slots;
}

std::vector<SlotIndex> GraphBuilder::add_model(const Model& model,
                                               std::span<const SlotIndex> column_slots) {
  if (column_slots.size() != model.column_count()) {
    throw_input_error("column_slots has ", column_slots.size(), " entries, but the model has ",
                      model.column_count(), " columns");
  }
  std::vector<SlotIndex> new_slots(column_slots.begin(), column_slots.end());
  std::vector<SlotIndex> output_slots;
  for (Node node : model.nodes) {
    renumber_input_slots(node, new_slots);
    output_slots = add_node(std::move(node));
    new_slots.insert(new_slots.end(), output_slots.begin(), output_slots.end());
  }
  return output_slots;
}

}  // namespace gbdt
