#include "loss/loss.hpp"

#include <algorithm>
#include <limits>

namespace gbdt {

double Loss::get_max_delta_step(size_t output) const {
  constexpr double kMaxLogOddsStep = 3;
  constexpr double kMaxLogStep = 1;
  switch (traits_.link) {
    case LinkKind::two_classes:
    case LinkKind::softmax:
    case LinkKind::sigmoid:
      return kMaxLogOddsStep;
    case LinkKind::exp:
      return kMaxLogStep;
    default:
      return traits_.link == LinkKind::mean_and_std && output == 1
                 ? kMaxLogStep
                 : std::numeric_limits<double>::infinity();
  }
}

ScoreMatrix compute_weighted_gradients(const Loss& loss, const ScoreMatrix& scores, size_t output,
                                       ThreadPool& pool) {
  ScoreMatrix derivatives(loss.label_info().row_count, 2);
  pool.parallel_for_blocks(loss.label_info().row_count, [&](IndexRange block) {
    loss.compute_gradients(scores, output, block, derivatives.data_at(0, block.begin),
                           derivatives.data_at(1, block.begin));
    for (const size_t column : {0, 1})
      loss.label_info().apply_weights(block, derivatives.data_at(column, block.begin));
  });
  return derivatives;
}

void PrecomputedGradientLoss::compute_gradients(const ScoreMatrix& /*scores*/, size_t output,
                                                IndexRange block, double* gradients,
                                                double* hessians) const {
  std::copy_n(gradients_.data_at(output, block.begin), block.size(), gradients);
  std::copy_n(hessians_.data_at(output, block.begin), block.size(), hessians);
}

}  // namespace gbdt
