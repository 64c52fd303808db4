// A user-defined loss, specified by a function that computes its gradients and hessians.
#pragma once

#include <functional>

#include "loss/loss.hpp"

namespace gbdt {

// Writes `gradients` and `hessians` for all rows. Invoked on the calling thread.
using GradientFunction =
    std::function<void(const LabelInfo&, const ScoreMatrix&, ScoreMatrix& gradients,
                       ScoreMatrix& hessians, ThreadPool&)>;

class CustomLoss final : public PrecomputedGradientLoss {
 public:
  // compute_losses() is available only if `is_evaluated` is true.
  CustomLoss(const LabelInfo& label_info, LossTraits traits, GradientFunction gradient_function,
             bool is_evaluated);

  void prepare_scores(const ScoreMatrix& scores, ThreadPool& pool) override;
  // Writes each row's change in loss since the first prepare_scores() call: the line integral of
  // the gradient along the sequence of scores.
  void compute_losses(const ScoreMatrix& scores, IndexRange block, double* out) const override;

 private:
  GradientFunction gradient_function_;
  AlignedBuffer<double> loss_changes_;
  std::optional<ScoreMatrix> previous_scores_;
};

}  // namespace gbdt
