#include "params/forest_parameters.hpp"

namespace gbdt {

ParameterSpecs ForestParameters::get_specs() {
  constexpr std::string_view kCountOrFraction = "an integer, or a fraction of the rows in (0, 1]";
  // clang-format off
  return append_shared_specs({
      {"n_estimators", &n_estimators, int64_t{100}, {1, 1'000'000},
       "The number of trees."},
      {"criterion", &criterion, std::string("squared_error"), {},
       "The impurity that splits reduce: 'gini', 'entropy' or 'log_loss' for classification, and the others for regression.",
       "gini entropy log_loss squared_error friedman_mse poisson"},
      {"max_depth", &max_depth, kNone, kAtLeastOneRange,
       "The maximum number of splits between a tree's root and a leaf. None sets no limit."},
      {"min_samples_split", &min_samples_split, int64_t{2}, {},
       "The minimum number of distinct rows of a tree's sample that a node needs to be split.", kCountOrFraction},
      {"min_samples_leaf", &min_samples_leaf, int64_t{1}, {},
       "The minimum number of distinct rows of a tree's sample in a leaf.", kCountOrFraction},
      {"min_weight_fraction_leaf", &min_weight_fraction_leaf, 0.0, {0, 0.5},
       "The minimum fraction of a tree's total sample weight in a leaf."},
      {"max_features", &max_features, 1.0, {},
       "The number of columns sampled for each split. Columns that are constant in the node do not count, but at most eight times this number are tried.",
       "'sqrt', 'log2', None for all, an integer, or a fraction in (0, 1]"},
      {"max_leaf_nodes", &max_leaf_nodes, kNone, {2, kNoUpperBound, "[)"},
       "The maximum number of leaves in a tree, which then grows best-first. None sets no limit."},
      {"min_impurity_decrease", &min_impurity_decrease, 0.0, kNonNegativeRange,
       "The minimum decrease in the tree's mean impurity that a split must achieve."},
      {"bootstrap", &bootstrap, true, {},
       "Whether each tree samples its rows, or its `groups`, with replacement and in proportion to their weight. If False, each tree uses every row, except that rows with less than the mean weight are subsampled."},
      {"max_samples", &max_samples, kNone, {},
       "The size of each bootstrap sample. None is the number of rows, or of groups.",
       "None, an integer, or a positive multiple of the row count"},
      {"monotonic_cst", &monotonic_cst, kNone, {},
       "Monotonic constraints: the columns in which the prediction, or the second class's probability, must be non-decreasing (1) or non-increasing (-1).",
       "None, a mapping from column names or indices to 1, -1 or 0, or a list with one for each column"},
      {"voting", &voting, std::string("soft"), {},
       "'soft' averages the trees' probabilities. With 'hard' each tree has one vote, and probabilities are fractions of the votes.",
       "soft hard"},
      {"oob_importance", &oob_importance, false, {},
       "Whether to compute `oob_importances_`."},
  });
  // clang-format on
}

ParameterSpecs AdaBoostParameters::get_specs() {
  // clang-format off
  return append_shared_specs({
      {"n_estimators", &n_estimators, int64_t{50}, {1, 1'000'000},
       "The maximum number of base estimators. Boosting stops early at one that is perfect, or no better than chance."},
      {"learning_rate", &learning_rate, 1.0, {0, 1e6, "(]"},
       "The factor applied to each base estimator's weight."},
      {"loss", &loss, std::string("linear"), {},
       "The function of a row's error, as a fraction of the largest error, that updates its weight.",
       "linear square exponential"},
      {"max_depth", &max_depth, kNone, kAtLeastOneRange,
       "The maximum depth of the native trees. None is 1 for classification and 3 for regression."},
  });
  // clang-format on
}

}  // namespace gbdt
