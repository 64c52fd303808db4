// Finds the best split of one feature in one node of a CART tree.
//
// The node's statistics are integers, scaled separately for each node, so the sums to the left of a
// threshold do not depend on how they are computed: by a histogram if there are many rows and bins,
// and otherwise by a branchless comparison of every row with every candidate threshold.
//
// An item is the unit that has statistics: one row, or several rows that have the same bin.
// A channel is one statistic of the items: their weights, their row counts, or one target.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "runtime/types.hpp"
#include "simd/isa.hpp"

namespace gbdt {

// One statistic of the items in [begin, end).
struct StatisticChannel {
  const int32_t* values = nullptr;  // indexed by item
  uint32_t begin = 0;
  uint32_t end = 0;
  int32_t total = 0;
};

// The channels of one node's items.
struct RowStatistics {
  StatisticChannel weights;
  StatisticChannel row_counts;  // `values` is null unless min_samples_leaf exceeds 1
  std::span<const StatisticChannel> targets;
  bool has_class_targets = false;  // each of `targets` holds the weights of one class

  size_t item_count() const { return weights.end; }
};

enum class Criterion : uint8_t {
  squared_error,  // on class indicators, this is Gini impurity
  entropy,
  poisson,
};

struct CartSplitConstraints {
  Criterion criterion = Criterion::squared_error;
  int32_t min_row_count = 1;
  int32_t min_weight = 1;
  int8_t monotone_direction = 0;  // if not 0, the allowed sign of the last target's change in mean
};

// Includes both bounds.
struct BinInterval {
  int32_t low;
  int32_t high;
};

struct CartSplit {
  float proxy_gain = -std::numeric_limits<float>::infinity();  // in the node's integer scale
  int32_t last_left_bin = -1;                                  // negative if no split is allowed
};

// The distance between two channels' prefix sums in a search's scratch memory.
inline constexpr size_t kPrefixSumStride = 256 + 32;

struct CartSplitKernels {
  // The lowest and the highest of `bins`.
  BinInterval (*compute_bin_interval)(const BinIndex* bins, size_t item_count);
  // Evaluates each of `thresholds` as the last left bin; a tie goes to the lowest. `bins` span
  // `bin_interval`, and must be readable to the end of a SIMD vector. `scratch` holds
  // kPrefixSumStride values for the weights, for the row counts and for each target.
  CartSplit (*find_best_split)(const RowStatistics& statistics, const BinIndex* bins,
                               BinInterval bin_interval, BinInterval thresholds,
                               const CartSplitConstraints& constraints, int32_t* scratch);
};
GBDT_DECLARE_KERNELS(CartSplitKernels);

}  // namespace gbdt
