#include "model/model.hpp"

#include <numeric>

#include "model/input_slots.hpp"

namespace gbdt {

std::vector<SlotIndex> get_input_slots(const Node& node) {
  std::vector<SlotIndex> slots;
  for_each_input_slot(node, [&](SlotIndex slot) { slots.push_back(slot); });
  return slots;
}

size_t Model::slot_count() const {
  size_t count = column_count();
  for (const Node& node : nodes) count += get_output_count(node);
  return count;
}

std::vector<SlotIndex> Model::add_node(Node node) {
  std::vector<SlotIndex> output_slots(get_output_count(node));
  std::iota(output_slots.begin(), output_slots.end(), slot_count());
  nodes.push_back(std::move(node));
  return output_slots;
}

std::vector<ColumnIndex> Model::get_source_columns() const {
  std::vector<ColumnIndex> source_columns(column_count());
  std::iota(source_columns.begin(), source_columns.end(), 0);
  for (const Node& node : nodes) {
    const std::vector<SlotIndex> inputs = get_input_slots(node);
    source_columns.resize(source_columns.size() + get_output_count(node),
                          inputs.empty() ? column_count() : source_columns[inputs[0]]);
  }
  return source_columns;
}

}  // namespace gbdt
