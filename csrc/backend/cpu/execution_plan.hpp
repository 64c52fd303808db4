// Decides how the CPU back end uses threads and memory. No choice here affects the model.
#pragma once

#include <optional>
#include <vector>

#include "backend/cpu/dense_group_builder.hpp"
#include "boosting/boosting_backend.hpp"

namespace gbdt {

struct ExecutionPlan {
  BackendTraits traits;
  std::vector<FeatureGroup> feature_groups;
  size_t cache_bytes = 0;                            // the budget of each tree's histogram cache
  size_t max_batch_size = 1;                         // of node expansions
  CoarseGrid coarse_grid{};                          // the grid that `feature_groups` are built for
  std::optional<DenseGroupBuilder> group_builder{};  // set if the groups are ever rebuilt
  // Whether each tree rebuilds the dense groups from its sample of the columns. Each concurrent
  // tree then needs a separate plan.
  bool rebuilds_for_each_tree = false;
  bool compacts_samples = false;  // whether each tree grows on a CompactSample

  // These two rebuild the dense feature groups: the second if `rebuilds_for_each_tree` is set, and
  // otherwise the first.
  void set_coarse_grid(CoarseGrid grid, const BinnedMatrix& matrix, ThreadPool& pool);
  void select_tree_features(std::span<const uint8_t> feature_mask, const BinnedMatrix& matrix,
                            ThreadPool& pool);
};

ExecutionPlan make_execution_plan(const BinnedMatrix& matrix,
                                  const RowDistribution& row_distribution, const TreeConfig& config,
                                  ThreadPool& pool);

// Implements BackendFactory::should_parallelize_folds.
bool is_fold_parallelism_faster(const BinnedMatrix& matrix, const RowDistribution& row_distribution,
                                size_t fold_count, size_t thread_count);

}  // namespace gbdt
