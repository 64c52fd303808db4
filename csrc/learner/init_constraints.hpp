// Verifies that the model from which training continues satisfies the constraints of the new fit.
#pragma once

#include "model/model.hpp"
#include "params/feature_constraints.hpp"

namespace gbdt {

// Throws InputError unless every tree and linear term of `init_model` satisfies `constraints`.
// get_init_ensemble must accept `init_model`.
void check_init_constraints(const Model& init_model, const ColumnConstraints& constraints);

}  // namespace gbdt
