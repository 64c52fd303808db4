// Runs several trials of the parameter search at once, without changing its result.
//
// The search is greedy, so each trial's configuration depends on the results of the previous ones.
// It is therefore run in passes. A pass takes the results of completed trials from this cache, and
// guesses the others, which the cache records as missing. The first few missing trials then run
// concurrently. The last pass guesses nothing, so it equals a sequential search for any thread
// count. A wrong guess only wastes threads that one trial could not have used.
#pragma once

#include "autotune/trial_runner.hpp"

namespace gbdt {

class TrialCache {
 public:
  // Every trial trains up to `max_round_count` rounds, times get_round_factor().
  TrialCache(const TrialRunner& trial_runner, size_t max_round_count)
      : trial_runner_(trial_runner), max_round_count_(max_round_count) {}

  // Returns the result of TrialRunner::run_trial(config) if it is cached. Otherwise records
  // `config` as missing, and returns `guess`.
  std::optional<TrialResult> get_result(const TrialConfig& config, const TrialResult& guess);

  // Runs at least the first missing trial, and forgets those that it does not run. Returns false if
  // none was missing. `round_cost` is the estimated cost of one round of one fold.
  bool run_missing_trials(double round_cost);

 private:
  struct Entry {
    TrialConfig config;
    std::optional<TrialResult> result;
  };

  size_t choose_concurrent_trial_count(double round_cost) const;

  const TrialRunner& trial_runner_;
  size_t max_round_count_;
  std::vector<Entry> entries_;
  std::vector<TrialConfig> missing_configs_;
};

}  // namespace gbdt
