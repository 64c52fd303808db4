// Maps values to one-byte bin indices by searching sorted thresholds. With t thresholds, the bin of
// a value is the number of thresholds below it, 0 to t, and the bin of NaN is t + 1. Therefore
// `value <= thresholds[b]` exactly when `bin <= b`. Training and prediction both run on bins.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/column.hpp"
#include "runtime/types.hpp"

namespace gbdt {

inline constexpr size_t kMaxThresholds = 254;

// Returns thresholds that map each category id to the bin of the same index.
std::vector<double> make_category_thresholds(size_t category_count);

// Thresholds as a complete binary search tree in breadth-first (Eytzinger) order, from index 1. The
// thresholds at one depth are contiguous, so they fit in vector registers.
template <class T>
struct ThresholdSearchTree {
  std::vector<T> nodes;
  size_t depth = 0;
  BinIndex missing_bin = 0;
};

class BinMapper {
 public:
  explicit BinMapper(std::span<const double> thresholds);

  // `values` and `bins` must both be padded to a multiple of 64 elements.
  void map_to_bins(const float* values, size_t count, BinIndex* bins) const;
  void map_to_bins(const double* values, size_t count, BinIndex* bins) const;

  BinIndex map_to_bins(double value) const;

 private:
  ThresholdSearchTree<float> float_tree_;
  ThresholdSearchTree<double> double_tree_;
};

struct BinMapperKernels {
  void (*search_floats)(const ThresholdSearchTree<float>& tree, const float* values, size_t count,
                        BinIndex* bins);
  void (*search_doubles)(const ThresholdSearchTree<double>& tree, const double* values,
                         size_t count, BinIndex* bins);
};
GBDT_DECLARE_KERNELS(BinMapperKernels);

}  // namespace gbdt
