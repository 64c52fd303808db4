// Tracks the best round by one metric, and decides when to stop.
#pragma once

#include "metric/registry.hpp"
#include "params/boosting_parameters.hpp"

namespace gbdt {

// Whether `parameters` enable early stopping even if the caller passes no validation rows.
bool requests_holdout(const BoostingParameters& parameters);

// Returns `n_iter_no_change`, or its default for a model that is not auto-tuned.
size_t get_early_stopping_rounds(const BoostingParameters& parameters);

class EarlyStopping {
 public:
  // `metric_value` is the value after `round` rounds, before this fit adds any.
  EarlyStopping(size_t early_stopping_rounds, const Metric& metric, size_t round,
                double metric_value);

  size_t best_round() const { return best_.round; }

  // Records the value after `round` rounds. `has_split` is false if the round only added constants.
  bool should_stop(size_t round, double metric_value, bool has_split);

 private:
  struct RoundLoss {
    size_t round;
    double loss;  // the metric times `sign_`, so that lower is better
  };

  size_t early_stopping_rounds_;
  double sign_;
  RoundLoss best_;
  RoundLoss last_improvement_;
  double initial_loss_;
};

}  // namespace gbdt
