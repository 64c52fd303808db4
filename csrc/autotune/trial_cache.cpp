#include "autotune/trial_cache.hpp"

#include <algorithm>
#include <tuple>

#include "runtime/error.hpp"

namespace gbdt {
namespace {

// One fold uses an additional thread efficiently for each this much cost of a round. This also
// keeps trials on wide tables, which need the most memory, from running together.
constexpr double kRoundCostPerThread = 2e6;

// Returns the fields that the search varies. It only adds or removes whole lists of features.
auto get_trial_key(const TrialConfig& config) {
  const BoostingParameters& parameters = config.parameters;
  const DerivedFeatures& derived = config.derived_features;
  return std::tuple(parameters.max_leaf_nodes, parameters.max_features, parameters.random_cuts,
                    parameters.l2_regularization, parameters.sketch_size, derived.crosses.size(),
                    derived.category_pairs.size(), derived.linear_columns.size(),
                    derived.rotations.size());
}

}  // namespace

std::optional<TrialResult> TrialCache::get_result(const TrialConfig& config,
                                                  const TrialResult& guess) {
  for (const Entry& entry : entries_) {
    if (get_trial_key(entry.config) == get_trial_key(config)) return entry.result;
  }
  missing_configs_.push_back(config);
  return guess;
}

size_t TrialCache::choose_concurrent_trial_count(double round_cost) const {
  if (!trial_runner_.supports_concurrent_trials()) return 1;
  const size_t threads_per_trial =
      trial_runner_.fold_count() * (1 + static_cast<size_t>(round_cost / kRoundCostPerThread));
  return std::clamp<size_t>(trial_runner_.context().pool.size() / threads_per_trial, 1,
                            missing_configs_.size());
}

bool TrialCache::run_missing_trials(double round_cost) {
  if (missing_configs_.empty()) return false;
  ThreadPool& pool = trial_runner_.context().pool;
  std::vector<std::optional<Entry>> new_entries(choose_concurrent_trial_count(round_cost));
  pool.parallel_for(new_entries.size(), [&](size_t index, size_t) {
    NestedThreadPool nested_pool(pool, pool.size() / new_entries.size());
    const TrialConfig& config = missing_configs_[index];
    // Only the first trial is certain to be needed. Another that fails is not cached, so it fails
    // again if a later pass does need it.
    try {
      new_entries[index] =
          Entry{config, trial_runner_.run_trial(config, max_round_count_, nested_pool.get_pool())};
    } catch (const InputError&) {
      if (index == 0) throw;
    } catch (const OutOfMemoryError&) {
      if (index == 0) throw;
    }
  });
  for (std::optional<Entry>& entry : new_entries) {
    if (entry) entries_.push_back(std::move(*entry));
  }
  missing_configs_.clear();
  return true;
}

}  // namespace gbdt
