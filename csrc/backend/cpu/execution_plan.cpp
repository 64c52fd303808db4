#include "backend/cpu/execution_plan.hpp"

#include <algorithm>
#include <stdexcept>

namespace gbdt {
namespace {

// With fewer matrix entries than this per thread, one tree is too little work to parallelize.
constexpr size_t kSmallMatrixEntries = size_t{4} << 20;
// A tree benefits from one more thread per this many rows, and one per this many features.
constexpr size_t kRowsPerThread = 16384;
constexpr size_t kFeaturesPerThread = 8;
constexpr size_t kRowsPerPartialHistogram = 65536;
constexpr size_t kMinCacheBytes = size_t{64} << 20;
constexpr size_t kDistributedBatchSize = 64;
constexpr double kMaxCompactFraction = 0.5;  // a copy of 80% of the rows costs more than it saves

size_t choose_threads_per_tree(const BinnedMatrix& matrix, size_t available_thread_count) {
  const size_t max_useful_threads =
      2 + matrix.row_count() / kRowsPerThread + matrix.features().size() / kFeaturesPerThread;
  return std::min(available_thread_count, max_useful_threads);
}

size_t estimate_sampled_rows(const BinnedMatrix& matrix, const TreeConfig& config) {
  return static_cast<size_t>(config.sampling.fraction * static_cast<double>(matrix.row_count()));
}

// Returns the number of rows that a typical block of histogram accumulation has.
size_t estimate_block_rows(const BinnedMatrix& matrix, const TreeConfig& config) {
  const size_t max_leaves = std::min(config.limits.max_leaves,
                                     size_t{1} << std::min<size_t>(config.limits.max_depth, 32));
  return std::min(kMaxPackedBinRows, 3 * estimate_sampled_rows(matrix, config) / max_leaves);
}

// Compares the histogram time of the unsampled columns with the time to copy the sampled ones.
bool is_tree_rebuild_profitable(const TreeConfig& config) {
  constexpr double kHistogramCostPerCopy = 6;  // of one column, in a tree with all rows
  const double fraction = config.tree_column_fraction;
  return (1 - fraction) * config.sampling.fraction * kHistogramCostPerCopy > fraction;
}

size_t choose_cache_bytes(const BinnedMatrix& matrix, const TreeConfig& config,
                          size_t preferred_bytes) {
  size_t bin_count = 0;
  for (const Feature& feature : matrix.features()) bin_count += feature.bin_count();
  const size_t histogram_bytes = bin_count * count_channels(config.output_count) * sizeof(int32_t);
  return std::max({kMinCacheBytes, preferred_bytes, 16 * histogram_bytes});
}

// A sample of a sparse group has no fixed size for each row. The bins of a memory-mapped file may
// not fit in memory, and neither may a copy of their sample.
bool should_compact_samples(const ExecutionPlan& plan, const BinnedMatrix& matrix,
                            const TreeConfig& config) {
  return config.sampling.is_enabled() && config.sampling.fraction <= kMaxCompactFraction &&
         plan.feature_groups.empty() && matrix.storage_directory().empty();
}

// `plan.feature_groups` contains the sparse groups.
void build_exact_groups(ExecutionPlan& plan, DenseGroupBuilder builder, const BinnedMatrix& matrix,
                        const TreeConfig& config, ThreadPool& pool) {
  plan.compacts_samples = should_compact_samples(plan, matrix, config);
  if (plan.traits.concurrent_tree_count == 1 && config.output_count == 1 &&
      !plan.compacts_samples) {
    builder.allow_inline_gradients();
  }
  builder.build_groups(matrix, CoarseGrid(), {}, plan.feature_groups, pool);
  // Otherwise its joint bins are freed.
  if (config.has_coarse_rounds || plan.rebuilds_for_each_tree)
    plan.group_builder = std::move(builder);
}

ExecutionPlan make_local_plan(const BinnedMatrix& matrix, const TreeConfig& config,
                              ThreadPool& pool) {
  // In a memory-mapped file, every rebuild would write to disk.
  const bool rebuilds_for_each_tree =
      is_tree_rebuild_profitable(config) && matrix.storage_directory().empty();
  // Concurrent trees that rebuild the groups each need a copy of them.
  const size_t size_factor =
      rebuilds_for_each_tree ? std::min<size_t>(pool.size(), 4) : pool.size();
  const bool is_small = matrix.count_stored_bins() < kSmallMatrixEntries * size_factor;
  const size_t tree_count = is_small ? std::min(pool.size(), config.trees_per_round()) : 1;
  const size_t thread_count = choose_threads_per_tree(matrix, pool.size() / tree_count);
  // If a node has too few rows to divide among the threads, they divide the feature groups.
  const size_t block_rows = estimate_block_rows(matrix, config);
  const size_t small_node_group_count = block_rows < kMaxPackedBinRows / 2 ? 4 : 1;
  const size_t root_group_count = thread_count * kRowsPerPartialHistogram /
                                  std::max<size_t>(estimate_sampled_rows(matrix, config), 1);
  const size_t min_group_count =
      std::min(thread_count, std::max(small_node_group_count, root_group_count));
  // Speculation saves barriers and wastes a little work. With up to two threads it is slower.
  ExecutionPlan plan{
      .traits = {.concurrent_tree_count = tree_count,
                 .threads_per_tree = thread_count,
                 .prefers_speculative_expansion = thread_count > 2},
      .feature_groups = make_sparse_feature_groups(matrix, pool),
      .cache_bytes = choose_cache_bytes(matrix, config, matrix.count_stored_bins() / 2),
      .rebuilds_for_each_tree = rebuilds_for_each_tree};
  build_exact_groups(plan, DenseGroupBuilder::make_local(matrix, block_rows, min_group_count, pool),
                     matrix, config, pool);
  // With many feature groups, one split provides enough tasks for every thread.
  if (!plan.feature_groups.empty()) {
    plan.max_batch_size = ceil_div(16 * thread_count, plan.feature_groups.size());
  }
  return plan;
}

// All workers must make the same collective calls and evict the same histograms, so the batches,
// the histogram layout and the cache budget are independent of the local rows and threads.
ExecutionPlan make_distributed_plan(const BinnedMatrix& matrix, const TreeConfig& config,
                                    ThreadPool& pool) {
  ExecutionPlan plan{.traits = {.concurrent_tree_count = 1,
                                .threads_per_tree = choose_threads_per_tree(matrix, pool.size()),
                                .prefers_speculative_expansion = true},
                     .feature_groups = {},
                     .cache_bytes = choose_cache_bytes(matrix, config, 4 * kMinCacheBytes),
                     .max_batch_size = kDistributedBatchSize,
                     .rebuilds_for_each_tree = is_tree_rebuild_profitable(config)};
  build_exact_groups(
      plan, DenseGroupBuilder::make_distributed(matrix, estimate_block_rows(matrix, config), pool),
      matrix, config, pool);
  return plan;
}

}  // namespace

void ExecutionPlan::set_coarse_grid(CoarseGrid grid, const BinnedMatrix& matrix, ThreadPool& pool) {
  if (!group_builder)
    throw std::logic_error("a coarse grid requires TreeConfig::has_coarse_rounds");
  coarse_grid = std::move(grid);
  if (!rebuilds_for_each_tree)
    group_builder->build_groups(matrix, coarse_grid, {}, feature_groups, pool);
}

void ExecutionPlan::select_tree_features(std::span<const uint8_t> feature_mask,
                                         const BinnedMatrix& matrix, ThreadPool& pool) {
  if (rebuilds_for_each_tree && group_builder)
    group_builder->build_groups(matrix, coarse_grid, feature_mask, feature_groups, pool);
}

ExecutionPlan make_execution_plan(const BinnedMatrix& matrix,
                                  const RowDistribution& row_distribution, const TreeConfig& config,
                                  ThreadPool& pool) {
  return row_distribution.is_distributed() ? make_distributed_plan(matrix, config, pool)
                                           : make_local_plan(matrix, config, pool);
}

bool is_fold_parallelism_faster(const BinnedMatrix& matrix, const RowDistribution& row_distribution,
                                size_t fold_count, size_t thread_count) {
  if (row_distribution.is_distributed()) return false;  // collective calls need one order
  const bool has_few_idle_threads = fold_count < thread_count
                                        ? thread_count % fold_count <= thread_count / 4
                                        : fold_count % thread_count == 0;
  return has_few_idle_threads ||
         matrix.count_stored_bins() * fold_count < kSmallMatrixEntries * thread_count;
}

}  // namespace gbdt
