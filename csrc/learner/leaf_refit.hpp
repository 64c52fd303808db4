// Refits the leaf values of a boosted model to new rows, and keeps its splits.
#pragma once

#include "learner/gradient_boosting.hpp"

namespace gbdt {

// Returns the task that `model` was trained for. `parameters` supplies the loss if `model` has
// none.
Task infer_model_task(const Model& model, const BoostingParameters& parameters);

// Returns `model` with each leaf value and base score replaced by `decay` times that value, plus
// 1 - `decay` times the value that boosting on `input` gives it. The rounds are refitted in order.
// A leaf that no row reaches keeps its value.
//
// The model's metadata supplies the loss, its options, `learning_rate` and `l2_regularization`,
// unless `parameters` sets them. The labels of `input` must be encoded by the model's classes.
Model refit_leaves(const Model& model, const TrainingInput& input, BoostingParameters parameters,
                   double decay, const BoostingHooks& hooks);

}  // namespace gbdt
