// Elementary functions, for every target. Included by begin.hpp and one_lane.hpp.
#pragma once

namespace gbdt::GBDT_TARGET {

// Adding this to a double of magnitude below 2^51 rounds it to an integer, and leaves that integer
// in the low bits of the sum. Before AVX-512 there is no instruction for the conversion.
inline constexpr double kRoundingBias = 0x1.8p52;

// Rounds `value` to a multiple of `unit`, which is a power of two above 2^-51 times its magnitude.
GBDT_HOST_DEVICE inline Doubles round_to_multiple(Doubles value, double unit) {
  const double bias = kRoundingBias * unit;
  return (value + bias) - bias;
}

template <int N>
inline constexpr double kInverseFactorial = kInverseFactorial<N - 1> / N;
template <>
inline constexpr double kInverseFactorial<0> = 1;

// Evaluates 1 / Power! + square / (Power + 2)! + square^2 / (Power + 4)! + ... by Horner's method,
// up to the factorial of at most Degree.
template <int Power, int Degree>
GBDT_HOST_DEVICE inline Doubles sum_exp_series(Doubles square) {
  if constexpr (Power + 2 > Degree) {
    return splat<Doubles>(kInverseFactorial<Power>);
  } else {
    return sum_exp_series<Power + 2, Degree>(square) * square + kInverseFactorial<Power>;
  }
}

// Computes e^x from its Taylor series: degree 13 is accurate to the last bit or two, and degree 7
// to 1e-8. std::exp differs between C libraries, which would make models differ.
template <int Degree = 13>
GBDT_HOST_DEVICE inline Doubles exp(Doubles x) {
  constexpr double kLn2High = 0x1.62e42feep-1;  // its product with any `exponent` is exact
  constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
  x = clamp(x, -708.0, 709.0);
  const Doubles biased_exponent = x * 0x1.71547652b82fep0 + (kRoundingBias + 1023);
  const Doubles exponent = biased_exponent - (kRoundingBias + 1023);
  const Doubles remainder = x - exponent * kLn2High - exponent * kLn2Low;
  // Evaluating the odd and even terms separately halves the length of the dependency chain.
  const Doubles square = remainder * remainder;
  const Doubles even = sum_exp_series<0, Degree>(square);
  const Doubles odd = sum_exp_series<1, Degree>(square);
  return (even + odd * remainder) *
         reinterpret<Doubles>(reinterpret<UnsignedLongs>(biased_exponent) << 52);
}

// Evaluates 2 / Power + 2 square / (Power + 2) + ... by Horner's method, up to the divisor Degree.
template <int Power, int Degree>
GBDT_HOST_DEVICE inline Doubles sum_log_series(Doubles square) {
  if constexpr (Power > Degree) {
    return Doubles{};
  } else {
    return sum_log_series<Power + 2, Degree>(square) * square + 2.0 / Power;
  }
}

// Computes the natural logarithm of a positive normal number, from the series of atanh.
GBDT_HOST_DEVICE inline Doubles log(Doubles x) {
  constexpr uint64_t kOneBits = 0x3FF0000000000000;
  constexpr uint64_t kSqrtHalfBits = 0x3FE6A09E667F3BCD;
  const UnsignedLongs bits = reinterpret<UnsignedLongs>(x);
  // Chosen so that `mantissa` is in [0.707, 1.414).
  const UnsignedLongs biased_exponent = (bits + (kOneBits - kSqrtHalfBits)) >> 52;
  const auto mantissa = reinterpret<Doubles>(bits - (biased_exponent << 52) + kOneBits);
  const Doubles exponent =
      reinterpret<Doubles>(biased_exponent | 0x4330000000000000) - (0x1p52 + 1023);
  const Doubles ratio = (mantissa - 1.0) / (mantissa + 1.0);
  const Doubles series = sum_log_series<1, 21>(ratio * ratio);
  return exponent * 0x1.62e42fefa39efp-1 + series * ratio;
}

GBDT_HOST_DEVICE inline Doubles sigmoid(Doubles x) { return 1.0 / (1.0 + exp(-x)); }

}  // namespace gbdt::GBDT_TARGET
