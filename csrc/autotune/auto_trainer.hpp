// Implements n_estimators="auto". Chooses the parameters that the user did not set, and the derived
// features, from the shape of the dataset and from short trial fits. Then trains the final model.
#pragma once

#include "boosting/boosting_loop.hpp"

namespace gbdt {

inline constexpr size_t kMaxAutoRoundCount = 10'000;

// Whether the dataset has enough rows and groups for a validation split.
bool can_auto_tune(const TrainingInput& training_input, const BinnedSubset& full_dataset);

// `full_dataset` and `validation` must have their raw tables. `validation_input` is the source of
// `validation`, or null. The `max_rounds` and `early_stopping_rounds` of `loop_config` are
// overwritten.
TrainingResult train_with_auto_tuning(const TrainingInput& training_input,
                                      const TrainingInput* validation_input,
                                      BinnedSubset full_dataset,
                                      std::optional<BinnedSubset> validation,
                                      const Objective& objective,
                                      const BoostingParameters& user_parameters,
                                      LoopConfig loop_config, const ExecutionContext& context);

}  // namespace gbdt
