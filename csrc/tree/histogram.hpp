// One node's sums over the bins of one feature group.
//
// A histogram has one integer array for each channel: the row count, and then a hessian and a
// gradient for each of the tree's outputs. Integer sums are exact, so they are independent of the
// summation order, and a parent's histogram minus one child's equals the sibling's. A narrow
// histogram uses 32-bit sums where the node is small enough, which halves the memory and the time
// of every step except the accumulation.
//
// In a cumulative histogram each feature's bins are prefix sums, so its last bin contains the
// node's total.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/index_range.hpp"
#include "runtime/types.hpp"

namespace gbdt {

inline constexpr size_t kVectorBins = 16;  // kernels may access this many bins past a range

inline constexpr size_t kCountChannel = 0;
constexpr size_t get_hessian_channel(size_t output) { return 1 + 2 * output; }
constexpr size_t get_gradient_channel(size_t output) { return 2 + 2 * output; }
constexpr size_t count_channels(size_t output_count) { return 1 + 2 * output_count; }

// The position of one feature's bins in a histogram.
struct FeatureLayout {
  FeatureIndex feature_index;
  uint32_t first_bin;
  uint32_t bin_count;  // including the missing bin, which is last
  bool is_categorical;
};

// The features whose bins a histogram concatenates.
struct HistogramLayout {
  std::vector<FeatureLayout> features;  // sorted by `feature_index`
  size_t bin_count = 0;
  size_t total_bin = 0;  // the bin of a cumulative histogram that contains the node's totals

  // A sparse layout has only numeric features, and lists those that have missing values, so that
  // one scan can cover all of its bins.
  bool is_sparse = false;
  std::vector<uint32_t> features_with_missing;  // indices into `features`
};

struct Histogram {
  std::byte* data = nullptr;
  size_t stride = 0;  // bins from one channel to the next
  size_t channel_count = 0;
  bool is_wide = false;  // sums are int64_t if true, and int32_t otherwise

  static size_t compute_stride(const HistogramLayout& layout) {
    return round_up(layout.bin_count, kVectorBins) + kVectorBins;
  }
  size_t byte_count() const {
    return stride * channel_count * (is_wide ? sizeof(int64_t) : sizeof(int32_t));
  }

  template <class T>
  T* channel_data(size_t channel) const {
    return reinterpret_cast<T*>(data) + channel * stride;
  }

  int64_t at(size_t channel, size_t bin) const {
    return is_wide ? channel_data<int64_t>(channel)[bin] : channel_data<int32_t>(channel)[bin];
  }
};

}  // namespace gbdt
