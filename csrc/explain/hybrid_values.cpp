#include "explain/hybrid_values.hpp"

#include <algorithm>

#include "explain/subcube.hpp"
#include "predict/nodes.hpp"

namespace gbdt {

static_assert(2 * kChunkRowCount <= kBlockRows);

HybridValues::HybridValues(const Model& model, const ShapFeatureMap& features)
    : features_(features),
      table_{2 * kChunkRowCount, std::vector<Column>(model.column_count(), Column::make_zeros())},
      slots_(table_, model.slot_count() - model.column_count(), table_.row_count) {
  std::vector<uint8_t> is_needed(model.slot_count());
  for (const SlotIndex slot : features.used_slots) is_needed[slot] = 1;
  SlotIndex first_slot = model.slot_count();
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    first_slot -= get_output_count(*node);
    if (!features.is_pair(first_slot)) continue;
    const auto output_flags = std::span(is_needed).subspan(first_slot, get_output_count(*node));
    if (std::ranges::count(output_flags, 1) == 0) continue;
    nodes_.push_back({&*node, first_slot});
    for (const SlotIndex input : get_input_slots(*node)) is_needed[input] = 1;
  }
  std::ranges::reverse(nodes_);
}

void HybridValues::compute_hybrids(const SlotMatrix& explained, size_t row,
                                   const SlotMatrix& background, IndexRange chunk) {
  const size_t padded_count = round_up(chunk.size(), 8);
  slots_.select_block({0, 2 * padded_count});
  for (const auto [node, first_slot] : nodes_) {
    // A CategoryLookupNode instead reads the hybrids of its CategoryCombinationNode.
    for (size_t j = 0; j < 2 && !std::holds_alternative<CategoryLookupNode>(*node); ++j) {
      const SlotIndex input = features_.pair_inputs[first_slot][j];
      const bool is_column = input < table_.column_count();
      double* values = is_column ? column_inputs_[j].data() : slots_.get_values(input);
      if (is_column) table_.columns[input] = Column::from_values(values);
      const size_t value_index = features_.value_indices[input];
      std::copy_n(background.get_values(value_index) + chunk.begin, padded_count,
                  values + j * padded_count);
      std::fill_n(values + (1 - j) * padded_count, padded_count,
                  explained.get_values(value_index)[row]);
    }
    evaluate_node(*node, slots_, slots_.get_values(first_slot));
  }
}

}  // namespace gbdt
