// The accelerated failure time model: log(time) = raw score + scale * error. The loss is the
// negative log-likelihood of the interval from label column 0 to label column 1, or the density's
// if they are equal. A lower bound of 0 is left censoring, and an infinite upper bound is right
// censoring.
#pragma once

#include <array>

#include "loss/loss.hpp"
#include "loss/options.hpp"

namespace gbdt {

class AftLoss final : public Loss {
 public:
  // Replaces the logarithm of an infinite bound, and its negation that of 0.
  static constexpr double kInfiniteLogTime = 1e20;

  AftLoss(const LabelInfo& label_info, AftDistribution distribution, double scale);

  BaseScoreEstimate estimate_base_scores(ThreadPool& pool) const override;
  void compute_gradients(const ScoreMatrix& scores, size_t output, IndexRange block,
                         double* gradients, double* hessians) const override;
  void compute_losses(const ScoreMatrix& scores, IndexRange block, double* out) const override;

 private:
  AftDistribution distribution_;
  double scale_;
  ScoreMatrix log_bounds_;  // the lower bounds, and the upper bounds
};

struct AftBlock {
  size_t row_count;
  const double* scores;
  const double* log_lower_bounds;
  const double* log_upper_bounds;
  double scale;
};

struct AftKernels {
  struct DistributionKernels {
    void (*compute_gradients)(const AftBlock& block, double* gradients, double* hessians);
    void (*compute_losses)(const AftBlock& block, double* out);
  };

  std::array<DistributionKernels, kAftDistributionNames.size()> by_distribution;
};
GBDT_DECLARE_KERNELS(AftKernels);

}  // namespace gbdt
