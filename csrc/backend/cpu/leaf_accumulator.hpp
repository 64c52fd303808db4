// Sums the gradients and the weights of the local rows in each leaf.
#pragma once

#include <span>
#include <vector>

#include "backend/cpu/quantized_gradients.hpp"
#include "boosting/boosting_backend.hpp"

namespace gbdt {

class LeafAccumulator {
 public:
  LeafAccumulator(const RowPartitioner& partitioner, const QuantizedGradients& gradients,
                  ThreadPool& pool)
      : partitioner_(partitioner), gradients_(gradients), pool_(pool), partial_sums_(pool.size()) {}

  // `covers` has the weight at each storage index, or is empty if all weights are 1.
  LeafSums sum_leaves(std::span<const NodeId> leaves, std::span<const float> covers);

 private:
  void add_shard_gradients(std::span<const NodeId> leaves, size_t shard, LeafSums& sums) const;
  void add_shard_covers(std::span<const NodeId> leaves, std::span<const float> all_covers,
                        size_t shard, LeafSums& sums) const;

  const RowPartitioner& partitioner_;
  const QuantizedGradients& gradients_;
  ThreadPool& pool_;
  std::vector<LeafSums> partial_sums_;  // by thread
};

}  // namespace gbdt
