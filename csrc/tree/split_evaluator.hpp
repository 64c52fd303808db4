// Evaluates the splits of boosted trees by the decrease in the loss's second-order approximation.
//
// Let G and H be a node's gradient and hessian sums, and T(G) the soft threshold of G by the L1
// penalty. The node's value is -T(G) / (H + l2), and its node gain is T(G)^2 / (H + l2). A split's
// gain is the children's node gains minus the parent's, summed over the tree's outputs. A SIMD
// kernel ranks all splits of a feature group in single precision, and the best split's gain is then
// computed in double precision.
#pragma once

#include <span>
#include <vector>

#include "tree/grower_backend.hpp"
#include "tree/histogram.hpp"
#include "tree/quantization_scale.hpp"
#include "tree/scan_config.hpp"

namespace gbdt {

struct SplitConfig {
  double l1 = 0;
  double l2 = 0;
  double min_gain = 0;
  int64_t min_leaf_rows = 1;
  // Evaluates each numeric feature only at a random quantile of the node's rows.
  bool random_cuts = false;
  double min_hessian = 0;  // of each child; requires a tree with one output
};

class SplitEvaluator {
 public:
  explicit SplitEvaluator(const SplitConfig& config) : config_(config) {}

  // Both arguments are indexed by the tree's outputs. `min_hessians` is the minimum hessian sum of
  // a leaf. With several outputs no leaf could reach every minimum, so each is a lower bound on the
  // L2 penalty instead.
  void start_tree(std::vector<QuantizationScale> scales, std::span<const double> min_hessians);

  // The result is valid until the next tree starts.
  ScanConfig get_scan_config() const {
    return {.min_leaf_rows = config_.min_leaf_rows,
            .min_hessian = min_quantized_hessian_,
            .has_l1_penalty = config_.l1 != 0,
            .random_cuts = config_.random_cuts,
            .outputs = scan_outputs_};
  }

  size_t output_count() const { return scales_.size(); }
  QuantizationScale get_scale(size_t output) const { return scales_[output]; }

  // Returns the split with the highest proxy gain in a cumulative histogram. It may be invalid.
  SplitInfo find_best_split(const HistogramLayout& layout, const Histogram& histogram,
                            const NodeConstraints& constraints) const;

  // Returns the Newton step for a leaf with these sums.
  double compute_leaf_value(size_t output, GradientPair<double> sums) const;

 private:
  class GroupEvaluator;

  double get_l2_penalty(size_t output) const;
  double compute_regularized_hessian(size_t output, double hessian) const;
  double compute_node_gain(size_t output, GradientPair<double> sums, ValueBounds bounds) const;

  SplitConfig config_;
  std::vector<QuantizationScale> scales_;
  std::span<const double> min_hessians_;
  std::vector<ScanConfig::Output> scan_outputs_;
  int64_t min_quantized_hessian_ = 0;
};

}  // namespace gbdt
