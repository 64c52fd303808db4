// An algorithm that changes the gradients or the leaf values of boosting. It runs on the host, so
// it works with every back end.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "boosting/boosting_backend.hpp"

namespace gbdt {

struct LeafUpdateInputs {
  const LeafRows& rows;
  const ScoreMatrix& scores;  // of the training rows, without the tree
  // Returns the Newton step for one of the tree's outputs, scaled by the learning rate.
  std::function<double(size_t tree_output, GradientPair<double> sums)> compute_leaf_value;
};

class HostPlugin {
 public:
  virtual ~HostPlugin() = default;

  // Called before each round. Returns the gradients that replace those of the loss, if any.
  virtual std::optional<HostGradients> compute_gradients(DatasetScores& /*training_scores*/,
                                                         uint64_t /*round_seed*/,
                                                         ThreadPool& /*pool*/) {
    return std::nullopt;
  }

  // Replaces the leaf values of `tree`. May be called concurrently for trees of different outputs.
  virtual void update_leaves(const LeafUpdateInputs& inputs, Tree& tree, ThreadPool& pool) = 0;
};

struct HostPluginInputs {
  const BoostingParameters& parameters;
  const TreeConfig& config;
  Loss& loss;  // outlives the plug-in
  const ScoreMatrix& initial_scores;
  const BaseScore& base_score;
  bool is_warm_start = false;
  uint64_t seed = 0;
};

// Returns the plug-in that the parameters and the loss require, or null.
std::unique_ptr<HostPlugin> make_host_plugin(const HostPluginInputs& inputs);

}  // namespace gbdt
