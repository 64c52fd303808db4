// Derives the inputs of the split scan for one node. The functions are constexpr, so that device
// code can call them.
#pragma once

#include <algorithm>
#include <span>

#include "runtime/binary_search.hpp"
#include "runtime/random.hpp"
#include "tree/grower_backend.hpp"
#include "tree/split_scan.hpp"

namespace gbdt {

// The inputs that are constant within one tree.
struct ScanConfig {
  struct Output {
    double l1;  // in quantized units
    double l2;  // in quantized units
    double step_per_value;
    double gain_scale;  // the gain of a quantized gradient sum of 1 with a hessian sum of 1
  };

  int64_t min_leaf_rows = 0;
  int64_t min_hessian = 0;  // of output 0, in quantized units
  bool has_l1_penalty = false;
  bool random_cuts = false;
  std::span<const Output> outputs;
};

constexpr double soft_threshold(double gradient, double l1) {
  return gradient - std::clamp(gradient, -l1, l1);
}

// Returns the gain that corresponds to one unit of the proxy gain.
constexpr double compute_gain_unit(const ScanConfig::Output& config,
                                   const ScanNode::Output& output) {
  return config.gain_scale / output.scale;
}

constexpr ScanNode::Output make_scan_output(const ScanConfig::Output& config,
                                            GradientPair<int64_t> total, ValueBounds bounds) {
  const auto clamp_to_float = [](double value) {
    return static_cast<float>(std::clamp(value, -0x1p62, 0x1p62));
  };
  const double regularized_hessian = std::max(static_cast<double>(total.hessian) + config.l2, 1.0);
  const double center =
      soft_threshold(static_cast<double>(total.gradient), config.l1) / regularized_hessian;
  return {.total = total,
          .scale = static_cast<float>(1 / regularized_hessian),
          .center = static_cast<float>(center),
          .l1 = clamp_to_float(config.l1 / regularized_hessian),
          .l2 = static_cast<float>(config.l2 / regularized_hessian),
          .min_step = clamp_to_float(bounds.upper * config.step_per_value - center),
          .max_step = clamp_to_float(bounds.lower * config.step_per_value - center),
          .weight = 1};
}

// get_total(channel) is the node's sum. The result refers to `outputs`, which has an element for
// each of `config.outputs`.
template <class GetTotal>
constexpr ScanNode make_scan_node(const ScanConfig& config, const NodeConstraints& constraints,
                                  const GetTotal& get_total, ScanNode::Output* outputs) {
  const size_t output_count = config.outputs.size();
  double max_gain_unit = 0;
  for (size_t k = 0; k < output_count; ++k) {
    outputs[k] = make_scan_output(
        config.outputs[k], {get_total(get_gradient_channel(k)), get_total(get_hessian_channel(k))},
        constraints.bounds);
    max_gain_unit = std::max(max_gain_unit, compute_gain_unit(config.outputs[k], outputs[k]));
  }
  for (size_t k = 0; k < output_count; ++k) {
    outputs[k].weight =
        static_cast<float>(compute_gain_unit(config.outputs[k], outputs[k]) / max_gain_unit);
  }
  return {.row_count = get_total(kCountChannel),
          .min_leaf_rows = config.min_leaf_rows,
          .min_hessian = config.min_hessian,
          .is_unconstrained = output_count == 1 && !config.has_l1_penalty &&
                              constraints.monotone_directions.empty() &&
                              constraints.bounds == ValueBounds(),
          .outputs = {outputs, output_count}};
}

constexpr int get_monotone_direction(const NodeConstraints& constraints, FeatureIndex feature) {
  return constraints.monotone_directions.empty() ? 0 : constraints.monotone_directions[feature];
}

// Calls visit(range) for the candidate splits of `random_cuts`: the thresholds on both sides of a
// random row's bin. get_cumulative_count(bin) takes a bin index within `feature`.
template <class GetCumulativeCount, class Visit>
constexpr void for_each_random_range(const FeatureLayout& feature,
                                     const NodeConstraints& constraints,
                                     const GetCumulativeCount& get_cumulative_count,
                                     const Visit& visit) {
  const int direction = get_monotone_direction(constraints, feature.feature_index);
  const int64_t non_missing_count = get_cumulative_count(feature.bin_count - 2);
  const auto row_rank = static_cast<int64_t>(
      sample_integer(~constraints.seed, feature.feature_index, non_missing_count));
  // Not const: nvcc 13 crashes when it tries to evaluate this call as a constant expression.
  size_t sampled_bin = find_last_true(
      feature.bin_count - 1, [&](size_t bin) { return get_cumulative_count(bin - 1) <= row_rank; });
  const IndexRange bins{feature.first_bin + std::max<size_t>(sampled_bin, 1) - 1,
                        feature.first_bin + sampled_bin + 1};
  visit(ScanRange{.bins = bins, .monotone_direction = direction});
  if (non_missing_count == get_cumulative_count(feature.bin_count - 1)) return;
  const size_t missing_bin = feature.first_bin + feature.bin_count - 1;
  visit(ScanRange{.bins = {missing_bin - 1, missing_bin}, .monotone_direction = direction});
  visit(ScanRange{.bins = bins, .missing_left_bin = missing_bin, .monotone_direction = direction});
}

}  // namespace gbdt
