// Leaf values for the absolute, Huber and quantile losses, whose hessians are unsuitable for a
// Newton step. The gradients choose the splits, and each leaf value is then a quantile of the
// leaf's residuals.
#pragma once

#include "boosting/host_plugin.hpp"
#include "loss/weighted_quantile.hpp"

namespace gbdt {

// Returns the quantile of `residuals`, plus one Newton step on the Huber loss if `huber_delta` is
// nonzero. `residuals` must not be empty, and is overwritten.
double estimate_location(std::span<WeightedValue> residuals, Loss::LeafQuantile leaf_quantile);

class QuantileLeafUpdater final : public HostPlugin {
 public:
  QuantileLeafUpdater(const Loss& loss, const TreeConfig& config);

  void update_leaves(const LeafUpdateInputs& inputs, Tree& tree, ThreadPool& pool) override;

 private:
  const Loss& loss_;
  const TreeConfig& config_;
  std::vector<Loss::LeafQuantile> leaf_quantiles_;  // by output
  ScoreMatrix labels_;
  std::mutex mutex_;                                     // guards `free_list_`
  std::vector<AlignedBuffer<WeightedValue>> free_list_;  // buffers of one residual per row
};

}  // namespace gbdt
