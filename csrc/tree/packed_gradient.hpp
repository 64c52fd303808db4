// The packed gradient: one row's gradient and hessian in 64 bits.
//
//   bits 63..52     51..38     37       36..14     13..0
//        hessian    quantized  outlier  gradient   quantized
//        remainder  gradient   flag     remainder  hessian
//
// A quantized value is value / scale, rounded stochastically so that sums are unbiased. The
// remainder is the rounding error, which leaf values add back.
//
// A packed bin is a sum of packed gradients with only the quantized fields kept and bit 26 set to
// count the row. One integer addition thus accumulates the gradient, the hessian and the count, and
// 4,095 rows fit before a field overflows.
//
// A row whose values exceed the quantized fields is an outlier. Its quantized values are zero, and
// its gradient remainder field is its index in a table of full-width values.
#pragma once

#include <cstdint>

namespace gbdt::packing {

inline constexpr int kGradientShift = 38;
inline constexpr int kCountShift = 26;
inline constexpr int kGradientRemainderShift = 14;
inline constexpr int kHessianRemainderShift = 52;

inline constexpr int kQuantizedBits = 14;
inline constexpr int64_t kGradientBias = 1 << (kQuantizedBits - 1);  // keeps the field non-negative
inline constexpr double kMaxQuantizedGradient = kGradientBias - 2;
inline constexpr double kMaxQuantizedHessian = (1 << kQuantizedBits) - 2;

// A remainder lies between -1 and 1, and is stored as (remainder + 1) * units.
inline constexpr int64_t kGradientRemainderUnits = 1 << 22;
inline constexpr int64_t kHessianRemainderUnits = 1 << 11;

inline constexpr uint64_t kQuantizedMask = (uint64_t{1} << kQuantizedBits) - 1;
inline constexpr uint64_t kOutlierFlag = uint64_t{1} << 37;
inline constexpr uint64_t kCountIncrement = uint64_t{1} << kCountShift;

constexpr uint64_t get_quantized_fields(uint64_t packed_gradient) {
  return packed_gradient & (kQuantizedMask << kGradientShift | kQuantizedMask);
}

constexpr uint64_t to_packed_bin(uint64_t packed_gradient) {
  return get_quantized_fields(packed_gradient) | kCountIncrement;
}

constexpr uint64_t get_gradient_remainder(uint64_t packed_gradient) {
  return (packed_gradient >> kGradientRemainderShift) & (2 * kGradientRemainderUnits - 1);
}

constexpr uint64_t get_hessian_remainder(uint64_t packed_gradient) {
  return packed_gradient >> kHessianRemainderShift;
}

constexpr uint64_t pack_outlier(uint64_t outlier_index) {
  return uint64_t{kGradientBias} << kGradientShift | kOutlierFlag |
         outlier_index << kGradientRemainderShift;
}

constexpr int64_t get_row_count(uint64_t packed_bin) {
  return static_cast<int64_t>((packed_bin >> kCountShift) & 4095);
}
constexpr int64_t get_hessian_sum(uint64_t packed_bin) {
  return static_cast<int64_t>(packed_bin & (kCountIncrement - 1));
}
constexpr int64_t get_gradient_sum(uint64_t packed_bin) {
  return static_cast<int64_t>(packed_bin >> kGradientShift) -
         get_row_count(packed_bin) * kGradientBias;
}

}  // namespace gbdt::packing
