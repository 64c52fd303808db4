// Quantizes the outliers: the rows whose gradient or hessian exceeds the fields of
// packed_gradient.hpp. These rules affect the model, so every back end must apply them.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/error.hpp"
#include "tree/fixed_point_sum.hpp"

namespace gbdt {

inline constexpr double kMaxQuantizedOutlierSum = 0x1p60;

// Whether a sum of such `derivatives` is finite.
constexpr bool is_summable(GradientPair<double> derivatives) {
  constexpr double kMaxDerivative = 1e280;
  return std::max(derivatives.gradient, -derivatives.gradient) + derivatives.hessian <
         kMaxDerivative;
}

[[noreturn]] inline void throw_non_finite_gradient(size_t row) {
  throw_input_error("a gradient or hessian is not finite in row ", ErrorRow{row},
                    " of the training set. If the loss is correct, training has diverged: lower "
                    "learning_rate or raise l2_regularization");
}

// A constexpr std::llrint, which device code can call.
constexpr int64_t round_half_to_even(double value) {
  const double bias = value < 0 ? -0x1p52 : 0x1p52;
  const bool is_integral = value <= -0x1p52 || value >= 0x1p52;
  return static_cast<int64_t>(is_integral ? value : (value + bias) - bias);
}

// Rounds to the nearest integers instead of stochastically. Requires is_summable(derivatives).
constexpr FixedPointSum round_outlier(GradientPair<double> derivatives, QuantizationScale scale) {
  const auto round_to_nearest = [](double scaled, int64_t remainder_units) {
    const double limit = kMaxQuantizedOutlierSum;
    const double clamped = std::clamp(scaled, -limit, limit);
    const int64_t quantized = round_half_to_even(clamped);
    const int64_t remainder = round_half_to_even((clamped - static_cast<double>(quantized)) *
                                                 static_cast<double>(remainder_units));
    return std::pair(quantized, remainder);
  };
  const auto [gradient, gradient_remainder] =
      round_to_nearest(derivatives.gradient / scale.gradient, packing::kGradientRemainderUnits);
  const auto [hessian, hessian_remainder] =
      round_to_nearest(derivatives.hessian / scale.hessian, packing::kHessianRemainderUnits);
  return {.quantized = {gradient, hessian}, .remainder = {gradient_remainder, hessian_remainder}};
}

// Throws an InputError that names `row` unless is_summable(derivatives).
inline FixedPointSum quantize_outlier(GradientPair<double> derivatives, QuantizationScale scale,
                                      size_t row) {
  if (!is_summable(derivatives)) throw_non_finite_gradient(row);
  return round_outlier(derivatives, scale);
}

// Returns whether the quantized sum of `outlier_count` values up to `max_magnitude` is at most
// kMaxQuantizedOutlierSum. If not, increases `scale` to powers of two for which it is, and the
// caller must quantize every row again.
inline bool ensure_scale_fits_outliers(QuantizationScale& scale, double outlier_count,
                                       GradientPair<double> max_magnitude) {
  const auto ensure_fits = [&](double& unit, double magnitude) {
    const double total = outlier_count * magnitude;
    const bool fits = total <= kMaxQuantizedOutlierSum * unit;
    if (!fits) unit = std::ldexp(1.0, std::ilogb(total / kMaxQuantizedOutlierSum) + 2);
    return fits;
  };
  const bool gradients_fit = ensure_fits(scale.gradient, max_magnitude.gradient);
  const bool hessians_fit = ensure_fits(scale.hessian, max_magnitude.hessian);
  return gradients_fit && hessians_fit;
}

}  // namespace gbdt
