#include "boosting/tree_trainer.hpp"

#include <algorithm>
#include <utility>

#include "runtime/assert.hpp"
#include "runtime/random.hpp"
#include "tree/monotone.hpp"
#include "tree/split_conversion.hpp"

namespace gbdt {
namespace {

// These values seed random streams.
enum TrainerStream : uint8_t { kGradientPlanStream, kGrowerStream };

}  // namespace

TreeTrainer::TreeTrainer(const TreeInputs& inputs, ThreadPool& pool)
    : inputs_(inputs),
      pool_(pool),
      gradient_planner_(inputs.loss, inputs.config),
      split_evaluator_(inputs.config.split),
      backend_(inputs.backend.make_tree_backend(split_evaluator_, pool)),
      limits_(inputs.loss.traits().output_count, inputs.config.limits) {}

FittedTree TreeTrainer::fit_tree(size_t first_output, uint64_t seed, uint64_t sample_seed) {
  if (std::optional<FittedTree> saved_tree = inputs_.checkpoint.load_tree(seed)) {
    add_tree_to_scores(saved_tree->tree, saved_tree->splits, {});
    return std::move(*saved_tree);
  }
  prepare_gradients(first_output, derive_seed(seed, kGradientPlanStream),
                    derive_seed(sample_seed, kGradientPlanStream));
  const BinnedTree binned_tree = grow_binned_tree(first_output, derive_seed(seed, kGrowerStream));
  FittedTree fitted_tree{.tree = compute_leaves(binned_tree, first_output), .splits = {}};
  fitted_tree.splits =
      convert_splits(binned_tree, inputs_.backend.get_features(), fitted_tree.tree);
  inputs_.checkpoint.save_tree(seed, fitted_tree);
  add_tree_to_scores(fitted_tree.tree, fitted_tree.splits, binned_tree.leaves);
  return fitted_tree;
}

void TreeTrainer::prepare_gradients(size_t first_output, uint64_t seed, uint64_t sample_seed) {
  const ScopedPhase phase(inputs_.timer, Phase::gradients);
  const GradientPlan& plan =
      gradient_planner_.make_plan(*backend_, first_output, seed, sample_seed);
  split_evaluator_.start_tree(backend_->quantize_gradients(plan),
                              std::span(inputs_.config.min_hessians).subspan(first_output));
}

BinnedTree TreeTrainer::grow_binned_tree(size_t first_output, uint64_t seed) {
  BinnedTree binned_tree;
  TreeLimits& limits = limits_[first_output];
  grow_tree(backend_->get_grower_backend(), limits, inputs_.constraints, seed, binned_tree);
  if (inputs_.backend.get_traits().prefers_speculative_expansion) {
    limits.expected_cutoff_gain = binned_tree.cutoff_gain;
  }
  return binned_tree;
}

// Returns a tree that has its leaf values and covers, and no splits yet.
Tree TreeTrainer::compute_leaves(const BinnedTree& binned_tree, size_t first_output) {
  const ScopedPhase phase(inputs_.timer, Phase::leaf_values);
  Tree tree;
  tree.first_output = first_output;
  tree.output_count = inputs_.config.output_count;
  const auto compute_value = [&](size_t tree_output, GradientPair<double> sums) {
    return compute_leaf_value(first_output, tree_output, sums);
  };
  const LeafSums sums = backend_->sum_leaves(binned_tree.leaves);
  GBDT_ASSERT(sums.covers.size() == binned_tree.leaves.size());
  GBDT_ASSERT(sums.gradients.size() == binned_tree.leaves.size() * tree.output_count);
  for (size_t leaf = 0; leaf < binned_tree.leaves.size(); ++leaf) {
    tree.covers.push_back(static_cast<double>(std::max<int64_t>(sums.covers[leaf], 1)) /
                          LeafSums::kCoverUnits);
    for (size_t k = 0; k < tree.output_count; ++k) {
      const FixedPointSum& sum = sums.gradients[leaf * tree.output_count + k];
      tree.values.push_back(compute_value(k, sum.dequantize(split_evaluator_.get_scale(k))));
    }
  }
  if (inputs_.plugin != nullptr) {
    const LeafRows rows = backend_->get_leaf_rows(binned_tree);
    const ScoreMatrix& scores = inputs_.backend.get_training_scores().get_host_scores();
    inputs_.plugin->update_leaves({rows, scores, compute_value}, tree, pool_);
  }
  enforce_monotone_constraints(binned_tree, tree);
  return tree;
}

double TreeTrainer::compute_leaf_value(size_t first_output, size_t tree_output,
                                       GradientPair<double> sums) const {
  const double max_delta_step = inputs_.loss.get_max_delta_step(first_output + tree_output);
  const double newton_step = split_evaluator_.compute_leaf_value(tree_output, sums);
  return std::clamp(inputs_.config.compute_leaf_value(newton_step), -max_delta_step,
                    max_delta_step);
}

void TreeTrainer::add_tree_to_scores(const Tree& tree, std::span<const BinnedSplit> splits,
                                     std::span<const NodeId> leaves) {
  const ScopedPhase phase(inputs_.timer, Phase::score_updates);
  backend_->add_tree_to_scores(tree, splits, leaves);
}

}  // namespace gbdt
