// Maps slots to the features (players) of the Shapley game.
// One feature comprises a column and every slot derived from it alone, such as its target encoding.
// With a real or synthetic background, a pair slot is a function of two such features: it is an
// ArithmeticNode or a CategoryCombinationNode of two columns, or the latter's CategoryLookupNode.
// Any other slot that depends on several columns is a separate feature, whose SHAP value the
// Rescaler divides among those columns.
#pragma once

#include <array>
#include <vector>

#include "explain/additive_form.hpp"

namespace gbdt {

struct ShapFeatureMap {
  using SlotPair = std::array<SlotIndex, 2>;

  // By slot: the columns that it depends on, ascending. Empty if it depends on trees.
  std::vector<std::vector<ColumnIndex>> source_columns;
  // By slot: the two single-column slots that a pair slot is computed from. Otherwise zeros.
  std::vector<SlotPair> pair_inputs;
  std::vector<SlotIndex> used_slots;      // read by a split, a linear term or a used pair slot
  std::vector<uint32_t> value_indices;    // by slot: its index in used_slots
  std::vector<uint32_t> feature_indices;  // by slot, except for pair slots
  std::vector<SlotIndex> feature_slots;   // by feature: a column or a multi-column slot

  ShapFeatureMap(const Model& model, const AdditiveForm& form, bool has_pair_slots);

  size_t feature_count() const { return feature_slots.size(); }
  bool is_pair(SlotIndex slot) const { return pair_inputs[slot][0] != pair_inputs[slot][1]; }
  bool is_multi_column_feature(SlotIndex slot) const {
    return source_columns[slot].size() > 1 && !is_pair(slot);
  }

  // The two features of a used pair slot, or twice the one feature of any other used slot.
  std::array<uint32_t, 2> get_features(SlotIndex slot) const {
    const SlotPair inputs = is_pair(slot) ? pair_inputs[slot] : SlotPair{slot, slot};
    return {feature_indices[inputs[0]], feature_indices[inputs[1]]};
  }

 private:
  void find_source_columns(const Model& model, const AdditiveForm& form);
  void find_pair_inputs(const Model& model);
  void add_used_slot(SlotIndex slot);
};

}  // namespace gbdt
