// Resolves a forest's parameters against its training data.
#pragma once

#include "cart/cart_tree.hpp"
#include "learner/bag_sampler.hpp"
#include "params/forest_parameters.hpp"

namespace gbdt {

struct ForestConfig {
  CartTreeConfig tree;
  BagSampler sampler{};
};

// The loss that accepts the same labels as `parameters.criterion`. Throws InputError if the
// criterion does not match the task.
const LossDescriptor& get_forest_loss(const ForestParameters& parameters,
                                      const TrainingInput& input);

ForestConfig resolve_forest_config(const ForestParameters& parameters, const TrainingInput& input,
                                   const ForestDataset& dataset);

}  // namespace gbdt
