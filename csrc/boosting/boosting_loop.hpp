// The loop over boosting rounds: metrics, early stopping and callbacks.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "boosting/cv_booster.hpp"
#include "metric/registry.hpp"

namespace gbdt {

// A metric's value before this fit's first round, and after each round.
struct MetricHistory {
  std::string dataset_name;  // "training", "validation" or the name of a NamedSubset
  std::string metric_name;
  std::vector<double> values;
};

struct TrainingProgress {
  size_t round_count = 0;  // completed rounds, including those of `init_model`
  size_t max_rounds = 0;   // the limit on `round_count`
  // An estimate of the final `round_count`, which grows while the monitored metric improves.
  size_t expected_round_count = 0;
  std::vector<MetricHistory> history;
};

struct LoopConfig {
  size_t max_rounds = 0;
  std::optional<size_t> early_stopping_rounds;                  // nullopt disables early stopping
  std::vector<Metric> metrics;                                  // early stopping monitors the first
  std::function<bool(const TrainingProgress&)> on_round_end{};  // returns true to stop
  // Whether the rounds of `init_model` count toward `max_rounds`.
  bool includes_init_rounds = false;
  size_t expected_best_round = 0;  // affects only TrainingProgress::expected_round_count
  std::span<NamedSubset> named_subsets{};
  bool evaluates_training_rows = false;  // if there is a single fold
  size_t log_period = 0;                 // 0 disables the log
  std::function<void(const std::string& line)> write_log_line{};
};

struct TrainingResult {
  Model model;
  size_t round_count = 0;  // rounds in `model`
  TrainingProgress progress;
  // If rows of the training input were held out: their indices, and their out-of-fold raw scores.
  std::vector<RowIndex> oof_row_indices{};
  std::optional<ScoreMatrix> oof_scores{};
};

// The arguments of the constructor must outlive the loop. `init_model` may be null.
class BoostingLoop {
 public:
  BoostingLoop(const CVFolds& folds, const Objective& objective,
               const BoostingParameters& parameters, const LoopConfig& config,
               const Model* init_model, const ExecutionContext& context);

  // Runs all rounds, with early stopping and callbacks. No other call may follow.
  TrainingResult run_rounds();

  // Runs one round, and returns whether any of its trees has a split.
  bool run_round();
  const TrainingProgress& progress() const { return progress_; }
  std::span<EvalSet> eval_sets() { return booster_.eval_sets(); }
  // Returns a model with the completed rounds.
  Model build_model() const { return booster_.build_model(trees_); }

 private:
  double get_monitored_value() const { return progress_.history[0].values.back(); }
  std::span<const Metric> get_set_metrics(size_t set_index);
  void record_metrics();
  void save_oof_scores();
  void write_log_line() const;

  const CVFolds& folds_;
  CVBooster booster_;
  const LoopConfig& config_;
  ExecutionContext context_;
  std::vector<Tree> trees_;
  TrainingProgress progress_;
  std::optional<ScoreMatrix> oof_scores_;
};

// If the deadline passes, returns the completed rounds, or throws DeadlineExceeded if there are
// none.
TrainingResult run_boosting_loop(const CVFolds& folds, const Objective& objective,
                                 const BoostingParameters& parameters, const LoopConfig& config,
                                 const Model* init_model, const ExecutionContext& context);

}  // namespace gbdt
