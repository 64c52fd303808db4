#include "boosting/tree_config.hpp"

#include <algorithm>

namespace gbdt {
namespace {

constexpr int64_t kDefaultMinLeafRows = 20;
// A leaf's minimum hessian sum, as a fraction of a typical row's hessian at the base scores.
constexpr double kMinLeafHessianFraction = 1e-3;

}  // namespace

std::vector<double> compute_min_hessians(const BaseScore& base_score) {
  const double min_leaf_weight = kMinLeafHessianFraction * base_score.median_weight;
  std::vector<double> min_hessians;
  min_hessians.reserve(base_score.mean_hessians.size());
  for (const double hessian : base_score.mean_hessians) {
    min_hessians.push_back(std::max(min_leaf_weight * hessian, 0x1p-900));
  }
  return min_hessians;
}

TreeConfig make_tree_config(const BoostingParameters& parameters, size_t global_row_count,
                            const BaseScore& base_score) {
  const auto row_count = static_cast<int64_t>(global_row_count);
  const int64_t min_leaf_rows =
      std::min(row_count, parameters.min_samples_leaf.value_or(
                              std::clamp<int64_t>(row_count / 20, 1, kDefaultMinLeafRows)));
  const int64_t max_leaves = std::min(parameters.get_max_leaf_nodes(), row_count / min_leaf_rows);
  const int64_t max_depth = parameters.max_depth.value_or(TreeLimits::kUnlimited);
  const double max_step = parameters.max_delta_step.value_or(kNoUpperBound);
  const ValueBounds step_bounds{.lower = -max_step, .upper = max_step};
  TreeConfig config{
      .limits = {.max_leaves = static_cast<size_t>(max_leaves),
                 .max_depth = static_cast<size_t>(max_depth),
                 .min_leaf_rows = min_leaf_rows,
                 .value_bounds = step_bounds,
                 .is_depthwise = parameters.grow_policy == "depthwise"},
      .split = {.l1 = parameters.l1_regularization,
                .l2 = parameters.l2_regularization.value_or(0),
                .min_gain = parameters.min_split_gain,
                .min_leaf_rows = min_leaf_rows,
                .random_cuts = parameters.random_cuts == true,
                .min_hessian = parameters.min_hessian_leaf},
      .min_hessians = compute_min_hessians(base_score),
      .sampling = {.fraction = parameters.subsample.value_or(1),
                   .is_gradient_based = parameters.sampling == "gradient"},
      .learning_rate = parameters.get_learning_rate(),
      .step_bounds = step_bounds,
      .tree_column_fraction = parameters.max_features_per_tree,
      .output_count = parameters.vector_leaves == true ? base_score.scores.size() : 1};
  if (parameters.sketch_size) {
    config.output_count = *parameters.sketch_size;
    config.min_hessians.assign(config.output_count, std::ranges::min(config.min_hessians));
  }
  return config;
}

}  // namespace gbdt
