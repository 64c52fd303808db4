// The negative log-likelihood of a heteroscedastic normal distribution. Output 0 is the mean, and
// output 1 is the logarithm of the standard deviation.
#pragma once

#include "loss/loss.hpp"

namespace gbdt {

class GaussianLoss final : public PrecomputedGradientLoss {
 public:
  // `min_std` is a lower bound on the standard deviation, so that an exact fit has a finite loss.
  GaussianLoss(const LabelInfo& label_info, double min_std);

  BaseScoreEstimate estimate_base_scores(ThreadPool& pool) const override;
  void prepare_scores(const ScoreMatrix& scores, ThreadPool& pool) override;
  void compute_losses(const ScoreMatrix& scores, IndexRange block, double* out) const override;

 private:
  double min_std_;
};

}  // namespace gbdt
