// Bins slots for prediction, into the features that a ConditionIndex defines.
#pragma once

#include <vector>

#include "binning/bin_mapper.hpp"
#include "model/model.hpp"
#include "predict/engines/condition_index.hpp"
#include "predict/slot_buffer.hpp"

namespace gbdt {

class ThresholdBinner {
 public:
  // One thread's storage for the bins of one block.
  class Scratch {
    friend class ThresholdBinner;
    AlignedBuffer<BinIndex> storage_;
    std::vector<const BinIndex*> columns_;
  };

  // `specs` must be sorted by slot.
  explicit ThresholdBinner(std::span<const BinnedFeatureSpec> specs);

  size_t feature_count() const { return features_.size(); }
  // `slot` must have a feature.
  size_t get_first_feature(SlotIndex slot) const { return first_features_[slot]; }
  // The result points into `scratch`.
  BinnedBlock bin_block(SlotBuffer& slots, Scratch& scratch) const;

 private:
  // An odd number of cache lines, so that consecutive features map to different cache sets.
  static constexpr size_t kFeatureStride = kBlockRows + 64;

  struct Feature {
    SlotIndex slot;
    BinMapper bin_mapper;
    // For a membership feature, which does not use `bin_mapper`: the bin of each category id.
    std::vector<BinIndex> membership_bins{};
  };

  void bin_sparse_values(const CsrMatrixView& sparse, IndexRange block, BinIndex* bins) const;

  std::vector<Feature> features_;  // sorted by slot
  // Offsets in features_, for each slot up to the last one used, followed by features_.size().
  std::vector<FeatureIndex> first_features_;
};

}  // namespace gbdt
