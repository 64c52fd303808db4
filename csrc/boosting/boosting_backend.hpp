// The interface between boosting and the hardware.
//
// A back end owns everything that has one entry per row: bins, raw scores, quantized gradients, row
// indices and histograms. Booster and TreeTrainer see only per-leaf and per-tree values, so they
// are written once for every device. In distributed training, every count and sum that a back end
// returns covers the rows of all workers.
//
// Every back end must produce the same model, byte for byte. The scalar implementation in
// tests/cpp/support/reference_backend.cpp is the specification of each call.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "binning/table_binner.hpp"
#include "boosting/dataset_scores.hpp"
#include "boosting/gradient_plan.hpp"
#include "boosting/leaf_rows.hpp"
#include "predict/engines/split_sequence.hpp"
#include "runtime/phase_timer.hpp"
#include "training_data/scored_dataset.hpp"
#include "tree/coarse_grid.hpp"
#include "tree/fixed_point_sum.hpp"

namespace gbdt {

struct LeafSums {
  // Covers are summed in fixed point, so that the result is independent of the summation order.
  static constexpr int64_t kCoverUnits = 1 << 24;

  std::vector<FixedPointSum> gradients;  // by leaf, then output
  std::vector<int64_t> covers;           // by leaf: the sum of the row weights times kCoverUnits
};

// The per-row steps of fitting one tree, in the order in which TreeTrainer calls them.
class TreeBackend {
 public:
  virtual ~TreeBackend() = default;

  // Writes the weighted gradients of the local rows in `ranges` to `out`.
  virtual void gather_gradients(size_t first_output, std::span<const GatherRange> ranges,
                                GradientBlock& out) = 0;

  // Computes, samples and quantizes the gradients of all rows, and assigns the sampled rows to the
  // root. Returns the scales used, which exceed `plan.scales` if those would overflow a sum.
  virtual std::vector<QuantizationScale> quantize_gradients(const GradientPlan& plan) = 0;

  virtual GrowerBackend& get_grower_backend() = 0;

  virtual LeafSums sum_leaves(std::span<const NodeId> leaves) = 0;

  // Called only if there is a HostPlugin. The result is valid until the next tree starts.
  virtual LeafRows get_leaf_rows(const BinnedTree& binned_tree) = 0;

  // Adds `tree` to the scores of every dataset. `leaves` are its nodes if this back end has just
  // grown it, and otherwise empty. With a gradient sketch, `tree` has more outputs than
  // TreeConfig::output_count.
  virtual void add_tree_to_scores(const Tree& tree, std::span<const BinnedSplit> splits,
                                  std::span<const NodeId> leaves) = 0;
};

// How a back end prefers to be scheduled. It never affects the model.
struct BackendTraits {
  // Of one round: 1, or the smaller of the trees per round and the threads of BackendInputs::pool.
  size_t concurrent_tree_count = 1;
  size_t threads_per_tree = 1;
  // Whether the grower expands nodes that the previous tree's gains predict it will need.
  bool prefers_speculative_expansion = false;
};

// Unweighted derivatives of every training row, for each output of the loss or of its sketch.
struct HostGradients {
  const ScoreMatrix* gradients = nullptr;
  const ScoreMatrix* hessians = nullptr;
};

// The datasets of one Booster.
class BoostingBackend {
 public:
  virtual ~BoostingBackend() = default;

  virtual BackendTraits get_traits() const = 0;
  virtual std::span<const Feature> get_features() const = 0;
  virtual DatasetScores& get_training_scores() = 0;

  // Takes a dataset whose scores every later tree updates.
  virtual DatasetScores& add_eval_set(ScoredDataset dataset) = 0;

  // One of these two calls starts each round. The first derives the round's gradients from the loss
  // and the training scores. The second takes them from the caller, who keeps them alive.
  virtual void prepare_loss_gradients() = 0;
  virtual void set_host_gradients(HostGradients gradients) = 0;

  // Sets the grid of all later trees, which is initially the exact search. Called between rounds,
  // and only if TreeConfig::has_coarse_rounds is set.
  virtual void set_coarse_grid(const CoarseGrid& grid) = 0;

  // Called once for each concurrent tree. Concurrent trees fit different outputs.
  virtual std::unique_ptr<TreeBackend> make_tree_backend(const SplitEvaluator& split_evaluator,
                                                         ThreadPool& pool) = 0;
};

// The references outlive the back end.
struct BackendInputs {
  ScoredDataset training;
  Loss& loss;
  const TreeConfig& config;
  ThreadPool& pool;
  PhaseTimer* timer = nullptr;
};

// Represents a device.
class BackendFactory {
 public:
  virtual ~BackendFactory() = default;

  virtual std::unique_ptr<BoostingBackend> make_backend(BackendInputs inputs) const = 0;

  // Returns null if the host bins the input.
  virtual const TableBinner* get_table_binner() const { return nullptr; }

  // Returns whether to divide `thread_count` threads among `fold_count` boosters, each with a
  // training set like `matrix`, instead of using all threads on each in turn.
  virtual bool should_parallelize_folds(const BinnedMatrix& matrix,
                                        const RowDistribution& row_distribution, size_t fold_count,
                                        size_t thread_count) const = 0;
};

}  // namespace gbdt
