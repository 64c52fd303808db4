// The robust loss: the early stopping metric when the ordinary loss would be dominated by a few
// rows or by the target with the largest scale.
//
// It is the loss on the clipped labels. With several targets, it is the mean over targets of that
// loss divided by its value at the first evaluation.
#pragma once

#include <deque>

#include "loss/objective.hpp"
#include "metric/registry.hpp"

namespace gbdt {

// Returns the robust loss, if it differs from the ordinary loss, followed by the ordinary loss.
std::vector<Metric> get_default_metrics(const Objective& objective, const LabelInfo& label_info);

// Returns `metrics` without the robust loss, which can only be the first.
inline std::span<const Metric> skip_robust_loss(std::span<const Metric> metrics) {
  return metrics.subspan(!metrics.empty() && metrics[0].is_robust_loss ? 1 : 0);
}

// Whether there are several regression targets with one output each.
bool has_separate_targets(const Objective& objective, const LabelInfo& label_info);

// The robust loss of separate targets.
class RelativeLoss {
 public:
  RelativeLoss(const Objective& objective, const LabelInfo& label_info, ThreadPool& pool);

  double compute_value(const ScoreMatrix& raw_scores, ThreadPool& pool);

 private:
  std::deque<LabelInfo> label_infos_;  // one per target
  std::vector<std::unique_ptr<Loss>> losses_;
  std::vector<double> initial_values_;
};

// Prepares `loss` at `raw_scores`, and returns the weighted mean of its per-row values.
double compute_mean_loss(Loss& loss, const ScoreMatrix& raw_scores, ThreadPool& pool);

}  // namespace gbdt
