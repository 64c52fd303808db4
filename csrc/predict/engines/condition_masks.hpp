// Evaluates the conditions of all of an ensemble's splits on a block of rows, as RowMasks.
//
// Mask 0 has every row and mask 1 has none. They are followed by a ThresholdMaskLayout for each
// binned feature, and by one mask for each distinct categorical condition.
#pragma once

#include <map>
#include <vector>

#include "predict/engines/bitmask_kernels.hpp"
#include "predict/engines/threshold_binner.hpp"

namespace gbdt {

class ConditionMasks {
 public:
  // One thread's storage for one block.
  struct Scratch {
    ThresholdBinner::Scratch bins;
    AlignedBuffer<RowMask> masks;
  };

  // `ensemble` must outlive this object.
  ConditionMasks(const EnsembleNode& ensemble, const ConditionIndex& conditions);

  size_t mask_count() const { return mask_count_; }
  // `split` belongs to `tree`. `conditions` is the constructor's argument.
  MaskCondition encode_split(const Tree& tree, const Tree::Split& split,
                             const ConditionIndex& conditions) const;
  // Fills scratch.masks for the selected block of `slots`.
  void compute_masks(SlotBuffer& slots, Scratch& scratch) const;

 private:
  struct SetCondition {
    SlotIndex slot;
    bool missing_left;
    const CategoryBitset* left_categories;

    bool operator<(const SetCondition& other) const;
  };

  // Up to 64 categorical conditions on one slot, which one lookup per row evaluates.
  struct SetGroup {
    SlotIndex slot;
    size_t first_mask;
    size_t set_count = 0;
    // Bit i is set if condition i sends the category right. Entry 0 is for missing values, entry
    // id + 1 for a category, and the last entry also for every greater id.
    std::vector<uint64_t> table = std::vector<uint64_t>(2, ~uint64_t{0});

    void add_condition(const SetCondition& condition);
  };

  ConditionMasks(const EnsembleNode& ensemble, std::span<const BinnedFeatureSpec> threshold_specs);

  ThresholdBinner binner_;
  std::vector<ThresholdMaskLayout> layouts_;    // by feature of binner_
  std::map<SetCondition, uint32_t> set_masks_;  // the mask index of each condition
  std::vector<SetGroup> set_groups_;            // sorted by slot
  size_t mask_count_ = 2;
};

}  // namespace gbdt
