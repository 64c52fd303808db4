// Finds the best splits of a batch of nodes from their cumulative device histograms.
//
// The device ranks the features and returns the histogram of the best. SplitEvaluator then derives
// the threshold and the exact gain from it, as it does on the CPU.
#pragma once

#include "backend/cuda/device_features.hpp"
#include "tree/split_evaluator.hpp"

namespace gbdt::cuda {

struct HistogramQuery {
  SplitQuery* query;
  const int64_t* histogram;
};

class SplitFinder {
 public:
  SplitFinder(const DeviceFeatures& features, const SplitEvaluator& split_evaluator, Stream& stream,
              ThreadPool& pool)
      : features_(features), split_evaluator_(split_evaluator), stream_(stream), pool_(pool) {}

  // Sets each query's `best_split`, and synchronizes the stream.
  void find_best_splits(std::span<const HistogramQuery> queries);

 private:
  ScanBatch stage_batch(std::span<const HistogramQuery> queries);
  SplitInfo finalize_split(const ScanBatch& batch, int64_t* result,
                           const NodeConstraints& constraints) const;

  const DeviceFeatures& features_;
  const SplitEvaluator& split_evaluator_;
  Stream& stream_;
  ThreadPool& pool_;
  DeviceBuffer<ScanNode> nodes_;
  DeviceBuffer<ScanNode::Output> node_outputs_;
  DeviceBuffer<int64_t> results_;
};

}  // namespace gbdt::cuda
