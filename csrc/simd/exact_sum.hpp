// A reproducible sum of doubles, which depends neither on their order nor on their grouping.
//
// Each term is split into 40-bit slices at fixed bit positions, and each slice is summed exactly.
// Only the three highest slices that the largest term reaches are kept, so the error of a term is
// below 2^-80 of the largest term (after Demmel and Nguyen 2015).
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace gbdt {

class ExactSum {
 public:
  static constexpr size_t kSliceCount = 3;
  static constexpr int kSliceBits = 40;
  // A term that is not below this magnitude makes the sum infinite or NaN.
  static constexpr double kOverflowThreshold = 0x1p998;

  // Returns the highest slice of a term whose std::ilogb is `exponent`.
  static constexpr int get_top_slice(int exponent) {
    // The offset of 30 slices keeps the dividend positive, so that the division rounds down.
    const int slice = (exponent + 1 + 30 * kSliceBits) / kSliceBits - 30;
    return slice > kMinTopSlice ? slice : kMinTopSlice;
  }

  ExactSum() = default;
  // Sums at most kBlockRows values. Overwrites the first round_up(count, 8) elements of `values`.
  ExactSum(double* values, size_t count);
  // Takes the sums of the slices from `top_slice` downward, each in the units of its slice.
  ExactSum(int top_slice, std::array<int64_t, kSliceCount> slice_sums)
      : top_slice_(top_slice), slice_sums_{slice_sums[0], slice_sums[1], slice_sums[2]} {}

  ExactSum& operator+=(const ExactSum& other);
  double value() const;

 private:
  static constexpr int kMinTopSlice = -24;

  int top_slice_ = kMinTopSlice;  // slice_sums_[0] is in units of 2^(kSliceBits * top_slice_)
  std::array<__int128_t, kSliceCount> slice_sums_{};
  double non_finite_sum_ = 0;  // of the terms that are NaN, infinite or close to overflow
};

}  // namespace gbdt
