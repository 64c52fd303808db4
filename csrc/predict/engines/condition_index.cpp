#include "predict/engines/condition_index.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "runtime/random.hpp"

namespace gbdt {

std::span<const double> ConditionIndex::SlotConditions::get_feature_thresholds(
    size_t feature_offset) const {
  const IndexRange range =
      IndexRange{0, thresholds.size()}.get_chunk(feature_offset, kMaxThresholds);
  return std::span(thresholds).subspan(range.begin, range.size());
}

size_t ConditionIndex::SlotConditions::set_feature_count() const {
  if (ids_fit_in_byte()) return sets.empty() ? 0 : 1;
  return ceil_div(sets.size(), kSetsPerFeature);
}

ConditionIndex::ConditionIndex(const EnsembleNode& ensemble, size_t max_threshold_count)
    : entries_(1024) {
  for (const Tree& tree : ensemble.trees) {
    for (const Tree::Split& split : tree.splits) {
      if (split.slot >= slot_conditions_.size()) slot_conditions_.resize(size_t{split.slot} + 1);
      if (split.category_set_index < 0) {
        add_threshold(split);
        continue;
      }
      SlotConditions& conditions = slot_conditions_[split.slot];
      conditions.sets.push_back(&tree.category_sets[split.category_set_index]);
      conditions.max_set_bytes = std::max(conditions.max_set_bytes, conditions.sets.back()->size());
    }
    if (threshold_count_ > max_threshold_count) return;
  }
  for (SlotIndex slot = 0; slot < slot_conditions_.size(); ++slot) {
    SlotConditions& conditions = slot_conditions_[slot];
    std::ranges::sort(conditions.thresholds);
    for (uint32_t rank = 0; rank < conditions.thresholds.size(); ++rank)
      entries_[find_entry_index(slot, conditions.thresholds[rank])].rank = rank;
    if (!conditions.ids_fit_in_byte()) std::ranges::sort(conditions.sets);
    conditions.first_feature = feature_count_;
    feature_count_ += conditions.threshold_feature_count() + conditions.set_feature_count();
  }
  is_complete_ = true;
}

size_t ConditionIndex::find_entry_index(SlotIndex slot, double threshold) const {
  // Adding 0.0 gives -0 and 0 the same hash.
  for (size_t index = derive_seed(std::bit_cast<uint64_t>(threshold + 0.0), slot);; ++index) {
    index &= entries_.size() - 1;
    const Entry& entry = entries_[index];
    if ((entry.slot == slot && entry.threshold == threshold) || entry.slot == kNoSlot) return index;
  }
}

void ConditionIndex::add_threshold(const Tree::Split& split) {
  Entry& entry = entries_[find_entry_index(split.slot, split.threshold)];
  if (entry.slot != kNoSlot) return;
  entry = {.threshold = split.threshold, .slot = split.slot};
  slot_conditions_[split.slot].thresholds.push_back(split.threshold);
  ++threshold_count_;
  if (3 * threshold_count_ < entries_.size()) return;
  // Rehash at a load factor of 1/3.
  const std::vector<Entry> old_entries =
      std::exchange(entries_, std::vector<Entry>(4 * entries_.size()));
  for (const Entry& old_entry : old_entries) {
    if (old_entry.slot != kNoSlot)
      entries_[find_entry_index(old_entry.slot, old_entry.threshold)] = old_entry;
  }
}

BinnedSplit ConditionIndex::encode_categorical_split(const Tree& tree,
                                                     const Tree::Split& split) const {
  const SlotConditions& conditions = slot_conditions_[split.slot];
  const CategoryBitset& categories = tree.category_sets[split.category_set_index];
  size_t feature = conditions.first_feature + conditions.threshold_feature_count();
  BinBitset left_bins;
  if (conditions.ids_fit_in_byte()) {
    std::ranges::copy(categories, left_bins.bits.begin());
    if (split.missing_left) left_bins.insert(8 * conditions.max_set_bytes + 1);
  } else {
    const size_t set_index =
        std::ranges::lower_bound(conditions.sets, &categories) - conditions.sets.begin();
    feature += set_index / kSetsPerFeature;
    for (size_t bin = 0; bin < kMissingMembershipBin; ++bin) {
      if (((bin >> set_index % kSetsPerFeature) & 1) != 0) left_bins.insert(bin);
    }
    if (split.missing_left) left_bins.insert(kMissingMembershipBin);
  }
  return {static_cast<FeatureIndex>(feature), BinCondition::from_bitset(left_bins)};
}

size_t ConditionIndex::find_threshold_rank(const Tree::Split& split) const {
  return entries_[find_entry_index(split.slot, split.threshold)].rank;
}

std::vector<BinnedSplit> ConditionIndex::encode_splits(const Tree& tree) const {
  std::vector<BinnedSplit> binned_splits(tree.splits.size());
  for (size_t i = 0; i < tree.splits.size(); ++i) {
    const Tree::Split& split = tree.splits[i];
    if (split.category_set_index >= 0) {
      binned_splits[i] = encode_categorical_split(tree, split);
      continue;
    }
    const SlotConditions& conditions = slot_conditions_[split.slot];
    const size_t rank = find_threshold_rank(split);
    const size_t feature_offset = rank / kMaxThresholds;
    const size_t missing_bin = conditions.get_feature_thresholds(feature_offset).size() + 1;
    // Indexing avoids a branch on `missing_left`, and assigning fields avoids copying the bitset.
    const std::array<uint8_t, 2> shifts{0,
                                        BinCondition::from_threshold(0, missing_bin, true).shift};
    auto& [feature, condition] = binned_splits[i];
    feature = conditions.first_feature + feature_offset;
    condition.shift = shifts[split.missing_left ? 1 : 0];
    condition.max_left_bin = rank % kMaxThresholds + condition.shift;
  }
  return binned_splits;
}

std::vector<BinnedFeatureSpec> ConditionIndex::make_feature_specs() const {
  std::vector<BinnedFeatureSpec> specs;
  for (SlotIndex slot = 0; slot < slot_conditions_.size(); ++slot) {
    const SlotConditions& conditions = slot_conditions_[slot];
    for (size_t i = 0; i < conditions.threshold_feature_count(); ++i) {
      const std::span<const double> thresholds = conditions.get_feature_thresholds(i);
      specs.push_back({.slot = slot, .thresholds = {thresholds.begin(), thresholds.end()}});
    }
    for (size_t i = 0; i < conditions.set_feature_count(); ++i) {
      if (conditions.ids_fit_in_byte()) {
        specs.push_back({.slot = slot,
                         .thresholds = make_category_thresholds(8 * conditions.max_set_bytes),
                         .is_categorical = true});
      } else {
        const IndexRange range =
            IndexRange{0, conditions.sets.size()}.get_chunk(i, kSetsPerFeature);
        specs.push_back({.slot = slot,
                         .thresholds = {},
                         .sets = std::span(conditions.sets).subspan(range.begin, range.size()),
                         .is_categorical = true});
      }
    }
  }
  return specs;
}

}  // namespace gbdt
