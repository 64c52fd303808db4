// Decides which extreme regression labels are outliers that n_estimators="auto" should clip.
#pragma once

#include "boosting/boosting_loop.hpp"

namespace gbdt {

// Returns one clip per target, or an empty vector if no row dominates the loss. An extreme label
// that a short cross-validated pilot fit predicts out-of-fold is signal, and is not clipped.
// `validation` has the labels of the user's validation set, and may be null.
std::vector<LabelClip> choose_label_clips(const TrainingInput& training_input,
                                          const BinnedSubset& full_dataset,
                                          const LabelInfo* validation, const Objective& objective,
                                          const BoostingParameters& parameters,
                                          const ExecutionContext& context);

}  // namespace gbdt
