// A sum of quantized gradients that includes the quantization remainders. It is an integer sum, so
// it is independent of the summation order.
#pragma once

#include <cstdint>

#include "tree/packed_gradient.hpp"
#include "tree/quantization_scale.hpp"

namespace gbdt {

struct FixedPointSum {
  GradientPair<int64_t> quantized;
  GradientPair<int64_t> remainder;

  constexpr FixedPointSum& operator+=(const FixedPointSum& other) {
    quantized += other.quantized;
    remainder += other.remainder;
    return *this;
  }

  GradientPair<double> dequantize(QuantizationScale scale) const {
    const auto to_double = [](int64_t integer_part, int64_t numerator, int64_t denominator) {
      return static_cast<double>(integer_part) +
             static_cast<double>(numerator) / static_cast<double>(denominator);
    };
    return {to_double(quantized.gradient, remainder.gradient, packing::kGradientRemainderUnits) *
                scale.gradient,
            to_double(quantized.hessian, remainder.hessian, packing::kHessianRemainderUnits) *
                scale.hessian};
  }
};

}  // namespace gbdt
