#include "metric/robust_loss.hpp"

#include <algorithm>

namespace gbdt {

bool has_separate_targets(const Objective& objective, const LabelInfo& label_info) {
  return label_info.labels.size() > 1 && objective.descriptor.task == Task::regression &&
         objective.descriptor.label_kind == LabelKind::targets && !objective.descriptor.is_custom;
}

std::vector<Metric> get_default_metrics(const Objective& objective, const LabelInfo& label_info) {
  const std::string name(objective.descriptor.metric_name);
  std::vector<Metric> metrics;
  const bool is_relative = has_separate_targets(objective, label_info);
  if (is_relative || !objective.label_clips.empty())
    metrics.push_back({.name = (is_relative ? "relative_" : "clipped_") + name,
                       .function = {},
                       .is_robust_loss = true});
  metrics.push_back(find_metric(name, objective.descriptor, objective.get_traits(label_info), true,
                                objective.options.label_gain));
  return metrics;
}

double compute_mean_loss(Loss& loss, const ScoreMatrix& raw_scores, ThreadPool& pool) {
  loss.prepare_scores(raw_scores, pool);
  return loss.label_info().compute_weighted_mean(
      pool, [&](IndexRange block, double* out) { loss.compute_losses(raw_scores, block, out); });
}

RelativeLoss::RelativeLoss(const Objective& objective, const LabelInfo& label_info,
                           ThreadPool& pool) {
  GBDT_ASSERT(has_separate_targets(objective, label_info));
  const LabelInfo clipped = clip_labels(label_info, objective.label_clips, pool);
  for (size_t k = 0; k < label_info.labels.size(); ++k) {
    LabelInfo& single_target = label_infos_.emplace_back(clip_labels(clipped, {}, pool));
    single_target.labels = {clipped.labels[k]};
    Objective single_objective = objective;
    if (!objective.options.huber_deltas.empty())
      single_objective.options.huber_deltas = {objective.options.huber_deltas[k]};
    losses_.push_back(single_objective.make_evaluation_loss(single_target));
  }
}

double RelativeLoss::compute_value(const ScoreMatrix& raw_scores, ThreadPool& pool) {
  const size_t row_count = label_infos_[0].row_count;
  ScoreMatrix target_scores(row_count, 1);
  double sum = 0;
  for (size_t k = 0; k < losses_.size(); ++k) {
    std::copy_n(raw_scores.data_at(k, 0), row_count, target_scores.data_at(0, 0));
    const double value = compute_mean_loss(*losses_[k], target_scores, pool);
    if (k == initial_values_.size()) initial_values_.push_back(value);
    sum += initial_values_[k] > 0 ? value / initial_values_[k] : 1;
  }
  return sum / static_cast<double>(losses_.size());
}

}  // namespace gbdt
