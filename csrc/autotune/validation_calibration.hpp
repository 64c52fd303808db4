// Calibrates a model on the user's validation set, when there are no out-of-fold predictions.
#pragma once

#include "boosting/boosting_loop.hpp"

namespace gbdt {

// `result.oof_row_indices` and `result.oof_scores` must describe the rows of `validation_input`.
// Calibrates `result.model` unless that worsens the first of `metrics`, and replaces the validation
// history's values at the best round with those of the calibrated model. Collective.
void calibrate_on_validation_set(const TrainingInput& validation_input,
                                 const LabelInfo& training_label_info, const Objective& objective,
                                 const std::vector<double>& base_scores,
                                 std::span<const Metric> metrics, TrainingResult& result,
                                 ThreadPool& pool);

}  // namespace gbdt
