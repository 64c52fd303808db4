#include "backend/cuda/cuda_grower_backend.hpp"

#include <utility>

namespace gbdt::cuda {
namespace {

constexpr size_t kMaxBatchSize = 128;
constexpr size_t kMaxCachedHistograms = 2048;
constexpr size_t kDepthFirstCachedHistograms = 64;
// A histogram block has a fixed cost, to clear and flush its shared memory.
constexpr size_t kMinHistogramTaskRows = 2048;
constexpr size_t kHistogramBlocksPerMultiprocessor = 2;

}  // namespace

HistogramBudget choose_histogram_budget(const DeviceFeatures& features, const TreeLimits& limits,
                                        size_t max_bytes) {
  const size_t max_leaves =
      std::min<size_t>(limits.max_leaves, features.row_count / limits.min_leaf_rows + 1);
  const bool is_depth_first = limits.max_leaves == TreeLimits::kUnlimited;
  const size_t cached_count =
      std::min(max_leaves, is_depth_first ? kDepthFirstCachedHistograms : kMaxCachedHistograms);
  const size_t batch_size = is_depth_first ? 1 : std::min(ceil_div(max_leaves, 2), kMaxBatchSize);
  const size_t histogram_bytes = std::max<size_t>(features.shape.size(), 1) * sizeof(int64_t);
  const size_t histogram_count =
      std::clamp<size_t>(max_bytes / histogram_bytes, 2, cached_count + 2 * batch_size);
  return {.histogram_count = histogram_count,
          .max_batch_size = std::clamp<size_t>(histogram_count / 4, 1, batch_size)};
}

CudaGrowerBackend::CudaGrowerBackend(const Inputs& inputs)
    : inputs_(inputs),
      storage_(inputs.stream.device(),
               inputs.budget.histogram_count * inputs.features.shape.size()) {}

void CudaGrowerBackend::evaluate_root(SplitQuery& root) {
  const ScopedPhase phase(inputs_.timer, Phase::histograms);
  node_histograms_.assign(1, nullptr);
  free_histograms_.clear();
  if (!root.should_evaluate || inputs_.features.layouts.empty()) return;
  for (size_t i = inputs_.budget.histogram_count; i-- > 0;)
    free_histograms_.push_back(storage_.data() + i * inputs_.features.shape.size());
  plan_histogram(kRootNode, nullptr);
  queries_.push_back({&root, node_histograms_[kRootNode]});
  evaluate_planned_queries();
}

void CudaGrowerBackend::expand_nodes(std::span<ExpandEntry> batch) {
  GBDT_ASSERT(batch.size() <= get_max_batch_size());
  run_phase(inputs_.timer, Phase::row_partitioning, [&] {
    inputs_.partitioner.partition_nodes(batch);
    if (inputs_.timer != nullptr) inputs_.stream.synchronize();  // to measure the kernel
  });
  const ScopedPhase phase(inputs_.timer, Phase::histograms);
  node_histograms_.resize(batch.back().children[1].node + 1);
  for (ExpandEntry& entry : batch) plan_children(entry);
  evaluate_planned_queries();
}

void CudaGrowerBackend::release_node(NodeId node) {
  if (int64_t* histogram = std::exchange(node_histograms_[node], nullptr))
    free_histograms_.push_back(histogram);
}

void CudaGrowerBackend::plan_histogram(NodeId node, int64_t* parent) {
  GBDT_ASSERT(!free_histograms_.empty());
  node_histograms_[node] = free_histograms_.back();
  free_histograms_.pop_back();
  built_nodes_.push_back(node);
  pairs_.push_back({.built = node_histograms_[node], .parent = parent});
}

void CudaGrowerBackend::plan_children(ExpandEntry& entry) {
  const size_t larger_side = entry.split.child_row_counts[1] > entry.split.child_row_counts[0];
  const SplitQuery& larger = entry.children[larger_side];
  const bool can_subtract = larger.should_evaluate && node_histograms_[entry.parent] != nullptr;
  if (can_subtract) {
    node_histograms_[larger.node] = std::exchange(node_histograms_[entry.parent], nullptr);
    plan_histogram(entry.children[1 - larger_side].node, node_histograms_[larger.node]);
  }
  release_node(entry.parent);
  for (SplitQuery& child : entry.children) {
    if (!child.should_evaluate) continue;
    if (!can_subtract) plan_histogram(child.node, nullptr);
    queries_.push_back({&child, node_histograms_[child.node]});
  }
}

void CudaGrowerBackend::build_planned_histograms() {
  Stream& stream = inputs_.stream;
  const HistogramShape& shape = inputs_.features.shape;
  const size_t blocks_per_task = shape.group_count * inputs_.gradients.outputs().size();
  size_t total_row_count = 0;
  for (const NodeId node : built_nodes_)
    total_row_count += inputs_.partitioner.get_rows(node).count;
  const size_t resident_block_count =
      kHistogramBlocksPerMultiprocessor * stream.device().multiprocessor_count();
  const size_t rows_per_task =
      std::clamp(ceil_div(total_row_count * blocks_per_task, resident_block_count),
                 kMinHistogramTaskRows, kMaxHistogramTaskRows);
  std::vector<HistogramTask> tasks;
  for (const NodeId node : built_nodes_) {
    for_each_part(inputs_.partitioner.get_rows(node), rows_per_task,
                  [&](RowSpan part) { tasks.push_back({part, node_histograms_[node]}); });
  }
  // The device starts blocks in order, so the largest tasks come first.
  std::ranges::stable_sort(tasks, std::greater(),
                           [](const HistogramTask& task) { return task.span.count; });
  const HistogramPair* pairs = stream.stage(pairs_);
  const BuildHistogramsArguments build{.shape = shape,
                                       .tasks = stream.stage(tasks),
                                       .grouped_bins = inputs_.features.grouped_bins.data(),
                                       .row_count = inputs_.features.row_count,
                                       .outputs = stream.stage(inputs_.gradients.outputs())};
  const size_t channel_block_count = pairs_.size() * shape.group_count * shape.channel_count;
  stream.launch(ClearHistogramsArguments{shape, pairs}, channel_block_count);
  stream.launch(build, tasks.size() * blocks_per_task);
  stream.launch(AccumulateHistogramsArguments{shape, pairs}, channel_block_count);
}

void CudaGrowerBackend::evaluate_planned_queries() {
  build_planned_histograms();
  inputs_.split_finder.find_best_splits(queries_);
  for (const NodeId node : built_nodes_) {
    const auto is_node = [&](const HistogramQuery& entry) { return entry.query->node == node; };
    if (std::ranges::none_of(queries_, is_node)) release_node(node);  // built only to subtract
  }
  for (const HistogramQuery& entry : queries_) {
    if (!entry.query->best_split.is_valid()) release_node(entry.query->node);
  }
  // The children of an evicted node are both built from their rows.
  for (size_t i = queries_.size(); free_histograms_.size() < 2 * get_max_batch_size();)
    release_node(queries_.at(--i).query->node);
  built_nodes_.clear();
  pairs_.clear();
  queries_.clear();
}

}  // namespace gbdt::cuda
