// The negative Cox partial log-likelihood, with Breslow's method for ties. Label column 0 is the
// time and column 1 is the event indicator (0 if censored). The raw score is the log hazard ratio.
#pragma once

#include <vector>

#include "loss/loss.hpp"

namespace gbdt {

class CoxLoss final : public Loss {
 public:
  explicit CoxLoss(const LabelInfo& label_info);

  // The loss is invariant to a constant shift of the scores.
  BaseScoreEstimate estimate_base_scores(ThreadPool& /*pool*/) const override {
    return {.scores = {0}, .is_optimal = true};
  }
  void prepare_scores(const ScoreMatrix& scores, ThreadPool& pool) override;
  void compute_gradients(const ScoreMatrix& scores, size_t output, IndexRange block,
                         double* gradients, double* hessians) const override;
  void compute_losses(const ScoreMatrix& scores, IndexRange block, double* out) const override;

 private:
  // A period is the interval from one distinct event time to the next. Period 0 precedes the first
  // event.
  AlignedBuffer<uint32_t> period_indices_;  // by row
  std::vector<double> event_weights_;       // by period: weight of the events at its start
  std::vector<double> risk_set_sums_;       // by period: weighted hazard ratios of the rows at risk
  std::vector<double> cumulative_hazards_;  // by period: cumulative baseline hazard
  AlignedBuffer<double> hazard_ratios_;     // by row: exp(score)
};

}  // namespace gbdt
