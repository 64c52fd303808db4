#include "backend/cpu/cpu_boosting_backend.hpp"

#include <deque>

#include "backend/cpu/cpu_grower_backend.hpp"
#include "backend/cpu/execution_plan.hpp"
#include "backend/cpu/gradient_pass.hpp"
#include "backend/cpu/leaf_accumulator.hpp"
#include "backend/cpu/score_updater.hpp"
#include "runtime/assert.hpp"

namespace gbdt {
namespace {

struct CpuDataset {
  explicit CpuDataset(ScoredDataset dataset)
      : matrix(std::move(dataset.matrix)), scores(std::move(dataset.scores)) {}

  BinnedMatrix matrix;
  HostScores scores;
};

// The state that a booster's concurrent trees share.
struct CpuBoosterState {
  explicit CpuBoosterState(BackendInputs inputs)
      : config(inputs.config),
        timer(inputs.timer),
        row_distribution(inputs.loss.label_info().row_distribution),
        training(std::move(inputs.training)),
        gradient_source{inputs.loss, training.scores.matrix()} {
    do {
      plans.push_back(make_execution_plan(training.matrix, row_distribution, config, inputs.pool));
    } while (plans.front().rebuilds_for_each_tree &&
             plans.size() < plans.front().traits.concurrent_tree_count);
  }

  const TreeConfig& config;
  PhaseTimer* timer;
  const RowDistribution& row_distribution;
  CpuDataset training;
  std::deque<CpuDataset> eval_sets;
  GradientSource gradient_source;
  std::vector<ExecutionPlan> plans;  // one that all concurrent trees share, or one for each
};

class CpuTreeBackend final : public TreeBackend {
 public:
  CpuTreeBackend(CpuBoosterState& state, ExecutionPlan& plan, const SplitEvaluator& split_evaluator,
                 ThreadPool& pool)
      : state_(state),
        pool_(pool),
        partitioner_(state.training.matrix.row_count(), pool.size()),
        gradients_(partitioner_, state.row_distribution, state.config.output_count),
        gradient_pass_(state.gradient_source, state.config.sampling, partitioner_, gradients_,
                       pool),
        compact_sample_(plan.compacts_samples
                            ? std::make_unique<CompactSample>(plan, partitioner_, gradients_,
                                                              gradient_pass_.covers(), pool)
                            : nullptr),
        grower_backend_({.matrix = state.training.matrix,
                         .plan = plan,
                         .partitioner = partitioner_,
                         .gradients = gradients_,
                         .split_evaluator = split_evaluator,
                         .communicator = state.row_distribution.communicator(),
                         .pool = pool,
                         .timer = state.timer,
                         .compact_sample = compact_sample_.get()}),
        leaf_accumulator_(partitioner_, gradients_, pool) {}

  void gather_gradients(size_t first_output, std::span<const GatherRange> ranges,
                        GradientBlock& out) override {
    gradient_pass_.gather_gradients(first_output, ranges, out);
  }

  std::vector<QuantizationScale> quantize_gradients(const GradientPlan& plan) override {
    std::vector<QuantizationScale> scales = gradient_pass_.quantize_gradients(plan);
    const RowDistribution& row_distribution = state_.row_distribution;
    grower_backend_.set_root_row_count(
        state_.config.sampling.is_enabled()
            ? row_distribution.allreduce(partitioner_.count_node_rows(kRootNode))
            : static_cast<int64_t>(row_distribution.global_row_count()));
    return scales;
  }

  GrowerBackend& get_grower_backend() override { return grower_backend_; }

  LeafSums sum_leaves(std::span<const NodeId> leaves) override {
    LeafSums sums = leaf_accumulator_.sum_leaves(
        leaves, compact_sample_ ? compact_sample_->covers() : gradient_pass_.covers());
    state_.row_distribution.allreduce_sum(std::span(sums.gradients));
    state_.row_distribution.allreduce_sum(std::span(sums.covers));
    return sums;
  }

  LeafRows get_leaf_rows(const BinnedTree& binned_tree) override {
    partitioner_.restore_row_order(binned_tree.discarded_nodes, pool_);
    LeafRows rows{.leaf_count = binned_tree.leaves.size(),
                  .shard_count = partitioner_.shard_count(),
                  .segments = {},
                  .weights = gradient_pass_.covers()};
    rows.segments.reserve(rows.leaf_count * rows.shard_count);
    for (const NodeId leaf : binned_tree.leaves) {
      for (size_t shard = 0; shard < rows.shard_count; ++shard) {
        rows.segments.push_back(
            {partitioner_.get_shard_range(shard).begin, partitioner_.get_node_rows(leaf, shard)});
      }
    }
    if (compact_sample_) compact_sample_->convert_to_source_rows(rows);
    return rows;
  }

  void add_tree_to_scores(const Tree& tree, std::span<const BinnedSplit> splits,
                          std::span<const NodeId> leaves) override {
    CpuDataset& training = state_.training;
    const bool has_all_rows_partitioned = !leaves.empty() && !state_.config.sampling.is_enabled();
    if (has_all_rows_partitioned) {
      add_tree_by_partition(tree, leaves, partitioner_, training.scores.matrix(), pool_);
      if (state_.eval_sets.empty()) return;
    }
    const TreeScorer scorer(tree, splits);
    for (CpuDataset& eval_set : state_.eval_sets) {
      scorer.add_to_scores(eval_set.matrix, eval_set.scores.matrix(), pool_);
    }
    if (!has_all_rows_partitioned) {
      scorer.add_to_scores(training.matrix, training.scores.matrix(), pool_);
    }
  }

 private:
  CpuBoosterState& state_;
  ThreadPool& pool_;
  RowPartitioner partitioner_;
  QuantizedGradients gradients_;
  GradientPass gradient_pass_;
  std::unique_ptr<CompactSample> compact_sample_;  // null unless the plan compacts samples
  CpuGrowerBackend grower_backend_;
  LeafAccumulator leaf_accumulator_;
};

class CpuBoostingBackend final : public BoostingBackend {
 public:
  explicit CpuBoostingBackend(BackendInputs inputs)
      : loss_(inputs.loss), pool_(inputs.pool), state_(std::move(inputs)) {}

  BackendTraits get_traits() const override { return state_.plans.front().traits; }
  std::span<const Feature> get_features() const override {
    return state_.training.matrix.features();
  }
  DatasetScores& get_training_scores() override { return state_.training.scores; }

  DatasetScores& add_eval_set(ScoredDataset dataset) override {
    GBDT_ASSERT(dataset.matrix.features().size() == get_features().size());
    return state_.eval_sets.emplace_back(std::move(dataset)).scores;
  }

  void prepare_loss_gradients() override {
    state_.gradient_source.host_gradients.reset();
    loss_.prepare_scores(state_.training.scores.matrix(), pool_);
  }

  void set_host_gradients(HostGradients gradients) override {
    GBDT_ASSERT(gradients.gradients != nullptr && gradients.hessians != nullptr);
    state_.gradient_source.host_gradients = gradients;
  }

  void set_coarse_grid(const CoarseGrid& grid) override {
    const ScopedPhase phase(state_.timer, Phase::histograms);
    for (ExecutionPlan& plan : state_.plans)
      plan.set_coarse_grid(grid, state_.training.matrix, pool_);
  }

  std::unique_ptr<TreeBackend> make_tree_backend(const SplitEvaluator& split_evaluator,
                                                 ThreadPool& pool) override {
    ExecutionPlan& plan = state_.plans[tree_backend_count_++ % state_.plans.size()];
    return std::make_unique<CpuTreeBackend>(state_, plan, split_evaluator, pool);
  }

 private:
  Loss& loss_;
  ThreadPool& pool_;
  CpuBoosterState state_;
  size_t tree_backend_count_ = 0;
};

}  // namespace

std::unique_ptr<BoostingBackend> CpuBackendFactory::make_backend(BackendInputs inputs) const {
  return std::make_unique<CpuBoostingBackend>(std::move(inputs));
}

bool CpuBackendFactory::should_parallelize_folds(const BinnedMatrix& matrix,
                                                 const RowDistribution& row_distribution,
                                                 size_t fold_count, size_t thread_count) const {
  return is_fold_parallelism_faster(matrix, row_distribution, fold_count, thread_count);
}

}  // namespace gbdt
