// Runs trials: short fits at a high learning rate, on a few folds of a row sample, that compare
// configurations. Trials are scored by the loss, which has lower variance than other metrics and is
// defined on any subset of rows.
#pragma once

#include "autotune/fit_clock.hpp"
#include "boosting/boosting_loop.hpp"
#include "features/derived_features.hpp"

namespace gbdt {

struct TrialConfig {
  BoostingParameters parameters;  // with all tuned parameters set
  DerivedFeatures derived_features;
  // If trials cannot distinguish two variants, half of the final folds use each. Their errors
  // differ, so their average is usually better than either variant.
  std::vector<ColumnIndex> alternating_linear_columns{};  // empty unless the linear term alternates
  bool alternates_random_cuts = false;
};

// Returns the multiplier of a trial's round limit. A sketched tree serves every class, so boosting
// needs more rounds and a lower learning rate.
inline size_t get_round_factor(const TrialConfig& config) {
  return config.parameters.sketch_size ? 4 : 1;
}

// Calls add_rotations() for each fold.
void add_fold_rotations(std::span<const ArithmeticNode> rotations, CVFolds& folds,
                        ThreadPool& pool);

struct TrialResult {
  double loss_reduction = 0;         // of the validation loss, at the best round
  double first_round_reduction = 0;  // the same after one round, which adds any linear term
  double best_loss = 0;
  size_t best_round_count = 0;
  size_t trained_round_count = 0;
  // Per slot, the sum of the square roots of its split gains. Raw gains would be dominated by the
  // first few splits.
  std::vector<double> slot_gains;
};

class TrialRunner {
 public:
  // Restricts `splits` to a sample of about `max_row_count` rows (see sample_trial_rows).
  // `timeout_seconds` limits the total time of all trials.
  TrialRunner(const TrainingInput& training_input, const BinnedSubset& full_dataset,
              std::span<const CVSplit> splits, size_t max_row_count, const Objective& objective,
              double timeout_seconds, const ExecutionContext& context);

  const BinnedSubset& subset() const { return subset_; }
  size_t fold_count() const { return splits_.size(); }
  size_t training_row_count() const { return splits_.front().training_rows.size(); }

  const ExecutionContext& context() const { return context_; }
  // A gradient function must be called on the thread that started the fit, and so must the clock
  // of a cluster.
  bool supports_concurrent_trials() const {
    return !objective_.options.gradient_function &&
           !(clock_.is_distributed() && std::isfinite(timeout_seconds_));
  }

  // Runs on `pool`, which is that of context() or nested in it. Returns std::nullopt if the timeout
  // has expired.
  std::optional<TrialResult> run_trial(const TrialConfig& config, size_t max_round_count,
                                       ThreadPool& pool) const;

 private:
  TrainingInput training_input_;
  const Objective& objective_;
  FitClock clock_;
  double timeout_seconds_;
  ExecutionContext context_;
  BinnedSubset subset_;
  std::vector<CVSplit> splits_;
};

}  // namespace gbdt
