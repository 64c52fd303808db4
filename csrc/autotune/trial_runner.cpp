#include "autotune/trial_runner.hpp"

#include <algorithm>
#include <cmath>

#include "autotune/trial_rows.hpp"
#include "model/importance.hpp"
#include "training_data/cv_folds.hpp"

namespace gbdt {
namespace {

constexpr size_t kTrialEarlyStoppingRounds = 12;

// Scales each output's split gains to sum to 1, so that the column ranking does not depend on the
// scales of the targets.
void normalize_gains(Model& model) {
  for (Node& node : model.nodes) {
    auto* ensemble = std::get_if<EnsembleNode>(&node);
    if (ensemble == nullptr) continue;
    std::vector<double> gain_sums(ensemble->output_count());
    for (const Tree& tree : ensemble->trees) {
      for (const Tree::Split& split : tree.splits) gain_sums[tree.first_output] += split.gain;
    }
    for (Tree& tree : ensemble->trees) {
      for (Tree::Split& split : tree.splits) split.gain /= gain_sums[tree.first_output];
    }
  }
}

}  // namespace

void add_fold_rotations(std::span<const ArithmeticNode> rotations, CVFolds& folds,
                        ThreadPool& pool) {
  for (size_t fold_index = 0; fold_index < folds.subsets.size(); ++fold_index)
    add_rotations(rotations, fold_index, folds.subsets[fold_index].training, pool);
}

TrialRunner::TrialRunner(const TrainingInput& training_input, const BinnedSubset& full_dataset,
                         std::span<const CVSplit> splits, size_t max_row_count,
                         const Objective& objective, double timeout_seconds,
                         const ExecutionContext& context)
    : training_input_(training_input),
      objective_(objective),
      clock_(full_dataset.label_info.row_distribution),
      timeout_seconds_(timeout_seconds),
      context_(context) {
  const std::vector<RowIndex> sampled_rows = sample_trial_rows(full_dataset, splits, max_row_count);
  subset_ = full_dataset.select_rows(training_input, sampled_rows, context.pool);
  subset_.load_raw_table(training_input, context.pool);
  for (const CVSplit& split : splits) {
    splits_.push_back(
        {get_sample_indices(split.training_rows, sampled_rows, subset_.label_info.row_distribution),
         get_sample_indices(split.validation_rows, sampled_rows,
                            subset_.label_info.row_distribution)});
  }
  if (training_input.row_distribution) allgather_trial_rows(training_input_, subset_);
}

std::optional<TrialResult> TrialRunner::run_trial(const TrialConfig& config, size_t max_round_count,
                                                  ThreadPool& pool) const {
  const auto is_timed_out = [this](auto&&... /*progress*/) {
    return clock_.has_exceeded(timeout_seconds_);
  };
  if (is_timed_out()) return std::nullopt;
  BinnedSubset trial_subset = subset_.clone(training_input_);
  add_derived_features(config.derived_features, trial_subset, {}, pool);
  CVFolds folds = make_folds(training_input_, std::move(trial_subset), splits_, std::nullopt, pool);
  add_fold_rotations(config.derived_features.rotations, folds, pool);
  const Metric loss_metric = get_default_metrics(objective_, subset_.label_info).front();
  const LoopConfig loop_config{.max_rounds = max_round_count * get_round_factor(config),
                               .early_stopping_rounds = kTrialEarlyStoppingRounds,
                               .metrics = {loss_metric},
                               .on_round_end = is_timed_out};
  TrainingResult result = run_boosting_loop(folds, objective_, config.parameters, loop_config,
                                            nullptr, context_.with_pool(pool));
  if (is_timed_out()) return std::nullopt;
  if (has_separate_targets(objective_, subset_.label_info)) normalize_gains(result.model);
  const std::vector<double>& losses = result.progress.history[0].values;
  return TrialResult{.loss_reduction = std::abs(losses[result.round_count] - losses[0]),
                     .first_round_reduction =
                         std::abs(losses[std::min<size_t>(result.round_count, 1)] - losses[0]),
                     .best_loss = std::abs(losses[result.round_count]),
                     .best_round_count = result.round_count,
                     .trained_round_count = result.progress.round_count,
                     .slot_gains = compute_slot_importances(
                         result.model, [](double gain) { return std::sqrt(gain); })};
}

}  // namespace gbdt
