// The formulas of gradient-based sampling.
//
// Include it after boosting/importance_factors.hpp, and after simd/begin.hpp or simd/one_lane.hpp.
#pragma once

namespace gbdt::GBDT_TARGET {

// A row's sampling probability is the square root of this sum over the tree's outputs, in order.
GBDT_HOST_DEVICE inline Doubles add_squared_importance(Doubles sum, Doubles gradient,
                                                       Doubles hessian,
                                                       ImportanceFactors importance) {
  const Doubles scaled_gradient = gradient * importance.gradient_factor;
  const Doubles scaled_hessian = hessian * importance.hessian_factor;
  return sum + scaled_gradient * scaled_gradient + scaled_hessian * scaled_hessian;
}

// Returns the inverse of `probability` capped at 1 if the row is sampled, and otherwise 0.
GBDT_HOST_DEVICE inline Doubles compute_importance_weight(Doubles probability, Doubles uniform) {
  const Doubles capped_probability = min(splat<Doubles>(1), probability);
  return uniform >= capped_probability ? Doubles{} : 1.0 / capped_probability;
}

}  // namespace gbdt::GBDT_TARGET
