// The coarse split search evaluates a numeric feature at 14 of its thresholds. That equals the
// exact search on a feature whose bins are merged into 16, so a back end can store two such
// features in a byte, and accumulate both with one update.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "runtime/types.hpp"

namespace gbdt {

struct SplitInfo;

inline constexpr size_t kCoarseBinCount = 16;  // including the missing bin, which is last

// Merges runs of consecutive bins of one feature.
struct CoarseBins {
  // The last bin in each coarse bin but the missing bin, in strictly ascending order. The last
  // element is the feature's last non-missing bin.
  std::array<BinIndex, kCoarseBinCount - 1> last_bins;

  size_t get_coarse_bin(size_t bin) const {
    return std::ranges::lower_bound(last_bins, bin) - last_bins.begin();
  }
  constexpr size_t get_last_bin(size_t coarse_bin) const {
    return coarse_bin < last_bins.size() ? last_bins[coarse_bin] : last_bins.back() + 1;
  }
};

// The features that one round searches coarsely. They are numeric, are stored densely, and have
// more than kCoarseBinCount bins. The default grid selects the exact search.
struct CoarseGrid {
  std::vector<std::optional<CoarseBins>> features;  // by feature, or empty

  // Returns null if `feature` is searched exactly.
  const CoarseBins* find_coarse_bins(size_t feature) const {
    if (features.empty()) return nullptr;
    const std::optional<CoarseBins>& coarse_bins = features[feature];
    return coarse_bins ? &*coarse_bins : nullptr;
  }

  // Converts a split that was found on merged bins to the same split on the unmerged bins.
  // Does nothing if the split is invalid, or if its feature is searched exactly.
  void convert_to_feature_bins(SplitInfo& split) const;
};

}  // namespace gbdt
