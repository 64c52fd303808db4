#include "backend/cpu/cpu_grower_backend.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backend/cpu/histogram_kernels.hpp"
#include "runtime/assert.hpp"

namespace gbdt {
namespace {

// Costs are measured in bin updates. This is the cost to flush, subtract and scan one bin.
constexpr size_t kBinCost = 3;
// A partial histogram amortizes its merge only if it has this many updates per bin.
constexpr size_t kMinUpdatesPerBin = 24;
constexpr size_t kMaxTaskRows = size_t{1} << 20;

// Returns `histogram` with its data in `memory`, or unchanged if `memory` is empty.
Histogram rebind_histogram(Histogram histogram, AlignedBuffer<std::byte>& memory) {
  if (!memory.empty()) histogram.data = memory.data();
  return histogram;
}

}  // namespace

CpuGrowerBackend::CpuGrowerBackend(const Inputs& inputs)
    : matrix_(inputs.matrix),
      plan_(inputs.plan),
      groups_(inputs.plan.feature_groups),
      partitioner_(inputs.partitioner),
      gradients_(inputs.gradients),
      split_evaluator_(inputs.split_evaluator),
      communicator_(inputs.communicator),
      pool_(inputs.pool),
      timer_(inputs.timer),
      compact_sample_(inputs.compact_sample),
      max_batch_size_(inputs.plan.max_batch_size),
      cache_(groups_, gradients_.channel_count(), inputs.plan.cache_bytes),
      scratch_(pool_.size()) {}

size_t CpuGrowerBackend::get_max_batch_size() const {
  if (groups_.empty()) return 1;
  return std::clamp<size_t>(cache_.capacity() / 4, 1, max_batch_size_);
}

void CpuGrowerBackend::select_tree_features(std::span<const uint8_t> feature_mask) {
  const ScopedPhase phase(timer_, Phase::histograms);
  plan_.select_tree_features(feature_mask, matrix_, pool_);
}

void CpuGrowerBackend::evaluate_root(SplitQuery& root) {
  if (compact_sample_ != nullptr) {
    run_phase(timer_, Phase::row_partitioning, [&] { compact_sample_->gather_rows(); });
  }
  if (!root.should_evaluate || groups_.empty()) return;
  cache_.set_layout(groups_);
  jobs_.push_back({.query = &root,
                   .local_row_count = static_cast<size_t>(partitioner_.count_node_rows(kRootNode)),
                   .histograms = cache_.allocate(gradients_.needs_wide_sums(root_row_count_))});
  run_jobs();
}

void CpuGrowerBackend::expand_nodes(std::span<ExpandEntry> batch) {
  GBDT_ASSERT(batch.size() <= get_max_batch_size());
  run_phase(timer_, Phase::row_partitioning, [&] {
    if (compact_sample_ != nullptr) {
      compact_sample_->split_nodes(batch);
    } else {
      partitioner_.split_nodes(batch, matrix_, pool_);
    }
  });
  // Extracted before any allocation, which could evict them.
  std::vector<NodeHistograms> parent_histograms;
  for (const ExpandEntry& entry : batch) parent_histograms.push_back(cache_.extract(entry.parent));
  for (size_t i = 0; i < batch.size(); ++i) plan_jobs(batch[i], std::move(parent_histograms[i]));
  run_jobs();
}

void CpuGrowerBackend::plan_jobs(ExpandEntry& entry, NodeHistograms parent_histograms) {
  const std::array<int64_t, 2>& row_counts = entry.split.child_row_counts;
  GBDT_ASSERT(communicator_.is_distributed() ||
              (partitioner_.count_node_rows(entry.children[0].node) == row_counts[0] &&
               partitioner_.count_node_rows(entry.children[1].node) == row_counts[1]));
  const auto add_job = [&](size_t side) -> NodeHistogramJob& {
    SplitQuery& child = entry.children[side];
    const int64_t local_row_count = communicator_.is_distributed()
                                        ? partitioner_.count_node_rows(child.node)
                                        : row_counts[side];
    return jobs_.emplace_back(NodeHistogramJob{
        .query = &child,
        .local_row_count = static_cast<size_t>(local_row_count),
        .histograms = cache_.allocate(gradients_.needs_wide_sums(row_counts[side]))});
  };
  const size_t larger_side = row_counts[0] > row_counts[1] ? 0 : 1;
  if (parent_histograms.is_allocated() && entry.children[larger_side].should_evaluate) {
    NodeHistogramJob& job = add_job(1 - larger_side);
    job.sibling_query = &entry.children[larger_side];
    if (parent_histograms.is_wide && !gradients_.needs_wide_sums(row_counts[larger_side])) {
      job.narrow_sibling_histograms = cache_.allocate(false);
    }
    job.parent_histograms = std::move(parent_histograms);
    return;
  }
  cache_.recycle(std::move(parent_histograms));
  for (size_t side = 0; side < 2; ++side) {
    if (entry.children[side].should_evaluate) add_job(side);
  }
}

void CpuGrowerBackend::run_jobs() {
  const ScopedPhase phase(timer_, Phase::histograms);
  // Distributed workers must keep the same job order for the allreduce.
  if (!communicator_.is_distributed()) {
    std::ranges::sort(jobs_, std::greater(), &NodeHistogramJob::local_row_count);
  }
  plan_tasks();
  pool_.parallel_for(tasks_.size(), [&](size_t task_index, size_t thread_index) {
    run_task(tasks_[task_index], scratch_[thread_index]);
  });
  if (communicator_.is_distributed()) allreduce_and_evaluate();
  for (size_t job_index = 0; job_index < jobs_.size(); ++job_index) {
    NodeHistogramJob& job = jobs_[job_index];
    reduce_best_split(job_index, 0, *job.query, std::move(job.histograms));
    if (job.sibling_query != nullptr) {
      reduce_best_split(job_index, 1, *job.sibling_query, std::move(job.sibling_histograms()));
    }
    cache_.recycle(std::move(job.parent_histograms));
  }
  jobs_.clear();
}

// The allreduce buffer contains all wide histograms, followed by all narrow histograms.
void CpuGrowerBackend::allreduce_and_evaluate() {
  if (jobs_.empty()) return;
  size_t wide_bytes = 0;
  size_t total_bytes = 0;
  for (const NodeHistogramJob& job : jobs_) {
    const size_t byte_count = cache_.get_used_bytes(job.histograms.is_wide);
    if (job.histograms.is_wide) wide_bytes += byte_count;
    total_bytes += byte_count;
  }
  allreduce_buffer_.resize(std::max(allreduce_buffer_.size(), total_bytes));
  size_t wide_offset = 0;
  size_t narrow_offset = wide_bytes;
  std::vector<std::byte*> job_buffers;
  for (const NodeHistogramJob& job : jobs_) {
    const size_t byte_count = cache_.get_used_bytes(job.histograms.is_wide);
    size_t& offset = job.histograms.is_wide ? wide_offset : narrow_offset;
    job_buffers.push_back(&allreduce_buffer_[offset]);
    offset += byte_count;
    if (job.local_row_count > 0) {
      std::memcpy(job_buffers.back(), job.histograms.memory.data(), byte_count);
    } else {
      std::memset(job_buffers.back(), 0, byte_count);
    }
  }
  communicator_.allreduce_sum(std::span(allreduce_buffer_).first(total_bytes), wide_bytes);
  pool_.parallel_for(jobs_.size() * groups_.size(), [&](size_t state_index, size_t) {
    const size_t job_index = state_index / groups_.size();
    const size_t group_index = state_index % groups_.size();
    NodeHistogramJob& job = jobs_[job_index];
    const Histogram histogram = cache_.get_view(job.histograms, group_index);
    std::memcpy(histogram.data,
                job_buffers[job_index] + (histogram.data - job.histograms.memory.data()),
                histogram.byte_count());
    evaluate_group(job, group_index, merge_states_[state_index]);
  });
}

// Guided scheduling: large tasks come first, and each is limited to a fraction of the remaining
// cost, so that the threads finish together.
void CpuGrowerBackend::plan_tasks() {
  while (merge_states_.size() < jobs_.size() * groups_.size()) merge_states_.emplace_back();
  tasks_.clear();
  size_t remaining_cost = 0;
  for (const NodeHistogramJob& job : jobs_) {
    for (const FeatureGroup& group : groups_) {
      remaining_cost += job.local_row_count * group.width + kBinCost * group.bin_count;
    }
  }
  for (size_t job_index = 0; job_index < jobs_.size(); ++job_index) {
    for (size_t group_index = 0; group_index < groups_.size(); ++group_index) {
      const FeatureGroup& group = groups_[group_index];
      const size_t min_rows = std::max(kMinUpdatesPerBin * group.bin_count / group.width,
                                       QuantizedGradients::kMaxBlockRows);
      for (size_t first = 0; first < jobs_[job_index].local_row_count;) {
        const size_t balanced_rows = remaining_cost / (2 * pool_.size() * group.width);
        const size_t target_rows =
            std::clamp(balanced_rows, min_rows, std::max(min_rows, kMaxTaskRows));
        size_t row_count = jobs_[job_index].local_row_count - first;
        if (pool_.size() > 1 && row_count >= target_rows + min_rows) row_count = target_rows;
        tasks_.push_back({job_index, group_index, {first, first + row_count}});
        first += row_count;
        remaining_cost -= row_count * group.width;
      }
      remaining_cost -= kBinCost * group.bin_count;
    }
  }
}

void CpuGrowerBackend::run_task(const HistogramTask& task, Scratch& scratch) {
  NodeHistogramJob& job = jobs_[task.job_index];
  HistogramMergeState& state = merge_states_[task.job_index * groups_.size() + task.group_index];
  const Histogram node_histogram = cache_.get_view(job.histograms, task.group_index);
  PartialHistogram partial{task.row_range.size()};
  if (task.row_range.begin > 0) partial.memory = acquire_buffer(node_histogram.byte_count());
  build_histogram(task, scratch, rebind_histogram(node_histogram, partial.memory));
  const bool is_complete =
      merge_partial_histogram(std::move(partial), node_histogram, job.local_row_count, state);
  if (is_complete && !communicator_.is_distributed()) evaluate_group(job, task.group_index, state);
}

// Merges `partial` with `state.pending` if that is set; otherwise stores `partial` there and
// returns false. The addition runs without the lock, so partial histograms that complete together
// merge pairwise in parallel. Returns true once `node_histogram` contains all `row_count` rows.
bool CpuGrowerBackend::merge_partial_histogram(PartialHistogram partial,
                                               const Histogram& node_histogram, size_t row_count,
                                               HistogramMergeState& state) {
  while (partial.row_count < row_count) {
    PartialHistogram addend;
    {
      const std::scoped_lock lock(state.mutex);
      if (state.pending.row_count == 0) {
        std::swap(state.pending, partial);
        return false;
      }
      std::swap(state.pending, addend);
    }
    if (addend.memory.empty()) std::swap(partial, addend);  // accumulate into `node_histogram`
    get_kernels<HistogramKernels>().add_histogram(rebind_histogram(node_histogram, partial.memory),
                                                  rebind_histogram(node_histogram, addend.memory));
    partial.row_count += addend.row_count;
    const std::scoped_lock lock(free_list_mutex_);
    free_list_.push_back(std::move(addend.memory));
  }
  GBDT_ASSERT(partial.row_count == row_count && partial.memory.empty());
  return true;
}

AlignedBuffer<std::byte> CpuGrowerBackend::acquire_buffer(size_t byte_count) {
  AlignedBuffer<std::byte> memory;
  if (const std::scoped_lock lock(free_list_mutex_); !free_list_.empty()) {
    memory = std::move(free_list_.back());
    free_list_.pop_back();
  }
  return memory.size() >= byte_count ? std::move(memory) : AlignedBuffer<std::byte>(byte_count);
}

void CpuGrowerBackend::build_histogram(const HistogramTask& task, Scratch& scratch,
                                       const Histogram& histogram) {
  const FeatureGroup& group = groups_[task.group_index];
  const size_t packed_bin_count = gradients_.get_packed_bin_count(group);
  if (scratch.packed_bins.size() < packed_bin_count) {
    scratch.packed_bins = AlignedBuffer<uint64_t>(packed_bin_count, 0);
  }
  if (scratch.row_indices.empty()) {
    scratch.row_indices = AlignedBuffer<RowIndex>(QuantizedGradients::kMaxBlockRows +
                                                  QuantizedGradients::kMaxLookahead);
  }
  const BinIndex* row_data = compact_sample_ != nullptr
                                 ? compact_sample_->get_row_data(task.group_index)
                                 : group.row_data.data();
  const NodeId node = jobs_[task.job_index].query->node;
  RowPartitioner::RowReader reader(partitioner_, node, task.row_range.begin);
  const size_t block_count = ceil_div(task.row_range.size(), QuantizedGradients::kMaxBlockRows);
  RowIndex* rows = scratch.row_indices.data();
  size_t buffered_count = 0;  // indices that the previous block read as its lookahead
  for (size_t block = 0; block < block_count; ++block) {
    if (block % 64 == 63) pool_.throw_if_cancelled();
    const size_t remaining_count =
        task.row_range.size() - block * QuantizedGradients::kMaxBlockRows;
    const size_t row_count = std::min(remaining_count, QuantizedGradients::kMaxBlockRows);
    const size_t loaded_count =
        std::min(remaining_count, row_count + QuantizedGradients::kMaxLookahead);
    reader.read_rows(loaded_count - buffered_count, rows + buffered_count);
    // Past the task's last row, the lookahead repeats that row.
    std::fill(rows + loaded_count, rows + row_count + QuantizedGradients::get_lookahead(row_count),
              rows[loaded_count - 1]);
    gradients_.accumulate_block(
        {group, row_data}, {rows, row_count},
        {.is_first = block == 0, .is_last = block + 1 == block_count, .is_root = node == kRootNode},
        scratch.packed_bins.data(), histogram);
    buffered_count = std::copy(rows + row_count, rows + loaded_count, rows) - rows;
  }
}

void CpuGrowerBackend::evaluate_group(NodeHistogramJob& job, size_t group_index,
                                      HistogramMergeState& state) const {
  const HistogramKernels& kernels = get_kernels<HistogramKernels>();
  const FeatureGroup& group = groups_[group_index];
  const Histogram histogram = cache_.get_view(job.histograms, group_index);
  kernels.compute_cumulative_sums(histogram, group);
  GBDT_ASSERT(communicator_.is_distributed() ||
              std::cmp_equal(histogram.at(kCountChannel, group.total_bin), job.local_row_count));
  if (job.query->should_evaluate) {
    state.best_splits[0] =
        split_evaluator_.find_best_split(group, histogram, job.query->constraints);
  }
  if (job.sibling_query == nullptr) return;
  const Histogram sibling_histogram = cache_.get_view(job.sibling_histograms(), group_index);
  kernels.subtract_histogram(sibling_histogram, cache_.get_view(job.parent_histograms, group_index),
                             histogram);
  state.best_splits[1] =
      split_evaluator_.find_best_split(group, sibling_histogram, job.sibling_query->constraints);
}

// Sets `query.best_split` to the best of the groups' best_splits[split_index], and caches
// `histograms` if that split is valid.
void CpuGrowerBackend::reduce_best_split(size_t job_index, size_t split_index, SplitQuery& query,
                                         NodeHistograms histograms) {
  if (query.should_evaluate) {
    for (size_t group_index = 0; group_index < groups_.size(); ++group_index) {
      const SplitInfo& split =
          merge_states_[job_index * groups_.size() + group_index].best_splits[split_index];
      if (split.get_rank().is_better_than(query.best_split.get_rank())) query.best_split = split;
    }
    plan_.coarse_grid.convert_to_feature_bins(query.best_split);
  }
  if (query.best_split.is_valid()) {
    cache_.insert(query.node, query.best_split.gain, std::move(histograms));
  } else {
    cache_.recycle(std::move(histograms));
  }
}

}  // namespace gbdt
