#include "predict/engines/condition_masks.hpp"

#include <bit>
#include <cmath>
#include <tuple>

namespace gbdt {
namespace {

std::vector<BinnedFeatureSpec> make_threshold_specs(const ConditionIndex& conditions) {
  std::vector<BinnedFeatureSpec> specs = conditions.make_feature_specs();
  std::erase_if(specs, [](const BinnedFeatureSpec& spec) { return spec.is_categorical; });
  return specs;
}

// Writes the index in SetGroup::table of each row's value of `slot`, and 0 for the padding rows.
void read_set_table_indices(SlotBuffer& slots, SlotIndex slot, Block<uint32_t>& indices) {
  Block<double> scratch;
  const double* ids = slots.read_values(slot, scratch.data());
  const size_t row_count = slots.row_count();
  for (size_t i = 0; i < row_count; ++i) {
    const double id = ids[i] > -1 ? ids[i] : -1;  // NaN becomes -1
    indices[i] = static_cast<uint32_t>(static_cast<int32_t>(id)) + 1;
  }
  std::fill(indices.begin() + row_count, indices.end(), 0);
}

}  // namespace

bool ConditionMasks::SetCondition::operator<(const SetCondition& other) const {
  return std::tie(slot, missing_left, *left_categories) <
         std::tie(other.slot, other.missing_left, *other.left_categories);
}

void ConditionMasks::SetGroup::add_condition(const SetCondition& condition) {
  const CategoryBitset& categories = *condition.left_categories;
  const uint64_t other_bits = ~(uint64_t{1} << set_count++);
  table.resize(std::max(table.size(), 8 * categories.size() + 2), ~uint64_t{0});
  if (condition.missing_left) table[0] &= other_bits;
  for (size_t byte = 0; byte < categories.size(); ++byte) {
    for (unsigned bits = categories[byte]; bits != 0; bits &= bits - 1)
      table[8 * byte + std::countr_zero(bits) + 1] &= other_bits;
  }
}

ConditionMasks::ConditionMasks(const EnsembleNode& ensemble, const ConditionIndex& conditions)
    : ConditionMasks(ensemble, make_threshold_specs(conditions)) {}

ConditionMasks::ConditionMasks(const EnsembleNode& ensemble,
                               std::span<const BinnedFeatureSpec> threshold_specs)
    : binner_(threshold_specs) {
  for (const BinnedFeatureSpec& spec : threshold_specs) {
    layouts_.push_back({.first_mask = static_cast<uint32_t>(mask_count_),
                        .threshold_count = static_cast<uint32_t>(spec.thresholds.size())});
    mask_count_ = layouts_.back().end_mask();
  }
  for (const Tree& tree : ensemble.trees) {
    if (tree.category_sets.empty()) continue;
    for (const Tree::Split& split : tree.splits) {
      if (split.category_set_index >= 0)
        set_masks_.try_emplace(
            {split.slot, split.missing_left, &tree.category_sets[split.category_set_index]});
    }
  }
  for (auto& [condition, mask_index] : set_masks_) {
    if (set_groups_.empty() || set_groups_.back().slot != condition.slot ||
        set_groups_.back().set_count == 64)
      set_groups_.push_back({.slot = condition.slot, .first_mask = mask_count_});
    SetGroup& group = set_groups_.back();
    mask_index = group.first_mask + group.set_count;
    group.add_condition(condition);
    mask_count_ = group.first_mask + round_up(group.set_count, 8);
  }
}

MaskCondition ConditionMasks::encode_split(const Tree& tree, const Tree::Split& split,
                                           const ConditionIndex& conditions) const {
  if (split.category_set_index >= 0) {
    const CategoryBitset& categories = tree.category_sets[split.category_set_index];
    return {.high = 0, .low = set_masks_.at({split.slot, split.missing_left, &categories})};
  }
  const size_t rank = conditions.find_threshold_rank(split);
  return layouts_[binner_.get_first_feature(split.slot) + rank / kMaxThresholds].make_condition(
      rank % kMaxThresholds, split.missing_left);
}

void ConditionMasks::compute_masks(SlotBuffer& slots, Scratch& scratch) const {
  const BitmaskKernels& kernels = get_kernels<BitmaskKernels>();
  if (scratch.masks.size() < mask_count_) scratch.masks = AlignedBuffer<RowMask>(mask_count_);
  RowMask* masks = scratch.masks.data();
  masks[0].words.fill(~uint64_t{0});
  masks[1].words.fill(0);
  const BinnedBlock bins = binner_.bin_block(slots, scratch.bins);
  for (size_t f = 0; f < layouts_.size(); ++f)
    kernels.compute_threshold_masks(layouts_[f], bins.columns[f], slots.row_count(), masks);
  Block<uint32_t> indices;
  for (size_t g = 0; g < set_groups_.size(); ++g) {
    const SetGroup& group = set_groups_[g];
    if (g == 0 || group.slot != set_groups_[g - 1].slot)
      read_set_table_indices(slots, group.slot, indices);
    kernels.compute_lookup_masks(group.table, indices.data(), slots.row_count(),
                                 round_up(group.set_count, 8), masks + group.first_mask);
  }
}

}  // namespace gbdt
