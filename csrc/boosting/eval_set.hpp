// An evaluation set: a dataset whose raw scores are updated after each tree, and on which the
// metrics are computed.
#pragma once

#include <memory>
#include <optional>

#include "boosting/dataset_scores.hpp"
#include "metric/registry.hpp"

namespace gbdt {

class EvalSet {
 public:
  // `loss` is the result of objective.make_evaluation_loss() for this set's labels.
  EvalSet(std::string name, const Objective& objective, std::unique_ptr<Loss> loss,
          DatasetScores& scores)
      : name_(std::move(name)), objective_(objective), loss_(std::move(loss)), scores_(scores) {}

  const std::string& name() const { return name_; }
  size_t row_count() const { return loss_->label_info().row_count; }
  const ScoreMatrix& get_host_scores() { return scores_.get_host_scores(); }

  std::vector<double> compute_metrics(std::span<const Metric> metrics, ThreadPool& pool);
  // Applies the link function to the scores. The result is valid until the next call or round.
  const ScoreMatrix& compute_predictions(ThreadPool& pool);

 private:
  double compute_robust_loss(ThreadPool& pool);

  std::string name_;
  const Objective& objective_;
  std::unique_ptr<Loss> loss_;
  DatasetScores& scores_;
  // The state of the robust loss, which is created on first use: the last member if there are
  // separate targets, and otherwise the first two.
  std::unique_ptr<LabelInfo> clipped_labels_;
  std::unique_ptr<Loss> clipped_loss_;
  std::unique_ptr<RelativeLoss> relative_loss_;
  std::optional<ScoreMatrix> predictions_;
};

}  // namespace gbdt
