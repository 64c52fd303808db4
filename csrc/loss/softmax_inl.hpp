// The formulas of the multiclass log loss.
//
// Include it after loss/gradient_pair.hpp, and after simd/begin.hpp or simd/one_lane.hpp.
#pragma once

namespace gbdt::GBDT_TARGET {

// Subtracts the row's maximum score so that exp() cannot overflow.
GBDT_HOST_DEVICE inline Doubles compute_shifted_exp(Doubles score, Doubles max_score) {
  return exp<11>(score - max_score);
}

// Returns log(sum(exp(scores))). `shifted_exp_sum` is the sum of compute_shifted_exp() over the
// classes, in ascending class order.
GBDT_HOST_DEVICE inline Doubles compute_log_normalizer(Doubles shifted_exp_sum, Doubles max_score) {
  return max_score + log(shifted_exp_sum);
}

// If `class_index` is negative, `label` is the class's probability; otherwise it is a class index.
GBDT_HOST_DEVICE inline GradientPair<Doubles> compute_softmax_derivatives(Doubles score,
                                                                          Doubles log_normalizer,
                                                                          Doubles label,
                                                                          double class_index,
                                                                          double hessian_factor) {
  const Doubles probability = exp<7>(score - log_normalizer);
  const Doubles one_hot = label == class_index ? splat<Doubles>(1) : Doubles{};
  return {probability - (class_index < 0 ? label : one_hot),
          hessian_factor * probability * max(1.0 - probability, Doubles{})};
}

}  // namespace gbdt::GBDT_TARGET
