// Chooses the parameters that the user did not set, and the derived features, by a greedy sequence
// of trials.
#pragma once

#include "autotune/cost_model.hpp"
#include "autotune/feature_candidates.hpp"
#include "autotune/trial_runner.hpp"
#include "loss/base_score.hpp"

namespace gbdt {

struct SearchResult {
  TrialConfig config;
  double total_shrinkage = 0;  // learning rate times best round count; 0 if unknown
  double cost = 0;             // of all trials, in the unit of TrainingCostModel
};

// Returns `user_parameters` with heuristic defaults for a dataset of `row_count` training rows.
// `imbalance_ratio` is the result of compute_imbalance_ratio().
BoostingParameters make_initial_parameters(const BoostingParameters& user_parameters,
                                           size_t row_count, double imbalance_ratio,
                                           const BaseScore& base_score);

// Starts from `initial_config`, and skips any trial that is expected to exceed the cost `budget`.
SearchResult search_parameters(const TrialRunner& trial_runner, const TrainingCostModel& cost_model,
                               const BoostingParameters& user_parameters,
                               const TrialConfig& initial_config, CandidateLimits limits,
                               double budget);

}  // namespace gbdt
