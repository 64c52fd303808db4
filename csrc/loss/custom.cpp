#include "loss/custom.hpp"

#include <algorithm>
#include <cmath>

namespace gbdt {

CustomLoss::CustomLoss(const LabelInfo& label_info, LossTraits traits,
                       GradientFunction gradient_function, bool is_evaluated)
    : PrecomputedGradientLoss(label_info, traits),
      gradient_function_(std::move(gradient_function)),
      loss_changes_(is_evaluated ? label_info.row_count : 0, 0.0) {}

void CustomLoss::prepare_scores(const ScoreMatrix& scores, ThreadPool& pool) {
  const size_t row_count = label_info().row_count;
  // Trapezoid rule: half of each score change is integrated with the previous gradient, and half
  // with the new gradient.
  const auto accumulate_half_step = [&] {
    for (size_t k = 0; previous_scores_ && k < scores.output_count(); ++k) {
      for (size_t row = 0; row < row_count; ++row) {
        loss_changes_[row] += 0.5 * *gradients_.data_at(k, row) *
                              (*scores.data_at(k, row) - *previous_scores_->data_at(k, row));
      }
    }
  };
  accumulate_half_step();
  gradient_function_(label_info(), scores, gradients_, hessians_, pool);
  accumulate_half_step();
  // Where the loss is concave, the absolute hessian still yields a descent step.
  pool.parallel_for_blocks(row_count, [&](IndexRange block) {
    for (size_t k = 0; k < scores.output_count(); ++k) {
      for (double& hessian : std::span(hessians_.data_at(k, block.begin), block.size()))
        hessian = std::abs(hessian);
    }
  });
  if (loss_changes_.empty()) return;
  if (!previous_scores_) previous_scores_.emplace(row_count, scores.output_count());
  for (size_t k = 0; k < scores.output_count(); ++k)
    std::copy_n(scores.data_at(k, 0), row_count, previous_scores_->data_at(k, 0));
}

void CustomLoss::compute_losses(const ScoreMatrix& /*scores*/, IndexRange block,
                                double* out) const {
  std::copy_n(&loss_changes_[block.begin], block.size(), out);
}

}  // namespace gbdt
