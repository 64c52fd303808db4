// Suggests a valid parameter name for a typo, or for the name that another library uses.
#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "params/parameter_spec.hpp"
#include "runtime/error.hpp"

namespace gbdt {
namespace {

struct NameTranslation {
  std::string_view name;
  // The equivalents in LightGBM, XGBoost, CatBoost and scikit-learn, separated by spaces.
  std::string_view foreign_names;
};

// clang-format off
constexpr auto kNameTranslations = std::to_array<NameTranslation>({
    {"n_estimators", "max_iter num_iterations num_boost_round num_round num_trees iterations"},
    {"loss", "objective loss_function"},
    {"learning_rate", "eta shrinkage_rate"},
    {"max_leaf_nodes", "num_leaves max_leaves"},
    {"max_depth", "depth"},
    {"min_hessian_leaf", "min_child_weight min_sum_hessian_in_leaf"},
    {"min_samples_leaf", "min_child_samples min_data_in_leaf min_child_weight min_sum_hessian_in_leaf"},
    {"l1_regularization", "reg_alpha lambda_l1"},
    {"l2_regularization", "reg_lambda lambda lambda_l2 l2_leaf_reg"},
    {"min_split_gain", "gamma min_split_loss min_gain_to_split min_impurity_decrease"},
    {"max_features_per_tree", "colsample_bytree feature_fraction"},
    {"max_features_per_level", "colsample_bylevel rsm"},
    {"subsample_interval", "subsample_freq bagging_freq"},
    {"dropout_rate", "drop_rate rate_drop"},
    {"dropout_skip_probability", "skip_drop"},
    {"min_dropout_count", "one_drop"},
    {"max_dropout_count", "max_drop"},
    {"dropout_sampling", "uniform_drop sample_type"},
    {"dropout_normalization", "normalize_type xgboost_dart_mode"},
    {"max_features", "colsample_bytree colsample_bylevel colsample_bynode feature_fraction feature_fraction_bynode rsm"},
    {"subsample", "bagging_fraction subsample_freq bagging_freq top_rate other_rate"},
    {"sampling", "sampling_method data_sample_strategy bootstrap_type"},
    {"random_cuts", "extra_trees random_strength"},
    {"max_bins", "max_bin border_count"},
    {"n_iter_no_change", "early_stopping_rounds early_stopping_round od_wait"},
    {"n_jobs", "num_threads nthread thread_count"},
    {"random_state", "seed random_seed"},
    {"verbose", "verbosity silent logging_level"},
    {"categorical_features", "categorical_feature cat_features enable_categorical"},
    {"monotonic_cst", "monotone_constraints"},
    {"interaction_cst", "interaction_constraints"},
    {"quantile", "alpha quantile_alpha"},
    {"huber_delta", "huber_slope"},
    {"aft_distribution", "aft_loss_distribution"},
    {"aft_scale", "aft_loss_distribution_scale"},
    {"label_gain", "ndcg_exp_gain"},
    {"log_period", "metric_freq metric_period verbose_eval"},
    {"training_metrics", "is_provide_training_metric"},
    {"tweedie_power", "tweedie_variance_power power"},
    {"vector_leaves", "multi_strategy"},
    {"linear_leaves", "linear_tree linear_trees"},
    {"ordered_boosting", "boosting_type boosting"},
    {"metric", "eval_metric scoring custom_metric"},
    {"class_weight", "scale_pos_weight is_unbalance class_weights auto_class_weights"},
    {"device", "device_type task_type"},
    {"checkpoint_path", "snapshot_file save_snapshot"},
    {"checkpoint_interval", "snapshot_interval"},
    {"init_model", "xgb_model"},
    {"eval_sets", "eval_names valid_names"},
    {"offset_val", "eval_init_score base_margin_eval_set"},
    {"qid_val", "eval_qid"},
    {"X_val", "eval_set valid_sets evals eval_X"},
    {"sample_weight_val", "eval_sample_weight sample_weight_eval_set"},
    {"offset", "init_score base_margin baseline"},
    {"qid", "group group_id"},
});
// clang-format on

// The rest of a suggestion, for a foreign parameter whose values or meaning differ from ours.
struct UsageNote {
  std::string_view name;
  std::string_view foreign_names;
  std::string_view text;
};

// clang-format off
constexpr auto kUsageNotes = std::to_array<UsageNote>({
    {"min_samples_leaf", "min_child_weight min_sum_hessian_in_leaf", ", which counts rows instead of summing hessians"},
    {"min_split_gain", "min_impurity_decrease", ", which is a sum over the rows instead of a mean"},
    {"max_features", "colsample_bytree colsample_bylevel feature_fraction rsm", ", which samples the columns for each split"},
    {"subsample", "subsample_freq bagging_freq", ", which samples new rows for every tree"},
    {"subsample", "top_rate other_rate", " for the sum of top_rate and other_rate, with sampling='gradient'"},
    {"random_cuts", "random_strength", ", which randomizes the thresholds instead of the gains, and is True or False"},
    {"max_bins", "border_count", ", which is border_count + 1"},
    {"verbose", "silent", ", which has the opposite meaning"},
    {"categorical_features", "enable_categorical", " only for integer columns: strings and categorical types are detected"},
    {"quantile", "alpha", " for the quantile loss, 'huber_delta' for LightGBM's Huber loss, or 'l1_regularization' for XGBoost's alpha"},
    {"huber_delta", "huber_slope", " with loss='huber', which is not the pseudo-Huber loss"},
    {"vector_leaves", "multi_strategy", ", which is True for 'multi_output_tree'"},
    {"ordered_boosting", "boosting_type boosting", " for 'Ordered', 'dropout_rate' for 'dart', sampling='gradient' for 'goss', or a forest for 'rf'"},
    {"class_weight", "scale_pos_weight", ", as {0: 1, 1: scale_pos_weight}"},
    {"class_weight", "is_unbalance auto_class_weights", " with the value 'balanced'"},
    {"X_val", "eval_set valid_sets evals", " and 'y_val' for early stopping, and 'eval_sets' for other named sets"},
    {"qid", "group", ", which has the query of each row instead of the size of each query"},
    {"label_gain", "ndcg_exp_gain", ", which is 'exponential' or 'linear'"},
});
// clang-format on

bool contains_name(std::string_view names, std::string_view name) {
  return concat(' ', names, ' ').find(concat(' ', name, ' ')) != std::string::npos;
}

std::string_view find_usage_note(std::string_view name, std::string_view foreign_name) {
  for (const UsageNote& note : kUsageNotes) {
    if (note.name == name && contains_name(note.foreign_names, foreign_name)) return note.text;
  }
  return "";
}

size_t compute_edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> distances(b.size() + 1);  // one row of the Levenshtein matrix
  std::iota(distances.begin(), distances.end(), 0);
  for (const char character : a) {
    size_t diagonal = distances[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t substitution_cost = diagonal + (character == b[j] ? 0 : 1);
      diagonal = distances[j + 1];
      distances[j + 1] = std::min({substitution_cost, distances[j] + 1, distances[j + 1] + 1});
    }
  }
  return distances.back();
}

}  // namespace

std::string format_unknown_parameter_error(std::string_view name,
                                           std::span<const std::string> valid_names) {
  const std::string prefix = concat("there is no parameter '", name, "': ");
  for (const NameTranslation& translation : kNameTranslations) {
    if (contains_name(translation.foreign_names, name) &&
        std::ranges::find(valid_names, translation.name) != valid_names.end()) {
      return concat(prefix, "use '", translation.name, "'",
                    find_usage_note(translation.name, name));
    }
  }
  const auto get_distance = [&](const std::string& valid_name) {
    return compute_edit_distance(name, valid_name);
  };
  const auto nearest = std::ranges::min_element(valid_names, {}, get_distance);
  if (nearest != valid_names.end() && get_distance(*nearest) <= 1 + name.size() / 4) {
    return concat(prefix, "did you mean '", *nearest, "'?");
  }
  std::string name_list;
  for (const std::string& valid_name : valid_names)
    name_list += concat(name_list.empty() ? "" : ", ", valid_name);
  return concat(prefix, "the parameters are ", name_list);
}

}  // namespace gbdt
