// Orders the bins of a categorical feature for the split scan. The best category set is a prefix of
// the categories sorted by mean gradient (Fisher 1958), so the sorted bins are scanned like those
// of a numeric feature.
#pragma once

#include <array>

#include "binning/binned_dataset.hpp"
#include "runtime/types.hpp"
#include "tree/split_scan.hpp"

namespace gbdt {

struct CategoryOrder {
  static constexpr size_t kCapacity =
      round_up(kMaxSetSplitCategories + 2, kVectorBins) + kVectorBins;

  std::array<BinIndex, kCapacity> bins;  // the node's non-empty bins, including the missing bin
  size_t bin_count = 0;
  // Cumulative sums in the order of `bins`. Valid until this thread constructs another order.
  Histogram histogram;

  CategoryOrder(const ScanNode& node, const Histogram& group_histogram,
                const FeatureLayout& feature);

 private:
  template <class T>
  void sort_categories(const ScanNode& node, const Histogram& group_histogram,
                       const FeatureLayout& feature);
};

}  // namespace gbdt
