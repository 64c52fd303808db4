// The parameters that all trees of an ensemble share, with every default resolved.
#pragma once

#include <vector>

#include "loss/base_score.hpp"
#include "params/boosting_parameters.hpp"
#include "tree/grower.hpp"
#include "tree/split_evaluator.hpp"

namespace gbdt {

struct SamplingConfig {
  double fraction = 1;
  bool is_gradient_based = false;

  bool is_enabled() const { return fraction < 1; }
};

// With a gradient sketch, the outputs here are those of the sketch, and not those of the loss.
struct TreeConfig {
  TreeLimits limits;
  SplitConfig split;
  std::vector<double> min_hessians;  // a leaf's minimum hessian sum, for each of the loss's outputs
  SamplingConfig sampling;
  double learning_rate = 1;   // of the current round
  ValueBounds step_bounds{};  // of a leaf value before the learning rate
  double tree_column_fraction = 1;
  size_t output_count = 1;         // per tree
  bool has_coarse_rounds = false;  // whether any round has a CoarseGrid

  size_t trees_per_round() const { return min_hessians.size() / output_count; }
  double compute_leaf_value(double step) const { return learning_rate * step_bounds.clip(step); }
};

// Returns a leaf's minimum hessian sum for each of the loss's outputs.
std::vector<double> compute_min_hessians(const BaseScore& base_score);

TreeConfig make_tree_config(const BoostingParameters& parameters, size_t global_row_count,
                            const BaseScore& base_score);

}  // namespace gbdt
