#include "boosting/boosting_loop.hpp"

#include <algorithm>
#include <cmath>

#include "boosting/early_stopping.hpp"
#include "features/warm_start.hpp"
#include "runtime/assert.hpp"
#include "runtime/error.hpp"

namespace gbdt {
namespace {

// Labels are at most 1e100. Far beyond that, gains overflow and trees would silently stop
// splitting.
void throw_if_diverged(std::span<const Tree> trees) {
  constexpr double kMaxLeafValue = 1e120;
  for (const Tree& tree : trees) {
    for (const double value : tree.values) {
      if (std::abs(value) <= kMaxLeafValue) continue;
      throw_input_error(
          "a leaf value is ", value,
          ", so training has diverged: lower learning_rate or raise l2_regularization");
    }
  }
}

}  // namespace

BoostingLoop::BoostingLoop(const CVFolds& folds, const Objective& objective,
                           const BoostingParameters& parameters, const LoopConfig& config,
                           const Model* init_model, const ExecutionContext& context)
    : folds_(folds),
      booster_(folds, config.named_subsets, config.evaluates_training_rows, objective, parameters,
               init_model, context),
      config_(config),
      context_(context),
      trees_(booster_.release_init_trees()) {
  progress_.round_count = trees_.size() / booster_.trees_per_round();
  progress_.max_rounds =
      config.max_rounds + (config.includes_init_rounds ? 0 : progress_.round_count);
  progress_.expected_round_count = progress_.max_rounds;
  check_warm_start_size(progress_.max_rounds, progress_.round_count, "rounds");
  for (size_t set_index = 0; set_index < eval_sets().size(); ++set_index) {
    for (const Metric& metric : get_set_metrics(set_index))
      progress_.history.push_back({eval_sets()[set_index].name(), metric.name, {}});
  }
}

TrainingResult BoostingLoop::run_rounds() {
  record_metrics();
  save_oof_scores();
  std::optional<EarlyStopping> early_stopping;
  if (config_.early_stopping_rounds) {
    GBDT_ASSERT(!progress_.history.empty());
    early_stopping.emplace(*config_.early_stopping_rounds, config_.metrics[0],
                           progress_.round_count, get_monitored_value());
  }
  try {
    bool should_stop = false;
    while (!should_stop && progress_.round_count < progress_.max_rounds) {
      const bool has_split = run_round();
      if (early_stopping) {
        should_stop =
            early_stopping->should_stop(progress_.round_count, get_monitored_value(), has_split);
        progress_.expected_round_count =
            std::min(progress_.max_rounds,
                     std::max(config_.expected_best_round, early_stopping->best_round()) +
                         config_.early_stopping_rounds.value_or(0));
      }
      if (!early_stopping || early_stopping->best_round() == progress_.round_count) {
        save_oof_scores();
      }
      if (config_.on_round_end && config_.on_round_end(progress_)) should_stop = true;
      const bool is_last_round = should_stop || progress_.round_count == progress_.max_rounds;
      if (config_.log_period > 0 &&
          (is_last_round || progress_.round_count % config_.log_period == 0))
        write_log_line();
    }
  } catch (const DeadlineExceeded&) {
    if (progress_.round_count == 0) throw;
  }
  const size_t round_count = early_stopping ? early_stopping->best_round() : progress_.round_count;
  trees_.resize(round_count * booster_.trees_per_round());
  return {.model = booster_.build_model(std::move(trees_)),
          .round_count = round_count,
          .progress = std::move(progress_),
          .oof_row_indices = folds_.oof_row_indices,
          .oof_scores = std::move(oof_scores_)};
}

bool BoostingLoop::run_round() {
  std::vector<Tree> round_trees = booster_.fit_round(progress_.round_count);
  throw_if_diverged(round_trees);
  record_metrics();
  const bool has_split =
      std::ranges::any_of(round_trees, [](const Tree& tree) { return tree.leaf_count() > 1; });
  std::ranges::move(round_trees, std::back_inserter(trees_));
  ++progress_.round_count;
  return has_split;
}

// The robust loss exists for early stopping, so the named subsets omit it.
std::span<const Metric> BoostingLoop::get_set_metrics(size_t set_index) {
  const bool is_named = set_index + config_.named_subsets.size() >= eval_sets().size();
  return is_named ? skip_robust_loss(config_.metrics) : config_.metrics;
}

// Appends one value to every history or, if an exception interrupts it, to none.
void BoostingLoop::record_metrics() {
  const ScopedPhase phase(context_.timer, Phase::metrics);
  std::vector<double> values;
  for (size_t set_index = 0; set_index < eval_sets().size(); ++set_index) {
    std::ranges::copy(
        eval_sets()[set_index].compute_metrics(get_set_metrics(set_index), context_.pool),
        std::back_inserter(values));
  }
  for (size_t i = 0; i < values.size(); ++i) progress_.history[i].values.push_back(values[i]);
}

void BoostingLoop::save_oof_scores() {
  const size_t row_count = folds_.oof_row_indices.size();
  if (row_count == 0) return;
  const ScoreMatrix& scores = eval_sets().front().get_host_scores();
  if (!oof_scores_) oof_scores_.emplace(row_count, scores.output_count());
  try {
    copy_score_rows(scores, row_count, *oof_scores_, 0, context_.pool);
  } catch (const DeadlineExceeded&) {
    ThreadPool serial_pool(1);  // completes the copy, which would otherwise mix two rounds
    copy_score_rows(scores, row_count, *oof_scores_, 0, serial_pool);
    throw;
  }
}

void BoostingLoop::write_log_line() const {
  std::string line = concat("Round ", progress_.round_count);
  std::string_view separator = ": ";
  for (const MetricHistory& history : progress_.history) {
    line += concat(separator, history.dataset_name, " ", history.metric_name, " ",
                   history.values.back());
    separator = ", ";
  }
  config_.write_log_line(line);
}

TrainingResult run_boosting_loop(const CVFolds& folds, const Objective& objective,
                                 const BoostingParameters& parameters, const LoopConfig& config,
                                 const Model* init_model, const ExecutionContext& context) {
  return BoostingLoop(folds, objective, parameters, config, init_model, context).run_rounds();
}

}  // namespace gbdt
