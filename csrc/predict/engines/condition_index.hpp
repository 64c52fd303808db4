// The distinct thresholds and the category sets of an ensemble, sorted within each slot, and the
// one-byte features that represent them.
//
// A slot has one feature per kMaxThresholds of its distinct thresholds. A slot with categorical
// splits has one more feature, the category id. If the ids do not fit in a byte, it instead has one
// membership feature per kSetsPerFeature category sets, whose bin has one bit per set.
#pragma once

#include <span>
#include <vector>

#include "binning/bin_mapper.hpp"
#include "model/model.hpp"
#include "predict/engines/blocked_tree.hpp"

namespace gbdt {

inline constexpr size_t kSetsPerFeature = 7;
// The top bit of a membership feature's bin marks a missing value.
inline constexpr BinIndex kMissingMembershipBin = 1 << kSetsPerFeature;

// Defines one feature: by `sets` for a membership feature, and otherwise by `thresholds`.
struct BinnedFeatureSpec {
  SlotIndex slot;
  std::vector<double> thresholds;
  std::span<const CategoryBitset* const> sets{};
  bool is_categorical = false;
};

class ConditionIndex {
 public:
  // Stops early, leaving is_complete() false, if there are more than `max_threshold_count` distinct
  // thresholds.
  ConditionIndex(const EnsembleNode& ensemble, size_t max_threshold_count);

  bool is_complete() const { return is_complete_; }
  size_t threshold_count() const { return threshold_count_; }
  // This and the following functions require is_complete().
  size_t feature_count() const { return feature_count_; }
  std::vector<BinnedFeatureSpec> make_feature_specs() const;
  std::vector<BinnedSplit> encode_splits(const Tree& tree) const;
  // The index of the threshold of `split` among the sorted, distinct thresholds of its slot.
  size_t find_threshold_rank(const Tree::Split& split) const;

 private:
  struct SlotConditions {
    std::vector<double> thresholds;
    size_t max_set_bytes = 0;
    std::vector<const CategoryBitset*> sets;
    FeatureIndex first_feature = 0;

    size_t threshold_feature_count() const { return ceil_div(thresholds.size(), kMaxThresholds); }
    std::span<const double> get_feature_thresholds(size_t feature_offset) const;
    bool ids_fit_in_byte() const { return 8 * max_set_bytes < kMaxThresholds; }
    size_t set_feature_count() const;
  };

  // An entry of an open-addressing hash table. Most thresholds occur in many splits, and hashing
  // is faster than a binary search.
  struct Entry {
    double threshold = 0;
    SlotIndex slot = kNoSlot;
    uint32_t rank = 0;  // the index in SlotConditions::thresholds
  };
  static constexpr SlotIndex kNoSlot = ~0U;

  // Returns the index of the matching entry, or of the empty entry where it would be inserted.
  size_t find_entry_index(SlotIndex slot, double threshold) const;
  void add_threshold(const Tree::Split& split);
  BinnedSplit encode_categorical_split(const Tree& tree, const Tree::Split& split) const;

  std::vector<SlotConditions> slot_conditions_;
  std::vector<Entry> entries_;
  size_t threshold_count_ = 0;
  size_t feature_count_ = 0;
  bool is_complete_ = false;
};

}  // namespace gbdt
