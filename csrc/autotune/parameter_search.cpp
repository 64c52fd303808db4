#include "autotune/parameter_search.hpp"

#include <algorithm>
#include <cmath>

#include "autotune/trial_cache.hpp"
#include "params/feature_constraints.hpp"
#include "runtime/random.hpp"

namespace gbdt {
namespace {

constexpr double kTrialLearningRate = 0.2;
constexpr size_t kScreeningRoundCount = 30;  // enough to rank the columns by gain
constexpr size_t kTrialRoundCount = 80;
constexpr double kSmallMargin = 0.005;
// The trials' high learning rate favors small trees more than the final learning rate does, so a
// smaller tree must improve the loss by this margin.
constexpr double kSmallerTreeMargin = 0.015;
// A trial scores each fold's model separately, so it misses the gain from averaging folds with
// different rotations. They are accepted even if the trial is worse by this margin.
constexpr double kRotationMargin = -0.01;
// If two variants differ by less than these tolerances, the final folds alternate between them.
constexpr double kLinearTieTolerance = 0.05;
constexpr double kRandomCutsTieTolerance = 0.02;
constexpr double kMinSparseLinearFraction = 0.75;  // of a trial's loss reduction
constexpr size_t kMaxNarrowColumnCount = 12;
constexpr double kMaxPriorRowCount = 6;
constexpr double kSmallRowCount = 150;
// Sampling more rows per tree than this increases the cost without improving the model.
constexpr double kMaxSampledRowCount = 200'000;
// With fewer classes, a sketch saves too little of a round's cost.
constexpr size_t kMinSketchedClassCount = 10;
constexpr int64_t kAutoSketchSize = 2;
constexpr double kSketchTrialLearningRate = 0.1;  // see get_round_factor()
constexpr uint64_t kRotationStream = 4;  // the lower streams seed the splits and the boosters

class ParameterSearch {
 public:
  ParameterSearch(const TrialRunner& trial_runner, const TrainingCostModel& cost_model,
                  const BoostingParameters& user_parameters, double budget)
      : trial_runner_(trial_runner),
        cost_model_(cost_model),
        user_parameters_(user_parameters),
        budget_(budget) {}

  SearchResult run_search(const TrialConfig& initial_config, CandidateLimits limits) {
    config_ = initial_config;
    config_.parameters.learning_rate =
        user_parameters_.sketch_size ? kSketchTrialLearningRate : kTrialLearningRate;
    const std::optional<TrialResult> initial_trial =
        run_single_trial(config_, kScreeningRoundCount);
    if (!initial_trial) return {.config = initial_config, .cost = total_cost_};
    const BinnedSubset& subset = trial_runner_.subset();
    // The supporting models of ordered boosting cannot include the linear term.
    if (user_parameters_.ordered_boosting) limits.allows_linear_term = false;
    DerivedFeatures candidates = propose_candidate_features(
        subset, initial_trial->slot_gains,
        make_column_constraints(*subset.dataset.schema, user_parameters_), limits,
        derive_seed(user_parameters_.random_state, kRotationStream), trial_runner_.context().pool);
    if (!user_parameters_.derived_features) candidates = {};
    if (is_sparse_linear_term(candidates.linear_columns)) {
      if (std::optional<SearchResult> result = try_sparse_linear_term(candidates.linear_columns))
        return *result;
      candidates.linear_columns.resize(kMaxDenseLinearColumnCount);
    }
    candidates = screen_candidates(candidates, limits);
    config_.derived_features.crosses = candidates.crosses;
    config_.derived_features.category_pairs = candidates.category_pairs;
    // The guess for the first tuning trial: it converges only if the initial trial stopped early.
    best_trial_ = *initial_trial;
    if (best_trial_.best_round_count == kScreeningRoundCount)
      best_trial_.best_round_count = best_trial_.trained_round_count = kTrialRoundCount;
    TrialCache trial_cache(trial_runner_, kTrialRoundCount);
    trial_cache_ = &trial_cache;
    while (true) {
      // Each pass starts from a copy of the state after screening.
      SearchResult result = ParameterSearch(*this).run_tuning_pass(initial_config, candidates);
      if (!trial_cache.run_missing_trials(estimate_fold_round_cost(config_))) return result;
    }
  }

 private:
  SearchResult run_tuning_pass(const TrialConfig& initial_config,
                               const DerivedFeatures& candidates) {
    std::optional<TrialResult> baseline_trial = get_tuning_trial(config_);
    if (!baseline_trial) return {.config = initial_config, .cost = total_cost_};
    best_trial_ = std::move(*baseline_trial);
    // One tree for all classes is better if they depend on the same columns, and otherwise worse.
    if (can_try_sketch())
      accept_if_better([](TrialConfig& config) {
        config.parameters.vector_leaves = true;
        config.parameters.sketch_size = kAutoSketchSize;
        config.parameters.learning_rate = kSketchTrialLearningRate;
      });
    if (!candidates.linear_columns.empty()) {
      // A trial that ends before the trees converge is biased in favor of the linear term.
      const double margin = has_converged() ? 0 : 2 * kSmallMargin;
      accept_if_better(
          [&](TrialConfig& config) {
            config.derived_features.linear_columns = candidates.linear_columns;
          },
          margin);
      if (std::abs(last_improvement_ - margin) < kLinearTieTolerance)
        config_.alternating_linear_columns = candidates.linear_columns;
    }
    // With few columns, one may be so important that every split search should include it.
    if (!user_parameters_.max_features &&
        trial_runner_.subset().raw_table.column_count() <= kMaxNarrowColumnCount)
      accept_if_better([](TrialConfig& config) { config.parameters.max_features = 1; },
                       2 * kSmallMargin);
    if (!user_parameters_.max_leaf_nodes) tune_max_leaf_nodes();
    if (!user_parameters_.random_cuts) {
      accept_if_better([](TrialConfig& config) { config.parameters.random_cuts = true; });
      config_.alternates_random_cuts = std::abs(last_improvement_) < kRandomCutsTieTolerance;
    }
    if (!user_parameters_.l2_regularization && has_converged())
      accept_if_better(
          [](TrialConfig& config) {
            config.parameters.l2_regularization =
                8 * config.parameters.l2_regularization.value_or(0);
          },
          kSmallMargin);
    // Derived features have positive split gain even if they are noise, so test their removal.
    if (!config_.derived_features.category_pairs.empty())
      accept_if_better([](TrialConfig& config) { config.derived_features.category_pairs.clear(); },
                       -kSmallMargin);
    if (!config_.derived_features.crosses.empty())
      accept_if_better([](TrialConfig& config) { config.derived_features.crosses.clear(); },
                       -kSmallMargin / 2);
    // If crosses help, rotations may replace the half of them with the lower gains.
    if (!config_.derived_features.crosses.empty())
      accept_if_better(
          [&](TrialConfig& config) {
            std::vector<ArithmeticNode>& crosses = config.derived_features.crosses;
            crosses.resize(ceil_div(crosses.size(), 2));
            config.derived_features.rotations = candidates.rotations;
          },
          kRotationMargin);
    return make_result();
  }

  // Tests a linear term on many sparse columns. If it gives most of the loss reduction, and the
  // loss is lower than with trees alone, the trees are only a correction and are not worth tuning.
  std::optional<SearchResult> try_sparse_linear_term(
      const std::vector<ColumnIndex>& linear_columns) {
    TrialConfig linear_config = config_;
    linear_config.derived_features.linear_columns = linear_columns;
    const std::optional<TrialResult> linear_trial =
        run_single_trial(linear_config, kTrialRoundCount);
    if (!linear_trial || linear_trial->first_round_reduction <
                             kMinSparseLinearFraction * linear_trial->loss_reduction)
      return std::nullopt;
    const std::optional<TrialResult> tree_trial = run_single_trial(config_, kTrialRoundCount);
    if (tree_trial && tree_trial->loss_reduction >= linear_trial->loss_reduction)
      return std::nullopt;
    config_ = std::move(linear_config);
    best_trial_ = *linear_trial;
    return make_result();
  }

  SearchResult make_result() const {
    return {.config = config_,
            .total_shrinkage = config_.parameters.get_learning_rate() *
                               static_cast<double>(best_trial_.best_round_count) *
                               (has_converged() ? 1 : 2),
            .cost = total_cost_};
  }

  double estimate_fold_round_cost(const TrialConfig& config) const {
    return cost_model_.estimate_round_cost(config.parameters, config.derived_features,
                                           trial_runner_.training_row_count());
  }

  std::optional<TrialResult> run_single_trial(const TrialConfig& config, size_t max_round_count) {
    return get_trial_within_budget(config, max_round_count, [&] {
      return trial_runner_.run_trial(config, max_round_count, trial_runner_.context().pool);
    });
  }

  // A trial that has not run yet is assumed to tie with the best one.
  std::optional<TrialResult> get_tuning_trial(const TrialConfig& config) {
    return get_trial_within_budget(config, kTrialRoundCount,
                                   [&] { return trial_cache_->get_result(config, best_trial_); });
  }

  // Returns get_trial() and adds its cost, unless that is expected to exceed the budget.
  template <class GetTrial>
  std::optional<TrialResult> get_trial_within_budget(const TrialConfig& config,
                                                     size_t max_round_count,
                                                     const GetTrial& get_trial) {
    const double round_cost =
        static_cast<double>(trial_runner_.fold_count()) * estimate_fold_round_cost(config);
    if (total_cost_ +
            round_cost * static_cast<double>(max_round_count * get_round_factor(config)) / 2 >
        budget_)
      return std::nullopt;
    std::optional<TrialResult> trial = get_trial();
    if (trial) total_cost_ += round_cost * static_cast<double>(trial->trained_round_count);
    return trial;
  }

  bool has_converged() const {
    return 5 * best_trial_.best_round_count <= 4 * get_trial_round_count();
  }

  size_t get_trial_round_count() const { return kTrialRoundCount * get_round_factor(config_); }

  bool can_try_sketch() const {
    return trial_runner_.subset().label_info.class_count >= kMinSketchedClassCount &&
           (user_parameters_.loss == "auto" || user_parameters_.loss == "log_loss") &&
           !user_parameters_.sketch_size && !user_parameters_.vector_leaves &&
           !user_parameters_.ordered_boosting && user_parameters_.min_hessian_leaf == 0;
  }

  // Returns the crosses and pairs with the highest gain in a short trial that includes all
  // candidates.
  DerivedFeatures screen_candidates(const DerivedFeatures& candidates, CandidateLimits limits) {
    const BinnedSubset& subset = trial_runner_.subset();
    TrialConfig screening_config = config_;
    screening_config.derived_features.crosses = candidates.crosses;
    screening_config.derived_features.category_pairs = candidates.category_pairs;
    const bool has_candidates = !candidates.crosses.empty() || !candidates.category_pairs.empty();
    const std::optional<TrialResult> screening_trial =
        has_candidates ? run_single_trial(screening_config, kScreeningRoundCount) : std::nullopt;
    if (!screening_trial) return {.linear_columns = candidates.linear_columns};
    const size_t first_cross_slot =
        subset.raw_table.column_count() + config_.derived_features.count_nodes_before_crosses();
    return select_best_candidates(
        candidates, std::span(screening_trial->slot_gains).subspan(first_cross_slot), limits);
  }

  // Tries larger trees if the best trial has not converged, and smaller trees otherwise.
  void tune_max_leaf_nodes() {
    const auto increase_leaf_count = [](TrialConfig& config) {
      config.parameters.max_leaf_nodes = 4 * config.parameters.get_max_leaf_nodes();
    };
    const auto decrease_leaf_count = [](TrialConfig& config) {
      config.parameters.max_leaf_nodes =
          std::max<int64_t>(config.parameters.get_max_leaf_nodes() / 2, 3);
    };
    if (has_converged()) {
      while (config_.parameters.get_max_leaf_nodes() > 3 &&
             accept_if_better(decrease_leaf_count, kSmallerTreeMargin)) {
        if (best_trial_.best_round_count >= get_trial_round_count() / 2) break;
      }
      return;
    }
    // Larger trees learn more within a trial's few rounds, but leave budget for fewer folds.
    if (accept_if_better(increase_leaf_count, 2 * kSmallMargin) && !has_converged())
      accept_if_better(increase_leaf_count, 2 * kSmallMargin);
  }

  // Runs a trial with `modify` applied to `config_`, and keeps the change if the loss improves by
  // more than `margin`. Returns whether it did. `margin` is a fraction of the best loss reduction
  // so far, or of three times the remaining loss if that is smaller.
  template <class Modify>
  bool accept_if_better(const Modify& modify, double margin = 0) {
    TrialConfig candidate_config = config_;
    modify(candidate_config);
    std::optional<TrialResult> trial = get_tuning_trial(candidate_config);
    const double scale =
        std::max(std::min(best_trial_.loss_reduction, 3 * best_trial_.best_loss), 0x1p-900);
    last_improvement_ =
        trial ? (trial->loss_reduction - best_trial_.loss_reduction) / scale : -HUGE_VAL;
    if (!trial || last_improvement_ <= margin) return false;
    config_ = std::move(candidate_config);
    best_trial_ = std::move(*trial);
    return true;
  }

  const TrialRunner& trial_runner_;
  const TrainingCostModel& cost_model_;
  const BoostingParameters& user_parameters_;
  double budget_;
  TrialCache* trial_cache_ = nullptr;  // set after screening
  double total_cost_ = 0;
  TrialConfig config_;
  TrialResult best_trial_;
  double last_improvement_ = 0;  // of the last accept_if_better() trial, in the unit of `margin`
};

}  // namespace

// `min_samples_leaf` grows with the square root of the row count, and `max_leaf_nodes` with that of
// the effective sample size. `l2_regularization` is the hessian sum of one effective row for any
// loss, and of up to six if the labels are imbalanced or the sample is small.
BoostingParameters make_initial_parameters(const BoostingParameters& user_parameters,
                                           size_t row_count, double imbalance_ratio,
                                           const BaseScore& base_score) {
  BoostingParameters parameters = user_parameters;
  const auto set_default = [](auto& parameter, auto value) {
    parameter = parameter.value_or(value);
  };
  const double sqrt_row_count = std::sqrt(row_count);
  const double effective_row_count = static_cast<double>(row_count) / imbalance_ratio;
  set_default(parameters.max_leaf_nodes,
              std::clamp<int64_t>(std::llround(std::sqrt(effective_row_count) / 4), 4, 255));
  // With many classes, few of a leaf's rows belong to the tree's class, so leaves need more rows.
  const double class_factor = std::sqrt(base_score.scores.size());
  set_default(parameters.min_samples_leaf,
              std::llround(std::clamp(sqrt_row_count / 20 * class_factor, 1.0, 10 * class_factor)));
  const double prior_row_count =
      imbalance_ratio * std::clamp(std::max(imbalance_ratio, kSmallRowCount / effective_row_count),
                                   1.0, kMaxPriorRowCount);
  const double mean_hessian = std::ranges::min(base_score.mean_hessians);
  // Only small hessians justify a prior above kMaxPriorRowCount rows; rare large labels do not.
  const double max_penalty = std::max(kMaxPriorRowCount * mean_hessian, 1.5);
  set_default(parameters.l2_regularization,
              std::min(prior_row_count * mean_hessian, max_penalty) * base_score.median_weight);
  set_default(parameters.max_features, 0.3);
  set_default(parameters.random_cuts, false);
  if (base_score.scores.size() >= kMinSketchedClassCount)
    set_default(parameters.vector_leaves, parameters.sketch_size.has_value());
  if (!parameters.subsample && !parameters.ordered_boosting) {
    set_default(parameters.sampling, "gradient");
    // With many classes, most rows have a near-zero gradient for any one class.
    const double max_subsample = base_score.scores.size() > 4 ? 0.25 : 0.5;
    parameters.subsample =
        std::clamp(kMaxSampledRowCount / static_cast<double>(row_count), 0.05, max_subsample);
  }
  return parameters;
}

SearchResult search_parameters(const TrialRunner& trial_runner, const TrainingCostModel& cost_model,
                               const BoostingParameters& user_parameters,
                               const TrialConfig& initial_config, CandidateLimits limits,
                               double budget) {
  return ParameterSearch(trial_runner, cost_model, user_parameters, budget)
      .run_search(initial_config, limits);
}

}  // namespace gbdt
