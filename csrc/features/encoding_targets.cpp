#include "features/encoding_targets.hpp"

#include <cmath>

#include "loss/score_passes.hpp"
#include "runtime/random.hpp"

namespace gbdt {

EncodingTargets compute_encoding_targets(const Loss& loss, const ScoreMatrix& base_scores,
                                         ThreadPool& pool) {
  const size_t row_count = loss.label_info().row_count;
  const size_t output_count = base_scores.output_count();
  const size_t width = get_encoding_width(output_count);
  EncodingTargets targets{ScoreMatrix(row_count, width), ScoreMatrix(row_count, width)};
  for (size_t output = 0; output < output_count; ++output) {
    const ScoreMatrix derivatives = compute_weighted_gradients(loss, base_scores, output, pool);
    const GradientTotals totals = sum_gradients(loss, base_scores, output, pool);
    const auto add_to_component = [&](size_t component, double gradient_factor,
                                      double hessian_factor) {
      const auto add_scaled = [&](size_t source, double total, double factor, ScoreMatrix& sums) {
        if (!(total > 0 && std::isfinite(total))) return;
        for (size_t row = 0; row < row_count; ++row)
          *sums.data_at(component, row) += *derivatives.data_at(source, row) / total * factor;
      };
      add_scaled(0, totals.absolute_gradient_sum, gradient_factor, targets.gradients);
      add_scaled(1, totals.sums.hessian, hessian_factor, targets.hessians);
    };
    if (width == output_count) {
      add_to_component(output, 1, 1);
      continue;
    }
    const double fraction = 1 / static_cast<double>(output_count);
    for (size_t component = 0; component < width; ++component) {
      const double direction = 2 * sample_uniform(derive_seed(0, component), output) - 1;
      add_to_component(component, direction * fraction, fraction);
    }
  }
  return targets;
}

}  // namespace gbdt
