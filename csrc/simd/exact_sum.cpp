#include "simd/exact_sum.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

#include "runtime/assert.hpp"
#include "runtime/index_range.hpp"
#include "simd/math_kernels.hpp"

namespace gbdt {

ExactSum::ExactSum(double* values, size_t count) {
  GBDT_ASSERT(count <= kBlockRows);
  const MathKernels& kernels = get_kernels<MathKernels>();
  const size_t padded_count = round_up(count, 8);
  std::fill(values + count, values + padded_count, 0.0);
  const double max_magnitude = kernels.find_max_magnitude(values, padded_count);
  if (!(max_magnitude < kOverflowThreshold)) {
    for (const double term : std::span(values, count))
      non_finite_sum_ += std::abs(term) < kOverflowThreshold ? 0 : term * HUGE_VAL;
    return;
  }
  if (max_magnitude == 0) return;
  top_slice_ = get_top_slice(std::ilogb(max_magnitude));
  for (int slice = 0; slice < static_cast<int>(kSliceCount); ++slice) {
    const double unit = std::ldexp(1.0, kSliceBits * (top_slice_ - slice));
    slice_sums_[slice] =
        static_cast<int64_t>(kernels.extract_multiples(values, padded_count, unit) / unit);
  }
}

ExactSum& ExactSum::operator+=(const ExactSum& other) {
  const int top_slice = std::max(top_slice_, other.top_slice_);
  const auto get_aligned_slice = [top_slice](const ExactSum& sum, int slice) {
    const int shift = top_slice - sum.top_slice_;
    return slice < shift ? 0 : sum.slice_sums_[slice - shift];
  };
  for (int slice = kSliceCount; slice-- > 0;)
    slice_sums_[slice] = get_aligned_slice(*this, slice) + get_aligned_slice(other, slice);
  top_slice_ = top_slice;
  non_finite_sum_ += other.non_finite_sum_;
  return *this;
}

// Rounds once, so that the result does not depend on the slice boundaries.
double ExactSum::value() const {
  if (non_finite_sum_ != 0) return non_finite_sum_;
  constexpr __int128_t kRadix = int64_t{1} << kSliceBits;
  const __int128_t high = slice_sums_[0] * kRadix + slice_sums_[1] + (slice_sums_[2] >> kSliceBits);
  const __int128_t low = slice_sums_[2] & (kRadix - 1);
  if (high < kRadix * kRadix && high > -kRadix * kRadix)
    return std::ldexp(static_cast<double>(high * kRadix + low), kSliceBits * (top_slice_ - 2));
  return std::ldexp(static_cast<double>(high | (low != 0 ? 1 : 0)), kSliceBits * (top_slice_ - 1));
}

}  // namespace gbdt
