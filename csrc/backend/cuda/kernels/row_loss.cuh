// Applies the shared loss formulas to one row.
#pragma once

#include "backend/cuda/gradient_arguments.hpp"
#include "backend/cuda/kernels/thread_block.cuh"
// Must follow thread_block.cuh.
#include "loss/pointwise_inl.hpp"
#include "loss/softmax_inl.hpp"

namespace gbdt::cuda {

__device__ inline double get_score(const LossInputs& loss, size_t output, size_t row) {
  return loss.scores[output * loss.row_count + row];
}

// One label column is shared by all outputs.
__device__ inline double get_label(const LossInputs& loss, size_t output, size_t row) {
  return loss.labels[(loss.label_column_count > 1 ? output : 0) * loss.row_count + row];
}

__device__ inline double get_weight(const LossInputs& loss, size_t row) {
  return loss.weights != nullptr ? loss.weights[row] : 1;
}

// Returns visit(formula), where `formula` is an instance of a struct of pointwise_inl.hpp.
template <class Visit>
__device__ auto visit_formula(PointwiseFormula formula, const Visit& visit) {
  static_assert(kPointwiseFormulaCount == 7, "each formula needs a case");
  switch (formula) {
    case PointwiseFormula::squared_error:
      return visit(one_lane::SquaredError{});
    case PointwiseFormula::logistic:
      return visit(one_lane::Logistic{});
    case PointwiseFormula::poisson:
      return visit(one_lane::Poisson{});
    case PointwiseFormula::gamma:
      return visit(one_lane::Gamma{});
    case PointwiseFormula::tweedie:
      return visit(one_lane::Tweedie{});
    case PointwiseFormula::huber:
      return visit(one_lane::Huber{});
    default:
      return visit(one_lane::Quantile{});
  }
}

__device__ inline double find_max_score(const LossInputs& loss, size_t row) {
  double max_score = get_score(loss, 0, row);
  for (size_t k = 1; k < loss.output_count; ++k)
    max_score = one_lane::max(get_score(loss, k, row), max_score);
  return max_score;
}

__device__ inline double compute_row_log_normalizer(const LossInputs& loss, size_t row) {
  const double max_score = find_max_score(loss, row);
  double sum = 0;
  for (size_t k = 0; k < loss.output_count; ++k)
    sum += one_lane::compute_shifted_exp(get_score(loss, k, row), max_score);
  return one_lane::compute_log_normalizer(sum, max_score);
}

__device__ inline GradientPair<double> compute_unweighted_derivatives(const GradientInputs& inputs,
                                                                      size_t output, size_t row) {
  const LossInputs& loss = inputs.loss;
  if (inputs.host_gradients != nullptr) {
    const size_t index = output * loss.row_count + row;
    return {inputs.host_gradients[index], inputs.host_hessians[index]};
  }
  const double score = get_score(loss, output, row);
  const double label = get_label(loss, output, row);
  if (loss.family == LossFamily::softmax) {
    return one_lane::compute_softmax_derivatives(
        score, inputs.log_normalizers[row], label,
        loss.has_class_indices ? static_cast<double>(output) : -1, loss.hessian_factor);
  }
  return visit_formula(loss.formula, [&](auto formula) {
    return decltype(formula)::compute_derivatives(score, label, loss.parameters[output]);
  });
}

__device__ inline GradientPair<double> compute_derivatives(const GradientInputs& inputs,
                                                           size_t output, size_t row) {
  const auto [gradient, hessian] = compute_unweighted_derivatives(inputs, output, row);
  const double weight = get_weight(inputs.loss, row);
  return {gradient * weight, hessian * weight};
}

// Equals Loss::compute_losses().
__device__ inline double compute_row_loss(const LossInputs& loss, size_t row) {
  if (loss.family == LossFamily::softmax) {
    double value = compute_row_log_normalizer(loss, row);
    if (loss.has_class_indices)
      return value - get_score(loss, static_cast<size_t>(get_label(loss, 0, row)), row);
    for (size_t k = 0; k < loss.label_column_count; ++k)
      value -= get_label(loss, k, row) * get_score(loss, k, row);
    return value;
  }
  const double output_weight = 1 / static_cast<double>(loss.output_count);
  double value = 0;
  for (size_t k = 0; k < loss.output_count; ++k) {
    value += output_weight * visit_formula(loss.formula, [&](auto formula) {
               return decltype(formula)::compute_loss(get_score(loss, k, row),
                                                      get_label(loss, k, row), loss.parameters[k]);
             });
  }
  return value;
}

}  // namespace gbdt::cuda
