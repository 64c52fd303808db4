// Quantizes a gradient and a hessian into the format of packed_gradient.hpp.
//
// Include it after tree/packed_gradient.hpp, and after simd/begin.hpp or simd/one_lane.hpp.
#pragma once

namespace gbdt::GBDT_TARGET {

struct QuantizedLanes {
  UnsignedLongs quantized;
  UnsignedLongs remainder;
};

// Both fields are returned in the low bits of a double (see kRoundingBias). The caller shifts or
// masks away the high bits.
GBDT_HOST_DEVICE inline QuantizedLanes round_stochastically(Doubles scaled, Doubles dither,
                                                            int64_t bias, int64_t remainder_units) {
  const double origin = kRoundingBias + static_cast<double>(bias);
  const auto units = static_cast<double>(remainder_units);
  const Doubles quantized = scaled + dither + origin;
  const Doubles remainder = min((scaled - (quantized - origin)) * units, splat<Doubles>(units - 1));
  return {reinterpret<UnsignedLongs>(quantized),
          reinterpret<UnsignedLongs>(remainder + (kRoundingBias + units))};
}

// `scaled_gradient` and `scaled_hessian` are in quantized units, and `uniform` is a random number
// in (0, 1). Returns only kOutlierFlag if either value exceeds its field or is NaN.
GBDT_HOST_DEVICE inline UnsignedLongs pack_gradient(Doubles scaled_gradient, Doubles scaled_hessian,
                                                    Doubles uniform) {
  const Doubles dither = uniform - 0.5;
  const QuantizedLanes gradient = round_stochastically(
      scaled_gradient, dither, packing::kGradientBias, packing::kGradientRemainderUnits);
  const QuantizedLanes hessian =
      round_stochastically(scaled_hessian, dither, 0, packing::kHessianRemainderUnits);
  UnsignedLongs packed = hessian.remainder << packing::kHessianRemainderShift |
                         gradient.quantized << packing::kGradientShift |
                         gradient.remainder << packing::kGradientRemainderShift |
                         (hessian.quantized & packing::kQuantizedMask);
  packed = abs(scaled_gradient) <= packing::kMaxQuantizedGradient
               ? packed
               : splat<UnsignedLongs>(packing::kOutlierFlag);
  packed = scaled_hessian <= packing::kMaxQuantizedHessian
               ? packed
               : splat<UnsignedLongs>(packing::kOutlierFlag);
  return packed;
}

}  // namespace gbdt::GBDT_TARGET
