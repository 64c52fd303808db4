#include "tree/coarse_grid.hpp"

#include "tree/grower_backend.hpp"

namespace gbdt {

void CoarseGrid::convert_to_feature_bins(SplitInfo& split) const {
  const CoarseBins* coarse_bins = split.is_valid() ? find_coarse_bins(split.feature) : nullptr;
  if (coarse_bins == nullptr) return;
  const size_t missing_bin = coarse_bins->get_last_bin(kCoarseBinCount - 1);
  const bool has_missing_rows = split.observed_bins.contains(kCoarseBinCount - 1);
  split.observed_bins = {};
  if (has_missing_rows) split.observed_bins.insert(missing_bin);
  split.last_left_bin = coarse_bins->last_bins[split.last_left_bin];
  split.condition =
      BinCondition::from_threshold(split.last_left_bin, missing_bin, split.missing_left);
}

}  // namespace gbdt
