#include "explain/pair_hybrids.hpp"

#include <algorithm>

namespace gbdt {

PairHybrids::PairHybrids(const Model& model, const ShapFeatureMap& features,
                         const SlotMatrix& explained, const SlotMatrix& background)
    : features_(features),
      explained_(explained),
      background_(background),
      slot_sources_(model.column_count()) {
  for (const Node& node : model.nodes) {
    for (size_t output = 0; output < get_output_count(node); ++output)
      slot_sources_.push_back({&node, output});
  }
}

std::array<const double*, 2> PairHybrids::get_inputs(const SlotMatrix& matrix,
                                                     SlotIndex slot) const {
  const auto [first, second] = features_.pair_inputs[slot];
  return {matrix.get_values(features_.value_indices[first]),
          matrix.get_values(features_.value_indices[second])};
}

PairHybrids::CategoryPair PairHybrids::get_category_pair(SlotIndex slot) {
  const auto* lookup = std::get_if<CategoryLookupNode>(slot_sources_[slot].node);
  const SlotIndex combination_slot = lookup != nullptr ? lookup->column : slot;
  const auto& combination =
      std::get<CategoryCombinationNode>(*slot_sources_[combination_slot].node);
  std::array<const InputCategories*, 2> inputs{};
  for (size_t side = 0; side < 2; ++side) {
    const ColumnIndex column = combination.columns[side];
    if (!input_categories_.contains(column)) {
      input_categories_.insert(
          {column,
           {CategoryIndex({get_inputs(explained_, slot)[side], explained_.stride}),
            CategoryIndex({get_inputs(background_, slot)[side], background_.row_count})}});
    }
    inputs[side] = &input_categories_.at(column);
  }
  const auto [entry, is_new] = seen_hybrids_.try_emplace(combination_slot);
  for (size_t side = 0; is_new && side < 2; ++side)
    entry->second[side] =
        find_seen_hybrids(combination, side, inputs[side]->explained, inputs[1 - side]->background);
  return {.lookup = lookup,
          .output = slot_sources_[slot].output,
          .unseen_id = static_cast<uint32_t>(combination.keys.size()),
          .inputs = inputs,
          .seen_hybrids = &entry->second};
}

void PairHybrids::compute_left_masks(const Tree& tree, const Tree::Split& split,
                                     size_t first_background_row, SampleMask is_first_explained,
                                     uint64_t* left_masks) {
  if (const auto* arithmetic = std::get_if<ArithmeticNode>(slot_sources_[split.slot].node)) {
    std::array background_inputs = get_inputs(background_, split.slot);
    for (const double*& values : background_inputs) values += first_background_row;
    get_kernels<SampleMaskKernels>().compare_hybrids(
        {.node = *arithmetic,
         .split = split,
         .explained_inputs = get_inputs(explained_, split.slot),
         .background_inputs = background_inputs,
         .is_left_explained = is_first_explained},
        explained_.stride, left_masks);
    return;
  }
  // The masks of a category have the samples that do not follow the branch of an unseen key.
  const CategoryPair pair = get_category_pair(split.slot);
  const bool is_unseen_left = goes_left(tree, split, pair.get_value(pair.unseen_id));
  for (size_t side = 0; side < 2; ++side)
    category_masks_[side].assign(pair.inputs[side]->explained.digits.size(), 0);
  for (size_t sample = 0; sample < kGroupSampleCount; ++sample) {
    const size_t side = (is_first_explained >> sample & 1) != 0 ? 0 : 1;
    const uint32_t background_index =
        pair.inputs[1 - side]->background.row_indices[first_background_row + sample];
    for (const auto [explained_index, id] : (*pair.seen_hybrids)[side][background_index]) {
      const bool is_left = goes_left(tree, split, pair.get_value(id));
      category_masks_[side][explained_index] |= (is_left != is_unseen_left ? 1U : 0U) << sample;
    }
  }
  const SampleMask unseen_mask = is_unseen_left ? kAllSamples : 0;
  const auto get_mask = [&](size_t row) -> SampleMask {
    return unseen_mask ^ category_masks_[0][pair.inputs[0]->explained.row_indices[row]] ^
           category_masks_[1][pair.inputs[1]->explained.row_indices[row]];
  };
  pack_sample_masks(explained_.stride, get_mask, left_masks);
}

std::vector<double> PairHybrids::compute_term_means(const AdditiveForm::LinearTerm& term,
                                                    size_t explained_side) {
  const SlotIndex slot = term.get_slot();
  const std::span background_values(get_inputs(background_, slot)[1 - explained_side],
                                    background_.row_count);
  const double weight = 1 / static_cast<double>(background_.row_count);
  std::vector<double> means(explained_.row_count);
  if (const auto* arithmetic = std::get_if<ArithmeticNode>(slot_sources_[slot].node)) {
    const double* explained_values = get_inputs(explained_, slot)[explained_side];
    for (const double value : background_values) {
      for (size_t row = 0; row < means.size(); ++row)
        means[row] += weight * term.evaluate(explained_side == 0
                                                 ? arithmetic->apply(explained_values[row], value)
                                                 : arithmetic->apply(value, explained_values[row]));
    }
    return means;
  }
  const CategoryPair pair = get_category_pair(slot);
  const CategoryIndex& explained = pair.inputs[explained_side]->explained;
  const std::vector<uint32_t>& row_counts = pair.inputs[1 - explained_side]->background.row_counts;
  const double unseen_term = term.evaluate(pair.get_value(pair.unseen_id));
  std::vector<double> category_means(explained.digits.size(), unseen_term);
  for (size_t index = 0; index < row_counts.size(); ++index) {
    for (const auto [explained_index, id] : (*pair.seen_hybrids)[explained_side][index])
      category_means[explained_index] +=
          weight * row_counts[index] * (term.evaluate(pair.get_value(id)) - unseen_term);
  }
  for (size_t row = 0; row < means.size(); ++row)
    means[row] = category_means[explained.row_indices[row]];
  return means;
}

}  // namespace gbdt
