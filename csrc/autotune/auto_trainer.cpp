#include "autotune/auto_trainer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "autotune/calibration.hpp"
#include "autotune/effective_rows.hpp"
#include "autotune/matrix_calibration.hpp"
#include "autotune/outlier_search.hpp"
#include "autotune/parameter_search.hpp"
#include "autotune/refit.hpp"
#include "autotune/validation_calibration.hpp"
#include "explain/column_distribution.hpp"
#include "features/linear_term.hpp"
#include "loss/base_score.hpp"
#include "params/feature_constraints.hpp"
#include "runtime/error.hpp"
#include "runtime/random.hpp"
#include "training_data/cv_folds.hpp"

namespace gbdt {
namespace {

// The resource limits for one value of the `effort` parameter.
struct EffortPreset {
  double round_budget;  // the compute budget, in rounds with default parameters
  size_t max_fold_count;
  double min_learning_rate;
  CandidateLimits candidate_limits;
};

constexpr EffortPreset kQuickEffort{
    .round_budget = 180, .max_fold_count = 4, .min_learning_rate = 0.1, .candidate_limits = {}};
constexpr EffortPreset kDefaultEffort{.round_budget = 5000,
                                      .max_fold_count = 8,
                                      .min_learning_rate = 0.03,
                                      .candidate_limits = {.max_numeric_column_count = 6,
                                                           .max_cross_count = 16,
                                                           .max_categorical_column_count = 7,
                                                           .max_pair_count = 14}};
constexpr EffortPreset kBestEffort{.round_budget = 30'000,
                                   .max_fold_count = 16,
                                   .min_learning_rate = 0.01,
                                   .candidate_limits = {.max_numeric_column_count = 9,
                                                        .max_cross_count = 32,
                                                        .max_categorical_column_count = 9,
                                                        .max_pair_count = 28}};

const EffortPreset& get_effort_preset(const BoostingParameters& parameters) {
  if (parameters.effort == "quick") return kQuickEffort;
  return parameters.effort == "best" ? kBestEffort : kDefaultEffort;
}

constexpr size_t kMinAutoRowCount = 12;
constexpr size_t kMaxFewClassCount = 12;
// Above this row count, the budget in rounds decreases with the square root of the row count.
constexpr size_t kMaxFullBudgetRowCount = 100'000;
constexpr size_t kMaxAllFoldsRowCount = 20'000;
constexpr size_t kMaxManyFoldsRowCount = 300'000;
constexpr double kMinHoldoutEffectiveRowCount = 600;
constexpr double kMinLinearEffectiveRowCount = 80;
constexpr double kMaxHoldoutRowCount = 100'000;
constexpr double kTrialBudgetFraction = 0.3;  // of the compute budget and of `time_limit`
constexpr double kDefaultAutoLearningRate = 0.1;
// The learning rate may rise to this value to allow more folds, each of which then trains on a
// larger fraction of the rows.
constexpr double kMaxAutoLearningRate = 0.15;
// The final fit, with all rows and a lower learning rate, needs this multiple of the total
// shrinkage of a trial.
constexpr double kFinalShrinkageFactor = 1.3;
// The total shrinkage (learning rate times round count) at which boosting has fitted 95% of a
// strong effect.
constexpr double kConvergedShrinkage = 3;
constexpr double kMaxSketchShrinkageAtMinRate = 16;

class AutoTrainer {
 public:
  AutoTrainer(const TrainingInput& training_input, const TrainingInput* validation_input,
              BinnedSubset full_dataset, std::optional<BinnedSubset> validation,
              const Objective& objective, const BoostingParameters& user_parameters,
              const ExecutionContext& context)
      : clock_(full_dataset.label_info.row_distribution),
        training_input_(training_input),
        validation_input_(validation_input),
        objective_(objective),
        user_parameters_(user_parameters),
        context_(context),
        effort_(get_effort_preset(user_parameters)),
        full_dataset_(std::move(full_dataset)),
        validation_(std::move(validation)),
        row_count_(full_dataset_.label_info.row_distribution.global_row_count()),
        cost_model_(full_dataset_, objective.get_traits(full_dataset_.label_info).output_count) {
    objective_.label_clips = choose_label_clips(training_input, full_dataset_,
                                                validation_ ? &validation_->label_info : nullptr,
                                                objective, user_parameters, context);
    std::optional<LabelInfo> clipped_label_info;
    if (!objective_.label_clips.empty())
      clipped_label_info =
          clip_labels(full_dataset_.label_info, objective_.label_clips, context.pool);
    const LabelInfo& label_info =
        clipped_label_info ? *clipped_label_info : full_dataset_.label_info;
    base_score_ = fit_base_score(objective_, label_info, context.pool);
    imbalance_ratio_ = compute_imbalance_ratio(objective_, label_info, context.pool);
  }

  TrainingResult train(LoopConfig loop_config) {
    if (user_parameters_.metric == ParameterValue())
      loop_config.metrics = get_default_metrics(objective_, full_dataset_.label_info);
    const std::vector<CVSplit> user_splits = get_user_splits();
    const double budget = effort_.round_budget * compute_budget_factor() *
                          cost_model_.estimate_round_cost(BoostingParameters(), {}, row_count_);
    const Schema& schema = *full_dataset_.dataset.schema;
    SearchResult search_result{
        .config = {.parameters = make_initial_parameters(user_parameters_, row_count_,
                                                         imbalance_ratio_, base_score_),
                   .derived_features = propose_unconditional_features(
                       schema, make_column_constraints(schema, user_parameters_))}};
    if (!user_parameters_.derived_features) search_result.config.derived_features = {};
    if (!is_quick())
      search_result = run_trials(search_result.config, user_splits, kTrialBudgetFraction * budget);
    BoostingParameters& parameters = search_result.config.parameters;
    // Trees that only correct a sparse linear term gain little from more folds or smaller steps,
    // and each of their splits searches thousands of columns.
    if (is_sparse_linear_term(search_result.config.derived_features.linear_columns)) {
      effort_.max_fold_count /= 2;
      effort_.min_learning_rate *= 2;
    } else if (parameters.sketch_size) {
      // Sketched rounds are so cheap that the budget rarely limits them. A fit that needs many of
      // them has a strong signal, and gains little from a low learning rate.
      effort_.min_learning_rate *=
          std::clamp(search_result.total_shrinkage / kMaxSketchShrinkageAtMinRate, 1.0, 4.0);
    } else if (has_many_classes() && !is_quick()) {
      effort_.min_learning_rate *= 2.5;
    } else if (!search_result.config.derived_features.rotations.empty()) {
      // Rotations add to the cost of a round, and already reduce the variance of the folds'
      // average, as smaller steps would.
      effort_.min_learning_rate *= 5.0 / 3;
    }

    // The remaining budget limits the total round count of all folds, and thereby sets the learning
    // rate that a single fold would require.
    const double remaining_budget = budget - std::min(search_result.cost, budget / 2);
    const double time_budget =
        estimate_time_budget(search_result.cost) / (needs_refit(user_splits) ? 2 : 1);
    const double total_round_budget =
        std::min(remaining_budget, time_budget) /
        cost_model_.estimate_round_cost(parameters, search_result.config.derived_features,
                                        row_count_);
    const double single_fold_learning_rate =
        kFinalShrinkageFactor * search_result.total_shrinkage / total_round_budget;
    std::vector<CVSplit> splits;
    if (!validation_)
      splits = user_splits.empty()
                   ? choose_splits(single_fold_learning_rate, time_budget < remaining_budget)
                   : user_splits;
    const auto fold_count = static_cast<double>(std::max<size_t>(splits.size(), 1));
    const double learning_rate = user_parameters_.learning_rate.value_or(
        search_result.total_shrinkage > 0
            ? std::clamp(single_fold_learning_rate * fold_count, effort_.min_learning_rate,
                         kMaxAutoLearningRate)
            : kDefaultAutoLearningRate);
    parameters.learning_rate = learning_rate;
    loop_config.max_rounds =
        user_parameters_.learning_rate
            ? kMaxAutoRoundCount
            : static_cast<size_t>(std::clamp(1.1 * total_round_budget / fold_count, 100.0,
                                             1.0 * kMaxAutoRoundCount));
    // The pooled validation loss of several folds is smooth, so its minimum is evident sooner.
    const double stopping_shrinkage = splits.size() >= 4 && user_splits.empty() ? 1 : 1.5;
    loop_config.early_stopping_rounds = user_parameters_.n_iter_no_change.value_or(
        std::llround(std::clamp(stopping_shrinkage / learning_rate, 25.0, 200.0)));
    loop_config.expected_best_round = static_cast<size_t>(
        std::min(kFinalShrinkageFactor * search_result.total_shrinkage / learning_rate,
                 1.0 * kMaxAutoRoundCount));

    std::vector<uint32_t>& alternating_columns = search_result.config.alternating_linear_columns;
    if (splits.size() < 2 || needs_refit(splits)) alternating_columns.clear();
    if (!alternating_columns.empty())
      search_result.config.derived_features.linear_columns = alternating_columns;
    std::vector<ArithmeticNode>& rotations = search_result.config.derived_features.rotations;
    const size_t final_fold_count = needs_refit(splits) ? 1 : std::max<size_t>(splits.size(), 1);
    rotations.resize(std::min(rotations.size(), final_fold_count * kRotationsPerFold));
    TrainingResult result = train_final_model(search_result.config, splits, loop_config);
    if (validation_input_ != nullptr) {  // these index `validation_input_`, not the training input
      result.oof_row_indices.clear();
      result.oof_scores.reset();
    }
    result.model.metadata = make_tuning_metadata(search_result.config, splits.size());
    std::ranges::move(distribution_metadata_, std::back_inserter(result.model.metadata));
    return result;
  }

 private:
  TrainingResult train_final_model(const TrialConfig& config, std::span<const CVSplit> splits,
                                   const LoopConfig& loop_config) {
    const BoostingParameters& parameters = config.parameters;
    const DerivedFeatures& derived = config.derived_features;
    const std::vector<uint8_t> input_mask =
        derived.get_input_mask(full_dataset_.dataset.schema->columns.size());
    full_dataset_.load_raw_table(training_input_, context_.pool, input_mask);
    if (validation_) validation_->load_raw_table(*validation_input_, context_.pool, input_mask);
    std::vector<BinnedSubset*> eval_subsets;
    if (validation_) eval_subsets.push_back(&*validation_);
    for (NamedSubset& named : loop_config.named_subsets) {
      named.subset.load_raw_table(*named.input, context_.pool, input_mask);
      eval_subsets.push_back(&named.subset);
    }
    add_derived_features(derived, full_dataset_, eval_subsets, context_.pool);
    const LabelInfo& label_info = full_dataset_.label_info;
    std::vector<ArithmeticNode> arithmetic_nodes = derived.crosses;
    std::ranges::copy(derived.rotations, std::back_inserter(arithmetic_nodes));
    distribution_metadata_ = make_distribution_metadata(
        arithmetic_nodes, full_dataset_.raw_table,
        label_info.is_weighted ? std::optional(label_info.weights.data()) : std::nullopt,
        label_info.row_distribution);
    if (derived.linear_columns.empty() && derived.rotations.empty()) full_dataset_.raw_table = {};
    std::optional<BinnedSubset> refit_dataset;
    if (needs_refit(splits)) {
      refit_dataset = full_dataset_.clone(training_input_);
      add_rotations(derived.rotations, 0, *refit_dataset, context_.pool);
    }
    const LabelInfo full_label_info = make_label_info(training_input_, full_dataset_.row_subset);
    TrainingResult result = run_boosting_loop(make_variant_folds(config, splits), objective_,
                                              parameters, loop_config, nullptr, context_);
    std::optional<Calibration> calibration;
    std::optional<MatrixCalibration> matrix_calibration;
    try {
      if (validation_input_ != nullptr && result.round_count > 0)
        calibrate_on_validation_set(*validation_input_, full_label_info, objective_,
                                    base_score_.scores, loop_config.metrics, result, context_.pool);
      if (!splits.empty() && result.round_count > 0)
        calibration = fit_calibration(
            training_input_, full_label_info, result, objective_, base_score_.scores,
            training_input_.splits.empty() || !refit_dataset, context_.pool);
      if (calibration && supports_matrix_calibration(parameters))
        matrix_calibration =
            fit_matrix_calibration(training_input_, result, *calibration, context_.pool);
    } catch (const DeadlineExceeded&) {
      return result;
    }
    if (refit_dataset) {
      const size_t round_count =
          training_input_.splits.empty()
              ? result.round_count
              : extend_round_count(
                    result, std::llround(kConvergedShrinkage / parameters.get_learning_rate()));
      refit_on_all_rows(training_input_, std::move(*refit_dataset), objective_, parameters,
                        round_count, nullptr, result, context_);
    }
    if (calibration) apply_calibration(*calibration, result.model);
    if (matrix_calibration) apply_matrix_calibration(*matrix_calibration, result.model);
    return result;
  }

  // A sketch implies class indices and vector leaves. The user's `cv` may repeat validation rows,
  // or draw them from another distribution.
  bool supports_matrix_calibration(const BoostingParameters& parameters) const {
    return parameters.sketch_size && base_score_.scores.size() <= kMaxMatrixCalibrationClassCount &&
           training_input_.offsets.empty() && training_input_.splits.empty() && !is_quick();
  }

  CVFolds make_variant_folds(const TrialConfig& config, std::span<const CVSplit> splits) {
    CVFolds folds = make_folds(training_input_, std::move(full_dataset_), splits,
                               std::move(validation_), context_.pool);
    add_fold_rotations(config.derived_features.rotations, folds, context_.pool);
    // The loop saves the validation scores of the best round only if `oof_row_indices` is set.
    if (const auto& validation = folds.subsets[0].validation; validation && splits.empty()) {
      folds.oof_row_indices.resize(validation->label_info.row_count);
      std::iota(folds.oof_row_indices.begin(), folds.oof_row_indices.end(), 0);
      if (validation->row_subset) folds.oof_row_indices = *validation->row_subset;
    }
    for (size_t index = 0; index < splits.size(); ++index) {
      if (!config.alternating_linear_columns.empty() && index % 2 == 1)
        folds.subsets[index].training.linear_columns.clear();
      const bool is_other_variant = config.alternates_random_cuts && (index + 1) / 2 % 2 == 1;
      folds.random_cuts.push_back((config.parameters.random_cuts == true) != is_other_variant);
    }
    return folds;
  }

  // With `validation_fraction`, the user has requested that the holdout is never trained on.
  bool needs_refit(std::span<const CVSplit> splits) const {
    return !user_parameters_.validation_fraction && has_untrained_rows(full_dataset_, splits);
  }

  // A round then has so many trees that their errors largely cancel in the loss, as those of
  // several folds or of several small steps would.
  bool has_many_classes() const { return full_dataset_.label_info.class_count > kMaxFewClassCount; }

  bool is_quick() const { return user_parameters_.effort == "quick"; }

  // Returns the multiple of `effort_.round_budget` that the dataset gets.
  double compute_budget_factor() const {
    // On a small dataset, effort="quick" gives each fold the budget of a single model.
    if (is_quick())
      return row_count_ <= kMaxAllFoldsRowCount ? static_cast<double>(effort_.max_fold_count) : 1;
    // A dataset with categorical columns benefits most from derived features.
    const bool has_categorical_column =
        std::ranges::any_of(full_dataset_.dataset.schema->columns, &ColumnSchema::is_categorical);
    return (has_categorical_column ? 2 : 1) *
           std::min(1.0, std::sqrt(static_cast<double>(kMaxFullBudgetRowCount) /
                                   static_cast<double>(row_count_)));
  }

  // Returns the cost that fits in the remainder of `time_limit`, at the throughput measured for
  // `completed_cost`.
  double estimate_time_budget(double completed_cost) const {
    if (!user_parameters_.time_limit) return kNoUpperBound;
    const double elapsed_seconds = clock_.get_elapsed_seconds();
    const double thread_count =
        clock_.compute_worker_max(static_cast<double>(context_.pool.size()));
    const double cost_per_second = std::max(completed_cost / elapsed_seconds, 0.5e9 * thread_count);
    return std::max(*user_parameters_.time_limit - elapsed_seconds, 1e-3) * cost_per_second;
  }

  std::vector<CVSplit> make_cv_splits(size_t fold_count) const {
    std::vector<CVSplit> splits =
        make_kfold_splits(full_dataset_.label_info, full_dataset_.groups, fold_count,
                          derive_seed(user_parameters_.random_state, 0));
    return splits.empty() ? make_kfold_splits(full_dataset_.label_info, full_dataset_.groups, 2, 0)
                          : splits;  // non-empty if can_auto_tune()
  }

  // Returns the splits that the user specified, if any, for which is_main_split() holds.
  std::vector<CVSplit> get_user_splits() const {
    if (user_parameters_.validation_fraction)
      return make_random_holdout(full_dataset_, *user_parameters_.validation_fraction, true,
                                 user_parameters_.random_state);
    std::vector<CVSplit> splits = training_input_.splits;
    size_t max_training_row_count = 0;
    for (const CVSplit& split : splits)
      max_training_row_count = std::max(max_training_row_count, split.training_rows.size());
    std::erase_if(splits, [&](const CVSplit& split) {
      return !is_main_split(split.training_rows.size(), max_training_row_count);
    });
    if (is_quick() && !splits.empty()) splits.erase(splits.begin(), splits.end() - 1);
    return splits;
  }

  // Returns as many folds as the budget allows. If a large dataset would get so few folds that each
  // omits many rows, returns 2 folds of a 12-fold split instead.
  std::vector<CVSplit> choose_splits(double single_fold_learning_rate, bool is_time_limited) const {
    const bool is_too_slow_for_folds =
        is_time_limited &&
        (single_fold_learning_rate == 0 || 4 * single_fold_learning_rate > kMaxAutoLearningRate);
    // Early stopping on a holdout with a small effective sample size is too noisy. On a small
    // dataset, the average of folds is also more accurate than one refitted model.
    if (is_quick() && (get_effective_row_count() < kMinHoldoutEffectiveRowCount ||
                       (row_count_ <= kMaxAllFoldsRowCount && !is_time_limited)))
      return make_cv_splits(effort_.max_fold_count);
    if (is_quick() || is_too_slow_for_folds) {
      const double fraction = std::min(get_default_holdout_fraction(row_count_),
                                       kMaxHoldoutRowCount / static_cast<double>(row_count_));
      std::vector<CVSplit> holdout =
          make_random_holdout(full_dataset_, fraction, false, user_parameters_.random_state);
      return holdout.empty() ? std::vector{make_cv_splits(2).at(0)} : holdout;
    }
    const auto is_within_budget = [&](size_t fold_count) {
      return single_fold_learning_rate * static_cast<double>(fold_count) <=
             user_parameters_.learning_rate.value_or(kMaxAutoLearningRate);
    };
    size_t fold_count = effort_.max_fold_count;
    while (fold_count > 4 && !is_within_budget(fold_count)) fold_count -= 2;
    if ((is_within_budget(fold_count) && row_count_ <= kMaxManyFoldsRowCount) ||
        row_count_ <= kMaxAllFoldsRowCount)
      return make_cv_splits(fold_count);
    std::vector<CVSplit> splits = make_cv_splits(12);
    splits.resize(std::min<size_t>(splits.size(), 2));
    return splits;
  }

  double get_effective_row_count() const {
    return static_cast<double>(row_count_) / imbalance_ratio_;
  }

  SearchResult run_trials(const TrialConfig& initial_config, std::vector<CVSplit> splits,
                          double trial_budget) const {
    if (splits.empty()) splits = make_cv_splits(4);
    const size_t trial_fold_count = std::min<size_t>(
        splits.size(), get_effective_row_count() < 4000 && !has_many_classes() ? 4 : 2);
    const auto trial_row_count = static_cast<size_t>(
        std::min(std::max(static_cast<double>(row_count_) / 2, 8000 * imbalance_ratio_), 30'000.0));
    const TrialRunner trial_runner(
        training_input_, full_dataset_, std::span(splits).last(trial_fold_count), trial_row_count,
        objective_, user_parameters_.time_limit.value_or(kNoUpperBound) * kTrialBudgetFraction,
        context_);
    const BoostingParameters trial_parameters = make_initial_parameters(
        user_parameters_, trial_runner.training_row_count(), imbalance_ratio_, base_score_);
    const BoostingParameters& full_parameters = initial_config.parameters;
    CandidateLimits candidate_limits =
        effort_.candidate_limits.scale_to_dataset(row_count_, base_score_.scores.size());
    candidate_limits.max_rotation_count = effort_.max_fold_count * kRotationsPerFold;
    // The row sample of the linear term must contain enough rows of a rare class.
    if (row_count_ > kMaxLinearRowCount &&
        kMaxLinearRowCount / imbalance_ratio_ < kMinLinearEffectiveRowCount)
      candidate_limits.allows_linear_term = false;
    SearchResult search_result = search_parameters(
        trial_runner, cost_model_, user_parameters_,
        {.parameters = trial_parameters, .derived_features = initial_config.derived_features},
        candidate_limits, trial_budget);
    BoostingParameters& parameters = search_result.config.parameters;
    parameters.max_leaf_nodes =
        std::max<int64_t>(full_parameters.get_max_leaf_nodes() * parameters.get_max_leaf_nodes() /
                              trial_parameters.get_max_leaf_nodes(),
                          2);
    parameters.min_samples_leaf = full_parameters.min_samples_leaf;
    parameters.subsample = full_parameters.subsample;
    return search_result;
  }

  static std::vector<MetadataEntry> make_tuning_metadata(const TrialConfig& config,
                                                         size_t fold_count) {
    const BoostingParameters& parameters = config.parameters;
    const DerivedFeatures& derived = config.derived_features;
    const std::initializer_list<std::pair<const char*, std::string>> entries{
        {"folds", concat(fold_count)},
        {"learning_rate", format_shortest(parameters.get_learning_rate())},
        {"max_leaf_nodes", concat(parameters.get_max_leaf_nodes())},
        {"min_samples_leaf", concat(parameters.min_samples_leaf.value_or(0))},
        {"l2_regularization", format_shortest(parameters.l2_regularization.value_or(0))},
        {"max_features", format_shortest(parameters.max_features.value_or(1))},
        {"subsample", format_shortest(parameters.subsample.value_or(1))},
        {"sampling", format_value(ScalarValue(parameters.sampling.value_or("uniform")))},
        {"random_cuts", format_value(ScalarValue(parameters.random_cuts == true))},
        {"date_parts", concat(derived.date_parts.size())},
        {"crosses", concat(derived.crosses.size())},
        {"rotations", concat(derived.rotations.size())},
        {"pairs", concat(derived.category_pairs.size())},
        {"linear_columns", concat(derived.linear_columns.size())}};
    std::vector<MetadataEntry> metadata;
    for (const auto& [name, value] : entries) metadata.push_back({concat("chosen.", name), value});
    if (parameters.vector_leaves)
      metadata.push_back(
          {"chosen.vector_leaves", format_value(ScalarValue(*parameters.vector_leaves))});
    if (parameters.sketch_size)
      metadata.push_back({"chosen.sketch_size", concat(*parameters.sketch_size)});
    return metadata;
  }

  FitClock clock_;
  const TrainingInput& training_input_;
  const TrainingInput* validation_input_;  // the source of `validation_`, or null
  Objective objective_;
  const BoostingParameters& user_parameters_;
  ExecutionContext context_;
  EffortPreset effort_;
  BinnedSubset full_dataset_;
  std::optional<BinnedSubset> validation_;
  size_t row_count_;
  TrainingCostModel cost_model_;
  BaseScore base_score_;
  double imbalance_ratio_ = 1;
  std::vector<MetadataEntry> distribution_metadata_;  // set by train_final_model
};

}  // namespace

bool can_auto_tune(const TrainingInput& training_input, const BinnedSubset& full_dataset) {
  const size_t row_count = full_dataset.label_info.row_distribution.global_row_count();
  if (row_count < kMinAutoRowCount) return false;
  const bool may_have_no_split =
      full_dataset.groups.size() > 0 || 2 * full_dataset.label_info.class_count > row_count;
  return !training_input.splits.empty() || !may_have_no_split ||
         !make_kfold_splits(full_dataset.label_info, full_dataset.groups, 2, 0).empty();
}

TrainingResult train_with_auto_tuning(const TrainingInput& training_input,
                                      const TrainingInput* validation_input,
                                      BinnedSubset full_dataset,
                                      std::optional<BinnedSubset> validation,
                                      const Objective& objective,
                                      const BoostingParameters& user_parameters,
                                      LoopConfig loop_config, const ExecutionContext& context) {
  return AutoTrainer(training_input, validation_input, std::move(full_dataset),
                     std::move(validation), objective, user_parameters, context)
      .train(std::move(loop_config));
}

}  // namespace gbdt
