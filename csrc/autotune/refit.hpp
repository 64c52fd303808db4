// Refits the final model on all rows, after validation has chosen the round count.
#pragma once

#include "boosting/boosting_loop.hpp"

namespace gbdt {

// Whether some row is in no split's training set. False if there are no splits. Collective.
bool has_untrained_rows(const BinnedSubset& full_dataset, std::span<const CVSplit> splits);

// Returns the round count for a refit that includes rows that no split trained on. Those rows may
// contain a distribution shift that validation could not measure. The result is the last round, up
// to `max_round_count`, whose validation metric differs from the best by less than half the total
// improvement, and is never below the best round.
size_t extend_round_count(const TrainingResult& result, size_t max_round_count);

// Replaces `result.model` with a model of `round_count` rounds trained on `full_dataset`, unless
// the time limit expires first. `init_model` may be null.
void refit_on_all_rows(const TrainingInput& training_input, BinnedSubset full_dataset,
                       const Objective& objective, const BoostingParameters& parameters,
                       size_t round_count, const Model* init_model, TrainingResult& result,
                       const ExecutionContext& context);

}  // namespace gbdt
