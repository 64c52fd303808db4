// Fits one tree to the current gradients, and adds its leaf values to the raw scores.
#pragma once

#include <memory>
#include <vector>

#include "boosting/checkpoint.hpp"
#include "boosting/gradient_planner.hpp"
#include "boosting/host_plugin.hpp"

namespace gbdt {

// The inputs that all trees of an ensemble share.
struct TreeInputs {
  const TreeConfig& config;
  const Loss& loss;
  const TreeConstraints& constraints;
  BoostingBackend& backend;
  const TreeCheckpoint& checkpoint;
  HostPlugin* plugin = nullptr;
  PhaseTimer* timer = nullptr;
};

class TreeTrainer {
 public:
  TreeTrainer(const TreeInputs& inputs, ThreadPool& pool);

  // Loads the tree from the checkpoint instead, if it has one. Trees with the same `sample_seed`
  // have the same uniform sample of the rows.
  FittedTree fit_tree(size_t first_output, uint64_t seed, uint64_t sample_seed);
  // `leaves` are the tree's nodes if it is the one that this trainer is fitting, and otherwise
  // empty.
  void add_tree_to_scores(const Tree& tree, std::span<const BinnedSplit> splits,
                          std::span<const NodeId> leaves);

 private:
  void prepare_gradients(size_t first_output, uint64_t seed, uint64_t sample_seed);
  BinnedTree grow_binned_tree(size_t first_output, uint64_t seed);
  Tree compute_leaves(const BinnedTree& binned_tree, size_t first_output);
  double compute_leaf_value(size_t first_output, size_t tree_output,
                            GradientPair<double> sums) const;

  TreeInputs inputs_;
  ThreadPool& pool_;
  GradientPlanner gradient_planner_;
  SplitEvaluator split_evaluator_;
  std::unique_ptr<TreeBackend> backend_;
  std::vector<TreeLimits> limits_;  // by first output, with the cutoff gain of its previous tree
};

}  // namespace gbdt
