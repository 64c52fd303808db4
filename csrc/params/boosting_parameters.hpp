// The parameters of gradient boosting, and those that every learner shares.
#pragma once

#include <map>
#include <memory>

#include "params/parameter_spec.hpp"

namespace gbdt {

struct SharedParameters {
  std::optional<int64_t> max_bins;
  ParameterValue categorical_features;
  ParameterValue text_features;
  std::optional<double> time_limit;
  std::optional<int64_t> n_jobs;
  int64_t random_state{};

  size_t get_max_bins() const { return max_bins.value_or(255); }

 protected:
  ParameterSpecs append_shared_specs(ParameterSpecs specs);
};

struct BoostingParameters : SharedParameters {
  std::optional<int64_t> n_estimators;
  std::string effort;
  bool derived_features{};
  std::string loss;
  std::optional<double> learning_rate;         // of round 0, if there is a schedule
  std::vector<double> learning_rate_schedule;  // by round, or empty
  // The rates that callbacks set, by the first round that uses each. May be null. Copies of the
  // parameters share it, so that every fold and a later refit use the same rates.
  std::shared_ptr<std::map<size_t, double>> learning_rate_overrides;
  std::string grow_policy;
  std::optional<int64_t> max_leaf_nodes;
  std::optional<int64_t> max_depth;
  std::optional<int64_t> min_samples_leaf;
  double min_hessian_leaf{};
  std::optional<double> max_delta_step;
  double l1_regularization{};
  std::optional<double> l2_regularization;
  double min_split_gain{};
  std::optional<double> max_features;
  double max_features_per_tree{};
  double max_features_per_level{};
  double dropout_rate{};
  double dropout_skip_probability{};
  int64_t min_dropout_count{};
  std::optional<int64_t> max_dropout_count;
  std::string dropout_sampling;
  std::string dropout_normalization;
  std::string dropout_unit;
  std::optional<double> subsample;
  int64_t subsample_interval{};
  std::optional<std::string> sampling;
  std::optional<bool> random_cuts;
  std::optional<std::string> split_search;
  ParameterValue monotonic_cst;
  ParameterValue interaction_cst;
  ParameterValue quantile;
  std::optional<double> huber_delta;
  std::optional<double> tweedie_power;
  std::optional<std::string> aft_distribution;
  std::optional<double> aft_scale;
  ParameterValue label_gain;
  std::optional<bool> vector_leaves;
  bool linear_leaves{};
  bool ordered_boosting{};
  ParameterValue metric;
  std::optional<bool> training_metrics;
  std::optional<int64_t> log_period;
  std::optional<bool> early_stopping;
  std::optional<int64_t> n_iter_no_change;
  std::optional<double> validation_fraction;
  std::string device;
  std::optional<int64_t> sketch_size;
  std::optional<std::string> checkpoint_path;
  std::optional<double> checkpoint_interval;

  BoostingParameters() { set_default_parameters(get_specs()); }

  // The specs point to the members of this object.
  ParameterSpecs get_specs();

  // Whether the auto-tuner selects the round count and the parameters that are 'auto'.
  bool is_automatic() const { return !n_estimators && early_stopping != false; }

  // The defaults apply if neither the user nor the auto-tuner has set the parameter.
  double get_learning_rate() const { return learning_rate.value_or(0.1); }
  int64_t get_max_leaf_nodes() const;

  // Throws InputError if the schedule is too short.
  double get_round_learning_rate(size_t round) const;
  bool has_dropout() const { return dropout_rate > 0 || min_dropout_count > 0; }

  // Throws InputError for a parameter that conflicts with the others or has no effect with them.
  void check_compatibility() const;
};

}  // namespace gbdt
