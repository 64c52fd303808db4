#include "explain/feature_map.hpp"

#include <set>

namespace gbdt {
namespace {

constexpr uint32_t kNoIndex = ~0U;

}  // namespace

ShapFeatureMap::ShapFeatureMap(const Model& model, const AdditiveForm& form, bool has_pair_slots)
    : pair_inputs(model.slot_count()),
      value_indices(model.slot_count(), kNoIndex),
      feature_indices(model.slot_count(), kNoIndex) {
  find_source_columns(model, form);
  if (has_pair_slots) find_pair_inputs(model);
  for (const AdditiveForm::EnsembleTerm& ensemble_term : form.ensemble_terms) {
    for (const Tree& tree : ensemble_term.ensemble->trees) {
      for (const Tree::Split& split : tree.splits) add_used_slot(split.slot);
    }
  }
  for (const AdditiveForm::LinearTerm& term : form.linear_terms) add_used_slot(term.get_slot());
}

void ShapFeatureMap::find_source_columns(const Model& model, const AdditiveForm& form) {
  source_columns.reserve(model.slot_count());
  for (ColumnIndex column = 0; column < model.column_count(); ++column)
    source_columns.push_back({column});
  for (const Node& node : model.nodes) {
    std::set<ColumnIndex> columns;
    if (form.depends_on_trees[source_columns.size()] == 0) {
      for (const SlotIndex input : get_input_slots(node))
        columns.insert(source_columns[input].begin(), source_columns[input].end());
    }
    source_columns.insert(source_columns.end(), get_output_count(node),
                          std::vector<ColumnIndex>(columns.begin(), columns.end()));
  }
}

void ShapFeatureMap::find_pair_inputs(const Model& model) {
  size_t slot = model.column_count();
  for (const Node& node : model.nodes) {
    const std::vector<SlotIndex> inputs = get_input_slots(node);
    const auto has_one_source = [&](SlotIndex input) { return source_columns[input].size() == 1; };
    SlotPair pair{};
    if (std::holds_alternative<CategoryLookupNode>(node)) {
      pair = pair_inputs[inputs[0]];
    } else if (inputs.size() == 2 && source_columns[slot].size() == 2 &&
               std::ranges::all_of(inputs, has_one_source)) {
      pair = SlotPair{inputs[0], inputs[1]};
    }
    for (size_t k = 0; k < get_output_count(node); ++k) pair_inputs[slot++] = pair;
  }
}

void ShapFeatureMap::add_used_slot(SlotIndex slot) {
  if (value_indices[slot] != kNoIndex) return;
  value_indices[slot] = used_slots.size();
  used_slots.push_back(slot);
  if (is_pair(slot)) {
    for (const SlotIndex input : pair_inputs[slot]) add_used_slot(input);
    return;
  }
  const SlotIndex feature_slot = source_columns[slot].size() == 1 ? source_columns[slot][0] : slot;
  if (feature_indices[feature_slot] == kNoIndex) {
    feature_indices[feature_slot] = feature_slots.size();
    feature_slots.push_back(feature_slot);
  }
  feature_indices[slot] = feature_indices[feature_slot];
}

}  // namespace gbdt
