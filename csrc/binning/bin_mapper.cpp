#include "binning/bin_mapper.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

#include "runtime/assert.hpp"

namespace gbdt {
namespace {

// Returns the largest T that is at most `threshold`, which partitions the values of T identically.
template <class T>
T round_threshold_down(double threshold) {
  const auto nearest = static_cast<T>(threshold);
  if constexpr (std::is_same_v<T, double>) {
    return nearest;
  } else {
    // A branchless nextafter towards -infinity. A zero that exceeds `threshold` is always -0.
    const auto bits = std::bit_cast<int32_t>(nearest);
    return std::bit_cast<T>(bits - (((bits >> 31) | 1) & -int32_t{nearest > threshold}));
  }
}

template <class T>
ThresholdSearchTree<T> build_search_tree(std::span<const double> thresholds) {
  const size_t depth = std::bit_width(thresholds.size());
  constexpr size_t kPaddingCount = 128 / sizeof(T);  // a vector lookup reads 128 bytes
  std::vector<T> nodes((size_t{1} << depth) + kPaddingCount, std::numeric_limits<T>::infinity());
  for (size_t rank = 1; rank <= thresholds.size(); ++rank) {
    const size_t height = std::countr_zero(rank);
    nodes[((size_t{1} << depth) + rank) >> (height + 1)] =
        round_threshold_down<T>(thresholds[rank - 1]);
  }
  return {.nodes = std::move(nodes),
          .depth = depth,
          .missing_bin = static_cast<BinIndex>(thresholds.size() + 1)};
}

}  // namespace

std::vector<double> make_category_thresholds(size_t category_count) {
  std::vector<double> thresholds(category_count);
  for (size_t id = 0; id < category_count; ++id) thresholds[id] = static_cast<double>(id) + 0.5;
  return thresholds;
}

BinMapper::BinMapper(std::span<const double> thresholds)
    : float_tree_(build_search_tree<float>(thresholds)),
      double_tree_(build_search_tree<double>(thresholds)) {
  GBDT_ASSERT(thresholds.size() <= kMaxThresholds && std::ranges::is_sorted(thresholds));
}

BinIndex BinMapper::map_to_bins(double value) const {
  size_t node = 1;
  for (size_t depth = 0; depth < double_tree_.depth; ++depth) {
    node = 2 * node + (value > double_tree_.nodes[node] ? 1 : 0);
  }
  return std::isnan(value) ? double_tree_.missing_bin : node - (size_t{1} << double_tree_.depth);
}

void BinMapper::map_to_bins(const float* values, size_t count, BinIndex* bins) const {
  get_kernels<BinMapperKernels>().search_floats(float_tree_, values, count, bins);
}

void BinMapper::map_to_bins(const double* values, size_t count, BinIndex* bins) const {
  get_kernels<BinMapperKernels>().search_doubles(double_tree_, values, count, bins);
}

}  // namespace gbdt
