#include "params/boosting_parameters.hpp"

#include "runtime/error.hpp"

namespace gbdt {
namespace {

constexpr int64_t kMaxLeafNodes = 1 << 20;

void check_schedule_parameters(const BoostingParameters& parameters) {
  if (parameters.learning_rate_schedule.empty()) return;
  if (!parameters.n_estimators) {
    throw_input_error(ErrorArgument{"learning_rate"},
                      " as a schedule requires an integer n_estimators, not 'auto'");
  }
  parameters.get_round_learning_rate(*parameters.n_estimators - 1);
}

void check_dropout_parameters(const BoostingParameters& parameters) {
  const BoostingParameters defaults;
  const auto require_dropout = [&](const char* name, auto member) {
    if (!parameters.has_dropout() && parameters.*member != defaults.*member)
      throw_input_error(ErrorArgument{name}, " has no effect while dropout_rate is 0");
  };
  require_dropout("dropout_skip_probability", &BoostingParameters::dropout_skip_probability);
  require_dropout("max_dropout_count", &BoostingParameters::max_dropout_count);
  require_dropout("dropout_sampling", &BoostingParameters::dropout_sampling);
  require_dropout("dropout_normalization", &BoostingParameters::dropout_normalization);
  require_dropout("dropout_unit", &BoostingParameters::dropout_unit);
  if (!parameters.has_dropout()) return;
  const ErrorArgument argument{parameters.dropout_rate > 0 ? "dropout_rate" : "min_dropout_count"};
  if (!parameters.n_estimators)
    throw_input_error(argument, " requires an integer n_estimators, not 'auto'");
  if (parameters.ordered_boosting)
    throw_input_error(argument, " cannot be used with ordered_boosting=True");
  if (parameters.max_dropout_count &&
      parameters.min_dropout_count > *parameters.max_dropout_count) {
    throw_input_error(ErrorArgument{"min_dropout_count"}, "=", parameters.min_dropout_count,
                      " exceeds max_dropout_count=", *parameters.max_dropout_count);
  }
}

void check_linear_leaf_parameters(const BoostingParameters& parameters) {
  if (!parameters.linear_leaves) return;
  const ErrorArgument argument{"linear_leaves"};
  if (!parameters.n_estimators)
    throw_input_error(argument, " requires an integer n_estimators, not 'auto'");
  const std::initializer_list<std::pair<bool, const char*>> conflicts{
      {parameters.monotonic_cst != ParameterValue(), "monotonic_cst"},
      {parameters.max_delta_step.has_value(), "max_delta_step"},
      {parameters.vector_leaves == true, "vector_leaves=True"},
      {parameters.sketch_size.has_value(), "sketch_size"},
      {parameters.ordered_boosting, "ordered_boosting=True"},
      {parameters.has_dropout(), "DART (dropout_rate)"}};
  for (const auto& [is_set, option] : conflicts) {
    if (is_set) throw_input_error(argument, " cannot be used with ", option);
  }
}

}  // namespace

ParameterSpecs SharedParameters::append_shared_specs(ParameterSpecs specs) {
  const std::string automatic = "auto";
  // clang-format off
  specs.insert(specs.end(), {
      {"max_bins", &max_bins, automatic, {2, 65535},
       "The maximum number of bins for a column, not counting the bin for missing values. 'auto' is 255, or the value that a Dataset was built with."},
      {"categorical_features", &categorical_features, automatic, {},
       "The columns to treat as unordered categories, whatever their type. The kind of every other column is inferred.",
       "'auto', a list of column names or indices, or a boolean mask"},
      {"text_features", &text_features, automatic, {},
       "The string columns to treat as free text, of which a model stores only hashed n-grams. 'auto' selects sentences and identifiers, and [] selects none.",
       "'auto', a list of column names or indices, or a boolean mask"},
      {"time_limit", &time_limit, kNone, kPositiveRange,
       "The time in seconds after which fitting stops and keeps the completed rounds or trees."},
      {"n_jobs", &n_jobs, kNone, {-1024, 1024},
       "The number of threads. None and -1 use every core available to the process, and -2 all but one."},
      {"random_state", &random_state, int64_t{0}, kNonNegativeRange,
       "The seed for all random sampling. In Python it may also be a RandomState, or None for a new "
       "seed in each fit."},
  });
  // clang-format on
  return specs;
}

ParameterSpecs BoostingParameters::get_specs() {
  const std::string automatic = "auto";
  // clang-format off
  return append_shared_specs({
      {"n_estimators", &n_estimators, automatic, {1, 10'000'000},
       "The number of boosting rounds. 'auto' selects it by validation, along with derived columns and every parameter left at 'auto'. An integer trains one fixed-rounds model."},
      {"derived_features", &derived_features, true, {},
       "Whether `n_estimators='auto'` may add date parts, arithmetic features, category pairs and a linear term. With False, the model can be exported to LightGBM and XGBoost."},
      {"effort", &effort, std::string("default"), {},
       "The compute budget of `n_estimators='auto'`: 'quick' skips the trials that tune parameters and derive features, and 'best' takes several times as long as 'default'.",
       "quick default best"},
      {"loss", &loss, automatic, {},
       "The loss function to minimize. 'auto' is 'squared_error' for a regressor, 'log_loss' for a classifier and 'lambdarank' for a ranker.",
       "", "a name or a function"},
      {"learning_rate", &learning_rate, automatic, kPositiveRange,
       "The shrinkage factor applied to each tree's leaf values. In a fixed-rounds model 'auto' is 0.1. A schedule is a list with a rate for each round or, in Python, a function of the round index.",
       "", "a number in (0, inf), a schedule or 'auto'", &learning_rate_schedule},
      {"grow_policy", &grow_policy, std::string("leafwise"), {},
       "The order in which a tree's leaves are split until it has `max_leaf_nodes`: 'leafwise' by highest gain, and 'depthwise' level by level from left to right.",
       "leafwise depthwise"},
      {"max_leaf_nodes", &max_leaf_nodes, automatic, {2, kMaxLeafNodes},
       "The maximum number of leaves in a tree. None allows as many as the other parameters do. In a fixed-rounds model 'auto' is 31, or None for depth-wise growth with `max_depth`.", "None"},
      {"max_depth", &max_depth, kNone, kAtLeastOneRange,
       "The maximum number of splits between a tree's root and a leaf. None sets no limit."},
      {"min_samples_leaf", &min_samples_leaf, automatic, kAtLeastOneRange,
       "The minimum number of training rows in a leaf. In a fixed-rounds model 'auto' is 20, or a twentieth of the rows if that is fewer."},
      {"min_hessian_leaf", &min_hessian_leaf, 0.0, kNonNegativeRange,
       "The minimum sum of the weighted hessians in a leaf. For squared error, a row's hessian is 1."},
      {"max_delta_step", &max_delta_step, kNone, kPositiveRange,
       "The maximum absolute value of a leaf before `learning_rate` is applied. Split gains use the clipped values. None sets no limit."},
      {"l1_regularization", &l1_regularization, 0.0, kNonNegativeRange,
       "The L1 penalty on leaf values, in the units of a gradient sum."},
      {"l2_regularization", &l2_regularization, automatic, kNonNegativeRange,
       "The L2 penalty on leaf values, in the units of a hessian sum. In a fixed-rounds model 'auto' is 0."},
      {"min_split_gain", &min_split_gain, 0.0, kNonNegativeRange,
       "The gain that a split must exceed. For squared error, gain is the decrease in the sum of squared errors."},
      {"max_features", &max_features, automatic, kFractionRange,
       "The fraction of the columns sampled for each split, from those of its tree and level. In a fixed-rounds model 'auto' is 1."},
      {"max_features_per_tree", &max_features_per_tree, 1.0, kFractionRange,
       "The fraction of the columns sampled for each tree."},
      {"max_features_per_level", &max_features_per_level, 1.0, kFractionRange,
       "The fraction of a tree's columns sampled for each depth."},
      {"subsample", &subsample, automatic, kFractionRange,
       "The fraction of the rows sampled for each tree. In a fixed-rounds model 'auto' is 1."},
      {"subsample_interval", &subsample_interval, int64_t{1}, kAtLeastOneRange,
       "The number of consecutive rounds that use the same uniform sample of the rows."},
      {"sampling", &sampling, automatic, {},
       "The sampling method for `subsample`. 'gradient' favors rows with large gradients, and reweights them so that sums stay unbiased. 'auto' is 'uniform' if `subsample` is set.",
       "uniform gradient"},
      {"random_cuts", &random_cuts, automatic, {},
       "Whether a node evaluates one random threshold for each numeric column instead of all of them, which smooths the model. In a fixed-rounds model 'auto' is False."},
      {"split_search", &split_search, automatic, {},
       "'exact' evaluates every threshold in every round. 'coarse' evaluates most continuous columns at 14 thresholds, which change every few rounds. 'auto' is 'coarse' for tables with many continuous columns, where it is faster.",
       "exact coarse"},
      {"monotonic_cst", &monotonic_cst, kNone, {},
       "Monotonic constraints: the columns in which the prediction must be non-decreasing (1) or non-increasing (-1).",
       "None, a mapping from column names or indices to 1, -1 or 0, or a list with one for each column"},
      {"interaction_cst", &interaction_cst, kNone, {},
       "Interaction constraints: the groups of columns that may appear together on a path from root to leaf. Unlisted columns form one more group.",
       "None, a list of lists of column names or indices, or 'no_interactions'"},
      {"quantile", &quantile, kNone, {},
       "The quantiles to predict with `loss='quantile'`.",
       "None, a number in (0, 1) or an ascending list of them"},
      {"huber_delta", &huber_delta, automatic, kPositiveRange,
       "The absolute residual beyond which `loss='huber'` is linear. 'auto' is 1.345 robust standard deviations of the target."},
      {"tweedie_power", &tweedie_power, kNone, {1, 2, "()"},
       "The power of the mean to which the variance is proportional, for `loss='tweedie'`. None is 1.5."},
      {"aft_distribution", &aft_distribution, automatic, {},
       "The distribution of the error in the logarithm of the time, for `loss='aft'`. 'auto' is 'normal'.",
       "normal logistic extreme"},
      {"aft_scale", &aft_scale, kNone, {1e-6, 1e6},
       "The scale of `aft_distribution`, for `loss='aft'`. None is 1."},
      {"label_gain", &label_gain, automatic, {},
       "The gain of a relevance label in NDCG and in `loss='lambdarank'`: 'exponential' is `2**label - 1`, 'linear' is the label, and a list has the gain of each integer label from 0. 'auto' is 'exponential' if all labels are from 0 to 100, and otherwise 'linear'.",
       "'auto', 'exponential', 'linear' or a list of non-negative numbers"},
      {"vector_leaves", &vector_leaves, automatic, {},
       "Whether each round grows one tree for all classes, targets or quantiles, with a value for each in every leaf. In a fixed-rounds model 'auto' is False."},
      {"sketch_size", &sketch_size, automatic, kAtLeastOneRange,
       "The number of random combinations of the classes' gradients on which splits are searched, which must be below the number of classes. Each round then grows one tree with vector leaves. In a fixed-rounds model 'auto' uses no sketch."},
      {"linear_leaves", &linear_leaves, false, {},
       "Whether each leaf adds a linear function of the numeric columns that its path splits on. It requires an integer `n_estimators`."},
      {"ordered_boosting", &ordered_boosting, false, {},
       "Whether splits are chosen with each row's gradient from a model that was not trained on its label."},
      {"dropout_rate", &dropout_rate, 0.0, {0, 1},
       "The probability that DART drops each previous round while it fits a new one. 0 disables DART, unless `min_dropout_count` is set."},
      {"dropout_skip_probability", &dropout_skip_probability, 0.0, {0, 1},
       "The probability that a round of DART drops nothing."},
      {"min_dropout_count", &min_dropout_count, int64_t{0}, kNonNegativeRange,
       "The minimum number of rounds that DART drops at once, unless it skips the dropout."},
      {"max_dropout_count", &max_dropout_count, kNone, kAtLeastOneRange,
       "The maximum number of rounds that DART drops at once. None sets no limit."},
      {"dropout_sampling", &dropout_sampling, std::string("uniform"), {},
       "Whether DART drops all rounds with equal probability, or in proportion to their current weights.",
       "uniform weighted"},
      {"dropout_normalization", &dropout_normalization, std::string("tree"), {},
       "The scaling after DART drops k rounds. 'tree' multiplies them by k / (k + learning_rate), 'forest' by 1 / (1 + learning_rate), and 'average' by k / (k + 1).",
       "tree forest average"},
      {"dropout_unit", &dropout_unit, std::string("round"), {},
       "Whether DART drops and counts whole rounds or single trees. They differ if a round has a tree for each class or target.",
       "round tree"},
      {"metric", &metric, kNone, {},
       "The metrics to record each round. Early stopping uses the first. None records the loss on the validation rows.",
       "None, a name, a function or a list of them"},
      {"training_metrics", &training_metrics, automatic, {},
       "Whether to record the metrics on the training rows too. 'auto' does so if `metric` is set and the model has a single fold."},
      {"log_period", &log_period, kNone, kAtLeastOneRange,
       "The number of rounds between log lines, which have the latest metrics and go to standard error. None writes no log."},
      {"early_stopping", &early_stopping, automatic, {},
       "Whether to stop when the validation metric stops improving, and keep the best round. 'auto' enables it if `n_estimators` is 'auto', or if validation data or an early stopping parameter is passed."},
      {"n_iter_no_change", &n_iter_no_change, kNone, kAtLeastOneRange,
       "The number of rounds without improvement after which to stop. None is 20 in a fixed-rounds model, and otherwise depends on the learning rate."},
      {"validation_fraction", &validation_fraction, kNone, {0, 1, "()"},
       "The fraction of the rows held out for validation when no validation data is passed. In a fixed-rounds model None is 0.1, or up to 0.2 for a small table."},
      {"checkpoint_path", &checkpoint_path, kNone, {},
       "A directory in which the fit saves its trees. If it is interrupted, the same fit resumes from them and gives the same model.",
       {}, "None or the path of a directory"},
      {"checkpoint_interval", &checkpoint_interval, kNone, kNonNegativeRange,
       "The time in seconds between writes to `checkpoint_path`. None is 10, and 0 writes every tree at once."},
      {"device", &device, std::string("cpu"), {},
       "The device that trains the model: 'cpu', 'cuda', or a GPU's index such as 'cuda:1'. The model is the same on every device.",
       "", "'cpu', 'cuda' or 'cuda:N'"},
  });
  // clang-format on
}

int64_t BoostingParameters::get_max_leaf_nodes() const {
  return max_leaf_nodes.value_or(grow_policy == "depthwise" && max_depth ? kMaxLeafNodes : 31);
}

double BoostingParameters::get_round_learning_rate(size_t round) const {
  if (learning_rate_overrides) {
    const auto next_override = learning_rate_overrides->upper_bound(round);
    if (next_override != learning_rate_overrides->begin()) return std::prev(next_override)->second;
  }
  if (learning_rate_schedule.empty()) return get_learning_rate();
  if (round >= learning_rate_schedule.size()) {
    throw_input_error(ErrorArgument{"learning_rate"}, " has ", learning_rate_schedule.size(),
                      " rates, but needs one for each of ", round + 1, " rounds");
  }
  return learning_rate_schedule[round];
}

void BoostingParameters::check_compatibility() const {
  if (checkpoint_interval && !checkpoint_path)
    throw_input_error(ErrorArgument{"checkpoint_interval"},
                      " has no effect without checkpoint_path");
  if (checkpoint_path && checkpoint_path->empty())
    throw_input_error(ErrorArgument{"checkpoint_path"}, " is empty: pass a directory, or None");
  if (checkpoint_path && ordered_boosting) {
    throw_input_error(
        ErrorArgument{"checkpoint_path"},
        " cannot be used with ordered_boosting=True, whose trees do not determine its state");
  }
  check_schedule_parameters(*this);
  check_dropout_parameters(*this);
  check_linear_leaf_parameters(*this);
  if (subsample_interval > 1 && (subsample.value_or(1) == 1 || sampling == "gradient")) {
    throw_input_error(ErrorArgument{"subsample_interval"},
                      " requires subsample below 1 and sampling='uniform'");
  }
  if (effort != "default" && !is_automatic())
    throw_input_error(ErrorArgument{"effort"},
                      " has no effect unless n_estimators is 'auto' and early stopping is enabled");
  if (!derived_features && !is_automatic())
    throw_input_error(ErrorArgument{"derived_features"},
                      " has no effect unless n_estimators is 'auto' and early stopping is enabled");
  if (sampling == "gradient" &&
      subsample.value_or(is_automatic() && !ordered_boosting ? 0 : 1) == 1) {
    throw_input_error(
        ErrorArgument{"sampling"},
        "='gradient' has no effect while subsample is 1: pass a fraction such as 0.2");
  }
  const auto require_loss = [&](bool is_set, const char* name, const char* required_loss) {
    if (is_set && loss != required_loss)
      throw_input_error(ErrorArgument{name}, " has no effect unless loss='", required_loss, "'");
  };
  require_loss(quantile != ParameterValue(), "quantile", "quantile");
  require_loss(huber_delta.has_value(), "huber_delta", "huber");
  require_loss(tweedie_power.has_value(), "tweedie_power", "tweedie");
  require_loss(aft_distribution.has_value(), "aft_distribution", "aft");
  require_loss(aft_scale.has_value(), "aft_scale", "aft");
  if (ordered_boosting && subsample.value_or(1) < 1)
    throw_input_error(ErrorArgument{"ordered_boosting"},
                      " uses every row, so subsample must be 1, not ", subsample.value_or(1));
  if (sketch_size && (vector_leaves == false || ordered_boosting)) {
    throw_input_error(ErrorArgument{"sketch_size"}, " cannot be used with ",
                      ordered_boosting ? "ordered_boosting=True" : "vector_leaves=False");
  }
  if (early_stopping == false && (n_iter_no_change || validation_fraction)) {
    throw_input_error(ErrorArgument{n_iter_no_change ? "n_iter_no_change" : "validation_fraction"},
                      " has no effect with early_stopping=False: remove one of them");
  }
}

}  // namespace gbdt
