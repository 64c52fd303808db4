// The per-row steps of fitting one tree on the device. Each instance has a separate stream.
#pragma once

#include <deque>

#include "backend/cuda/cuda_grower_backend.hpp"

namespace gbdt::cuda {

class CudaTreeBackend final : public TreeBackend {
 public:
  // The state of the booster, which all of its trees share.
  struct Inputs {
    const Device& device;
    std::deque<DeviceDataset>& datasets;  // the training set is first
    const DeviceFeatures& features;
    const GradientInputs& gradient_inputs;
    const TreeConfig& config;
    HistogramBudget budget;
    PhaseTimer* timer;
  };

  CudaTreeBackend(const Inputs& inputs, const SplitEvaluator& split_evaluator, ThreadPool& pool);

  void gather_gradients(size_t first_output, std::span<const GatherRange> ranges,
                        GradientBlock& out) override;
  std::vector<QuantizationScale> quantize_gradients(const GradientPlan& plan) override;
  GrowerBackend& get_grower_backend() override { return grower_backend_; }
  LeafSums sum_leaves(std::span<const NodeId> leaves) override;
  LeafRows get_leaf_rows(const BinnedTree& binned_tree) override;
  void add_tree_to_scores(const Tree& tree, std::span<const BinnedSplit> splits,
                          std::span<const NodeId> leaves) override;

 private:
  std::deque<DeviceDataset>& datasets_;
  ThreadPool& pool_;
  Stream stream_;
  DeviceGradients gradients_;
  DevicePartitioner partitioner_;
  SplitFinder split_finder_;
  CudaGrowerBackend grower_backend_;
  DeviceBuffer<int64_t> leaf_sums_;

  // The storage of get_leaf_rows().
  std::vector<uint16_t> row_offsets_;
  std::vector<float> host_covers_;
};

}  // namespace gbdt::cuda
