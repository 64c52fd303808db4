// The one-lane target: compiles the *_inl.hpp headers with built-in arithmetic types. Include it
// instead of begin.hpp. Unlike the `scalar` target it has no GCC vector type, which nvcc rejects in
// device code.
//
// An *_inl.hpp header has the formulas that every back end must evaluate to the same bits. It is
// included after the target, marks its functions GBDT_HOST_DEVICE, and uses only operators and the
// names in this file. The compiler must not fuse a multiplication with an addition: pass
// -ffp-contract=off, or --fmad=false to nvcc.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>

#define GBDT_TARGET one_lane

#ifdef __CUDACC__
#define GBDT_HOST_DEVICE __host__ __device__
#else
#define GBDT_HOST_DEVICE
#endif

// Each definition is equivalent to one lane of the definition in vector.hpp.
namespace gbdt::one_lane {

using Ints = int32_t;
using UnsignedInts = uint32_t;
using Floats = float;
using UnsignedLongs = uint64_t;
using Doubles = double;

template <class T>
GBDT_HOST_DEVICE inline T splat(T value) {
  return value;
}

template <class To, class From>
GBDT_HOST_DEVICE inline To convert(From value) {
  return static_cast<To>(value);
}

// Uses memcpy because std::bit_cast is not a device function.
template <class To, class From>
GBDT_HOST_DEVICE inline To reinterpret(From value) {
  static_assert(sizeof(To) == sizeof(From));
  To result;
  std::memcpy(&result, &value, sizeof result);
  return result;
}

// Unlike fmin and fmax, these return `b` if either operand is NaN.
template <class T>
GBDT_HOST_DEVICE inline T min(T a, T b) {
  return a < b ? a : b;
}

template <class T>
GBDT_HOST_DEVICE inline T max(T a, T b) {
  return a > b ? a : b;
}

template <class T>
GBDT_HOST_DEVICE inline T clamp(T value, T low, T high) {
  return min(high, max(low, value));
}

GBDT_HOST_DEVICE inline double abs(double value) {
  return reinterpret<double>(reinterpret<uint64_t>(value) & (~uint64_t{0} >> 1));
}

}  // namespace gbdt::one_lane

#include "simd/math_inl.hpp"
