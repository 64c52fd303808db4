// Prepares any boosted model, including an imported one, for more boosting rounds.
#pragma once

#include "params/boosting_parameters.hpp"
#include "training_data/training_input.hpp"

namespace gbdt {

// Returns a model that predicts as `init_model` does, and whose ensemble has a divisor of 1. Throws
// InputError if training on `input` with `parameters` cannot continue from it.
Model prepare_init_model(const Model& init_model, const TrainingInput& input,
                         const BoostingParameters& parameters, ThreadPool& pool);

// Resolves vector_leaves='auto' to the kind of leaves that `init_model` has. `init_model` may be
// null.
void inherit_vector_leaves(const Model* init_model, BoostingParameters& parameters);

// Makes a learning-rate schedule start at the first round after those of `init_model`, which may be
// null.
void shift_learning_rate_schedule(const Model* init_model, BoostingParameters& parameters);

// Makes `model`, which continues `init_model`, read its input as `init_model` does.
void inherit_input_conventions(const Model& init_model, Model& model);

}  // namespace gbdt
