// One output's proxy gain of a split, from the quantized sums of its children.
//
// Include it after tree/split_scan.hpp, and after simd/begin.hpp or simd/one_lane.hpp.
#pragma once

namespace gbdt::GBDT_TARGET {

inline constexpr float kInvalidGain = -std::numeric_limits<float>::infinity();

// Requires ScanNode::is_unconstrained. Without an L1 penalty the children's centered gradients have
// a fixed sum, so the right one follows from the left (its sign is irrelevant), and one division
// suffices.
GBDT_HOST_DEVICE inline Floats compute_unconstrained_gain(const ScanNode::Output& output,
                                                          Floats left_gradient_sum,
                                                          Floats left_hessian_sum,
                                                          Floats right_hessian_sum) {
  const Floats left_hessian = left_hessian_sum * output.scale + output.l2;
  const Floats right_hessian = right_hessian_sum * output.scale + output.l2;
  const Floats left_gradient = left_gradient_sum * output.scale - output.center * left_hessian;
  const Floats right_gradient = left_gradient + output.center * output.l2;
  return (left_gradient * left_gradient * right_hessian +
          right_gradient * right_gradient * left_hessian) /
         (left_hessian * right_hessian);
}

struct ChildResult {
  Floats newton_step;
  Floats gain;
};

GBDT_HOST_DEVICE inline ChildResult evaluate_child(const ScanNode::Output& output,
                                                   GradientPair<Floats> sums) {
  const Floats gradient = sums.gradient * output.scale;
  const Floats regularized_hessian = sums.hessian * output.scale + output.l2;
  const Floats penalty = clamp(gradient, -output.l1, output.l1);
  const Floats centered_gradient = gradient - penalty - output.center * regularized_hessian;
  const Floats newton_step =
      clamp(centered_gradient / regularized_hessian, output.min_step, output.max_step);
  return {newton_step, newton_step * (2 * centered_gradient - regularized_hessian * newton_step) -
                           2 * output.center * penalty};
}

// Returns kInvalidGain if the split violates `monotone_direction` (see ScanRange).
GBDT_HOST_DEVICE inline Floats compute_constrained_gain(const ScanNode::Output& output,
                                                        GradientPair<Floats> left_sums,
                                                        GradientPair<Floats> right_sums,
                                                        float monotone_direction) {
  const ChildResult left = evaluate_child(output, left_sums);
  const ChildResult right = evaluate_child(output, right_sums);
  const Floats gain = output.weight * (left.gain + right.gain);
  return monotone_direction * (left.newton_step - right.newton_step) < 0
             ? splat<Floats>(kInvalidGain)
             : gain;
}

}  // namespace gbdt::GBDT_TARGET
