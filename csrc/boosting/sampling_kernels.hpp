// The arithmetic of row sampling, on one block of rows.
#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include "boosting/gradient_plan.hpp"
#include "simd/isa.hpp"

namespace gbdt {

struct SamplingKernels {
  // squares[i] += (gradients[i] * gradient_factor)^2 + (hessians[i] * hessian_factor)^2
  void (*add_squares)(const double* gradients, const double* hessians, ImportanceFactors importance,
                      size_t row_count, double* squares);
  void (*compute_square_roots)(double* values, size_t row_count);
  void (*multiply_elementwise)(double* values, const double* factors, size_t row_count);
  // Returns the number of `norms` with norm * factor >= 1, and the sum of the other norms.
  std::pair<double, double> (*summarize_capped_norms)(std::span<const double> norms, double factor);
};
GBDT_DECLARE_KERNELS(SamplingKernels);

// Writes each row's sampling probability, which is not capped at 1.
inline void compute_sampling_probabilities(GradientBlock& block,
                                           std::span<const ImportanceFactors> importances,
                                           size_t row_count, double* out) {
  const SamplingKernels& kernels = get_kernels<SamplingKernels>();
  std::fill_n(out, row_count, 0);
  for (size_t k = 0; k < importances.size(); ++k) {
    kernels.add_squares(block.gradients(k), block.hessians(k), importances[k], row_count, out);
  }
  kernels.compute_square_roots(out, row_count);
}

// Multiplies each row's gradients and hessians by its weight.
inline void apply_row_weights(GradientBlock& block, size_t output_count, const double* weights,
                              size_t row_count) {
  const SamplingKernels& kernels = get_kernels<SamplingKernels>();
  for (size_t k = 0; k < output_count; ++k) {
    kernels.multiply_elementwise(block.gradients(k), weights, row_count);
    kernels.multiply_elementwise(block.hessians(k), weights, row_count);
  }
}

}  // namespace gbdt
