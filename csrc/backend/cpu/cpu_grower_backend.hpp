// The grower's CPU back end. A batch needs two barriers: one after partitioning the rows, and one
// after the histograms. Building, subtracting and evaluating one feature group's histogram is one
// task, so the histogram stays in one core's cache. Only a node too large for load balancing is
// divided into partial histograms.
//
// In distributed training each worker accumulates its local rows, one allreduce sums the batch's
// histograms, and every worker then evaluates the same splits.
//
// After an exception, the only valid operation is destruction.
#pragma once

#include <deque>
#include <mutex>
#include <vector>

#include "backend/cpu/compact_sample.hpp"
#include "backend/cpu/execution_plan.hpp"
#include "backend/cpu/histogram_cache.hpp"
#include "backend/cpu/quantized_gradients.hpp"

namespace gbdt {

class CpuGrowerBackend final : public GrowerBackend {
 public:
  struct Inputs {
    const BinnedMatrix& matrix;
    ExecutionPlan& plan;
    RowPartitioner& partitioner;          // the caller resets it before each tree
    const QuantizedGradients& gradients;  // the caller fills it before each tree
    const SplitEvaluator& split_evaluator;
    Communicator& communicator;
    ThreadPool& pool;
    PhaseTimer* timer;
    CompactSample* compact_sample = nullptr;  // if set, the rows are read from it
  };

  explicit CpuGrowerBackend(const Inputs& inputs);

  // `row_count` is the total over all workers after the partitioner is reset.
  void set_root_row_count(int64_t row_count) { root_row_count_ = row_count; }

  int64_t root_row_count() const override { return root_row_count_; }
  size_t get_max_batch_size() const override;
  void select_tree_features(std::span<const uint8_t> feature_mask) override;
  void evaluate_root(SplitQuery& root) override;
  void expand_nodes(std::span<ExpandEntry> batch) override;
  void release_node(NodeId node) override { cache_.recycle(cache_.extract(node)); }

 private:
  // A node whose histograms are built from its rows. If the parent's histograms were cached, the
  // job also derives the sibling's by subtraction.
  struct NodeHistogramJob {
    SplitQuery* query = nullptr;
    size_t local_row_count = 0;
    NodeHistograms histograms{};
    SplitQuery* sibling_query = nullptr;
    NodeHistograms parent_histograms{};
    // Allocated if the parent is wide and the sibling is narrow. Otherwise the subtraction
    // overwrites `parent_histograms`.
    NodeHistograms narrow_sibling_histograms{};

    NodeHistograms& sibling_histograms() {
      return narrow_sibling_histograms.is_allocated() ? narrow_sibling_histograms
                                                      : parent_histograms;
    }
  };

  // The sums of a subset of a job's rows in one feature group.
  struct PartialHistogram {
    size_t row_count = 0;
    AlignedBuffer<std::byte> memory{};  // empty if the sums are in the job's `histograms`
  };

  // The progress and results of one job in one feature group.
  struct alignas(64) HistogramMergeState {
    std::mutex mutex;
    PartialHistogram pending;  // to be merged with the next partial histogram that completes
    std::array<SplitInfo, 2> best_splits;  // of the job's node and of its sibling
  };

  struct HistogramTask {
    size_t job_index;
    size_t group_index;
    IndexRange row_range;  // positions within the node's rows
  };

  struct Scratch {
    AlignedBuffer<uint64_t> packed_bins;
    AlignedBuffer<RowIndex> row_indices;
  };

  void plan_jobs(ExpandEntry& entry, NodeHistograms parent_histograms);
  void run_jobs();
  void plan_tasks();
  void allreduce_and_evaluate();
  void run_task(const HistogramTask& task, Scratch& scratch);
  bool merge_partial_histogram(PartialHistogram partial, const Histogram& node_histogram,
                               size_t row_count, HistogramMergeState& state);
  AlignedBuffer<std::byte> acquire_buffer(size_t byte_count);
  void build_histogram(const HistogramTask& task, Scratch& scratch, const Histogram& histogram);
  void evaluate_group(NodeHistogramJob& job, size_t group_index, HistogramMergeState& state) const;
  void reduce_best_split(size_t job_index, size_t split_index, SplitQuery& query,
                         NodeHistograms histograms);

  const BinnedMatrix& matrix_;
  ExecutionPlan& plan_;
  const std::vector<FeatureGroup>& groups_;  // those of `plan_`, which may change between trees
  RowPartitioner& partitioner_;
  const QuantizedGradients& gradients_;
  const SplitEvaluator& split_evaluator_;
  Communicator& communicator_;
  ThreadPool& pool_;
  PhaseTimer* timer_;
  CompactSample* compact_sample_;
  size_t max_batch_size_;
  int64_t root_row_count_ = 0;
  HistogramCache cache_;
  std::vector<NodeHistogramJob> jobs_;
  std::deque<HistogramMergeState> merge_states_;  // by job, then feature group
  std::vector<HistogramTask> tasks_;
  std::vector<Scratch> scratch_;  // by thread
  std::mutex free_list_mutex_;
  std::vector<AlignedBuffer<std::byte>> free_list_;  // buffers for partial histograms
  std::vector<std::byte> allreduce_buffer_;
};

}  // namespace gbdt
