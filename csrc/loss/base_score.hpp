// Fits the base scores: the constant raw scores, one per output, from which boosting starts.
#pragma once

#include <vector>

#include "loss/objective.hpp"

namespace gbdt {

struct BaseScore {
  std::vector<double> scores;
  std::vector<double> mean_hessians;  // per output, at `scores`; the scale of its hessian sums
  double median_weight = 1;           // of the sample weights
};

// Finds the constant scores that minimize `loss`, or uses `fixed_scores` if it is not null. On
// return, `scores` contains those constants plus the offsets, and `loss` is prepared at `scores`.
BaseScore fit_base_score(Loss& loss, const std::vector<double>* fixed_scores, ScoreMatrix& scores,
                         ThreadPool& pool);

// A new loss, prepared at its fitted base scores. `label_info` must outlive it.
struct LossAtBaseScore {
  std::unique_ptr<Loss> loss;
  ScoreMatrix scores;
  BaseScore base_score;

  LossAtBaseScore(const Objective& objective, const LabelInfo& label_info, ThreadPool& pool);
};

// Fits the base scores with a temporary loss constructed from `objective`.
BaseScore fit_base_score(const Objective& objective, const LabelInfo& label_info, ThreadPool& pool);

}  // namespace gbdt
