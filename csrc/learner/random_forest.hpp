// Trains a random forest or extremely randomized trees. Each tree is built by a single thread.
#pragma once

#include <functional>

#include "learner/bag_sampler.hpp"
#include "learner/out_of_bag.hpp"
#include "params/forest_parameters.hpp"

namespace gbdt {

struct ForestHooks {
  // Receives the number of completed trees, on the calling thread. It may throw to cancel the fit.
  std::function<void(size_t)> on_progress{};
  const Model* init_model = nullptr;  // the forest that a warm start adds trees to
  // Results of train_serialized_trees, for the trees that follow those of `init_model`.
  std::vector<std::string> serialized_trees{};
};

struct ForestTrainingResult {
  Model model;
  BagSampler sampler;
  std::vector<uint32_t> group_ids;  // of the rows of positive weight; empty without groups
  // For each new tree of a single regression target, one label sampled from each leaf's rows. Empty
  // for a tree whose sampled labels equal its leaf values.
  std::vector<std::vector<double>> leaf_labels;
};

// For multi-output classification, `input` has a 0/1 indicator column for each class. If
// `parameters` request out-of-bag results, the new trees are added to `out_of_bag`.
ForestTrainingResult train_forest(const TrainingInput& input, const ForestParameters& parameters,
                                  const ForestHooks& hooks, OutOfBagAccumulator& out_of_bag);

// Trains the trees in `tree_range`, and serializes them for the process that calls train_forest.
std::string train_serialized_trees(const TrainingInput& input, const ForestParameters& parameters,
                                   const ForestHooks& hooks, IndexRange tree_range);

}  // namespace gbdt
