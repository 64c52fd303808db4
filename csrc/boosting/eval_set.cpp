#include "boosting/eval_set.hpp"

namespace gbdt {

std::vector<double> EvalSet::compute_metrics(std::span<const Metric> metrics, ThreadPool& pool) {
  // The sorting link changes which quantile a score estimates, so the loss uses the predictions.
  const bool has_sorting_link = loss_->traits().link == LinkKind::sorted;
  const ScoreMatrix* predictions = nullptr;
  const auto get_predictions = [&]() -> const ScoreMatrix& {
    if (predictions == nullptr) predictions = &compute_predictions(pool);
    return *predictions;
  };
  std::vector<double> values;
  for (const Metric& metric : metrics) {
    if (metric.is_robust_loss) {
      values.push_back(compute_robust_loss(pool));
    } else if (metric.function) {
      const std::optional<double> value = scores_.compute_metric(metric.elementwise, *loss_);
      values.push_back(value ? *value
                             : metric.function(loss_->label_info(), get_predictions(), pool));
    } else {
      const double mean_loss = has_sorting_link ? compute_mean_loss(*loss_, get_predictions(), pool)
                                                : scores_.compute_mean_loss(*loss_, pool);
      values.push_back(objective_.descriptor.metric_factor * mean_loss);
    }
  }
  return values;
}

double EvalSet::compute_robust_loss(ThreadPool& pool) {
  const LabelInfo& label_info = loss_->label_info();
  if (has_separate_targets(objective_, label_info)) {
    if (!relative_loss_)
      relative_loss_ = std::make_unique<RelativeLoss>(objective_, label_info, pool);
    return relative_loss_->compute_value(get_host_scores(), pool);
  }
  if (!clipped_loss_) {
    clipped_labels_ =
        std::make_unique<LabelInfo>(clip_labels(label_info, objective_.label_clips, pool));
    clipped_loss_ = objective_.make_evaluation_loss(*clipped_labels_);
  }
  return objective_.descriptor.metric_factor * scores_.compute_mean_loss(*clipped_loss_, pool);
}

const ScoreMatrix& EvalSet::compute_predictions(ThreadPool& pool) {
  const LossTraits& traits = loss_->traits();
  if (traits.link == LinkKind::identity) return get_host_scores();
  const size_t output_count = get_link_output_count(traits.link, traits.output_count);
  ScoreMatrix& predictions =
      predictions_ ? *predictions_ : predictions_.emplace(row_count(), output_count);
  apply_link(traits.link, get_host_scores(), row_count(), predictions, pool);
  return predictions;
}

}  // namespace gbdt
