// The parameters of random forests and of AdaBoost.
#pragma once

#include "params/boosting_parameters.hpp"

namespace gbdt {

struct ForestParameters : SharedParameters {
  int64_t n_estimators{};
  std::string criterion;
  std::optional<int64_t> max_depth;
  ParameterValue min_samples_split;
  ParameterValue min_samples_leaf;
  double min_weight_fraction_leaf{};
  ParameterValue max_features;
  std::optional<int64_t> max_leaf_nodes;
  double min_impurity_decrease{};
  bool bootstrap{};
  ParameterValue max_samples;
  ParameterValue monotonic_cst;
  std::string voting;
  bool oob_importance{};

  // The estimator sets these, so they have no ParameterSpec.
  bool random_cuts = false;         // as in extremely randomized trees
  bool balanced_subsample = false;  // every class has the same total weight in each tree
  bool computes_oob = false;        // out-of-bag predictions

  ForestParameters() { set_default_parameters(get_specs()); }
  ParameterSpecs get_specs();
};

struct AdaBoostParameters : SharedParameters {
  int64_t n_estimators{};
  double learning_rate{};
  std::string loss;
  std::optional<int64_t> max_depth;

  AdaBoostParameters() { set_default_parameters(get_specs()); }
  ParameterSpecs get_specs();
};

}  // namespace gbdt
