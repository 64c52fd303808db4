// Expands a batch of nodes with one round trip to the device.
#pragma once

#include "backend/cuda/device_gradients.hpp"
#include "backend/cuda/device_partitioner.hpp"
#include "backend/cuda/split_finder.hpp"

namespace gbdt::cuda {

// The number of histograms in memory, and of nodes in a batch. Neither affects the tree.
struct HistogramBudget {
  size_t histogram_count = 0;  // at least 2 * max_batch_size
  size_t max_batch_size = 0;
};

HistogramBudget choose_histogram_budget(const DeviceFeatures& features, const TreeLimits& limits,
                                        size_t max_bytes);

class CudaGrowerBackend final : public GrowerBackend {
 public:
  struct Inputs {
    const DeviceFeatures& features;
    const DeviceGradients& gradients;
    DevicePartitioner& partitioner;
    SplitFinder& split_finder;
    Stream& stream;
    HistogramBudget budget;
    PhaseTimer* timer;
  };

  explicit CudaGrowerBackend(const Inputs& inputs);

  int64_t root_row_count() const override { return inputs_.partitioner.get_rows(kRootNode).count; }
  size_t get_max_batch_size() const override { return inputs_.budget.max_batch_size; }
  void evaluate_root(SplitQuery& root) override;
  void expand_nodes(std::span<ExpandEntry> batch) override;
  void release_node(NodeId node) override;

 private:
  // Schedules the histogram of `node`, and the subtraction from `parent` unless that is null.
  void plan_histogram(NodeId node, int64_t* parent);
  void plan_children(ExpandEntry& entry);
  void build_planned_histograms();
  void evaluate_planned_queries();

  Inputs inputs_;
  DeviceBuffer<int64_t> storage_;
  std::vector<int64_t*> free_histograms_;  // at least 2 * max_batch_size between batches
  std::vector<int64_t*> node_histograms_;  // by node; null if not cached

  // The current batch.
  std::vector<NodeId> built_nodes_;
  std::vector<HistogramPair> pairs_;  // parallel to `built_nodes_`
  std::vector<HistogramQuery> queries_;
};

}  // namespace gbdt::cuda
