#include "tree/split_evaluator.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/assert.hpp"
#include "tree/category_order.hpp"
#include "tree/split_scan.hpp"
#include "tree/split_threshold.hpp"

namespace gbdt {
namespace {

// A quantized hessian sum below this value is dominated by rounding error.
constexpr double kMinQuantizedHessian = 8;
// On pure noise, the best of thousands of splits gains up to about this many times the variance.
constexpr double kNoiseGainFactor = 24;

}  // namespace

// Finds the best split of one node within one feature group.
class SplitEvaluator::GroupEvaluator {
 public:
  GroupEvaluator(const SplitEvaluator& evaluator, const HistogramLayout& layout,
                 const Histogram& histogram, const NodeConstraints& constraints)
      : evaluator_(evaluator), layout_(layout), histogram_(histogram), constraints_(constraints) {
    thread_local std::vector<ScanNode::Output> outputs;
    outputs.resize(evaluator.output_count());
    const auto get_total = [&](size_t channel) { return histogram.at(channel, layout.total_bin); };
    node_ = make_scan_node(evaluator.get_scan_config(), constraints, get_total, outputs.data());
  }

  SplitInfo find_best_split() {
    if (node_.outputs[0].total.hessian < 2 * node_.min_hessian) return {};
    if (layout_.is_sparse && !evaluator_.config_.random_cuts && constraints_.feature_mask.empty() &&
        constraints_.monotone_directions.empty()) {
      evaluate_bin_range({.bins = {layout_.features.front().first_bin, layout_.bin_count}});
      for (const uint32_t index : layout_.features_with_missing) {
        evaluate_missing_left(layout_.features[index]);
      }
    } else {
      evaluate_features();
    }
    if (best_feature_ == nullptr) return {};
    return best_feature_->is_categorical ? finalize_categorical_split() : finalize_numeric_split();
  }

 private:
  // Adjacent features are scanned as one range. This is valid because a split after a feature's
  // last bin has an empty right child, which the scan rejects.
  void evaluate_features() {
    ScanRange pending;
    for (const FeatureLayout& feature : layout_.features) {
      if (!constraints_.feature_mask.empty() &&
          constraints_.feature_mask[feature.feature_index] == 0) {
        continue;
      }
      if (feature.is_categorical) {
        evaluate_categories(feature);
        continue;
      }
      if (evaluator_.config_.random_cuts) {
        evaluate_random_threshold(feature);
        continue;
      }
      const IndexRange bins{feature.first_bin, feature.first_bin + feature.bin_count};
      if (pending.bins.end != bins.begin || pending.monotone_direction != get_direction(feature)) {
        evaluate_bin_range(
            std::exchange(pending, {.bins = bins, .monotone_direction = get_direction(feature)}));
      }
      pending.bins.end = bins.end;
      evaluate_missing_left(feature);
    }
    evaluate_bin_range(pending);
  }

  void evaluate_random_threshold(const FeatureLayout& feature) {
    const auto get_cumulative_count = [&](size_t bin) {
      return histogram_.at(kCountChannel, feature.first_bin + bin);
    };
    for_each_random_range(feature, constraints_, get_cumulative_count,
                          [&](ScanRange range) { evaluate_bin_range(range); });
  }

  void evaluate_missing_left(const FeatureLayout& feature) {
    // The right child has only rows that are not missing.
    const int64_t missing_count = get_missing_sum(kCountChannel, feature);
    if (missing_count == 0 || node_.row_count - missing_count < node_.min_leaf_rows) return;
    const size_t missing_bin = feature.first_bin + feature.bin_count - 1;
    evaluate_bin_range({.bins = {feature.first_bin, missing_bin},
                        .missing_left_bin = missing_bin,
                        .monotone_direction = get_direction(feature)});
  }

  QuantizationScale get_scale(size_t output) const { return evaluator_.get_scale(output); }

  int get_direction(const FeatureLayout& feature) const {
    return get_monotone_direction(constraints_, feature.feature_index);
  }

  int64_t get_missing_sum(size_t channel, const FeatureLayout& feature) const {
    const size_t missing_bin = feature.first_bin + feature.bin_count - 1;
    return histogram_.at(channel, missing_bin) - histogram_.at(channel, missing_bin - 1);
  }

  void update_best_split(const FeatureLayout& feature, float proxy_gain, size_t last_left_bin,
                         bool missing_left) {
    GBDT_ASSERT(is_candidate(proxy_gain));
    if (best_.get_rank().is_better_than({proxy_gain, feature.feature_index, missing_left})) return;
    best_feature_ = &feature;
    best_.proxy_gain = proxy_gain;
    best_.feature = feature.feature_index;
    best_.last_left_bin = last_left_bin;
    best_.missing_left = missing_left;
  }

  bool is_candidate(float proxy_gain) const {
    return proxy_gain >= best_.proxy_gain && std::isfinite(proxy_gain);
  }

  void evaluate_bin_range(ScanRange range) {
    if (range.bins.size() == 0) return;
    const auto [proxy_gain, bin] = get_kernels<ScanKernels>().scan_splits(node_, histogram_, range);
    if (!is_candidate(proxy_gain)) return;
    const FeatureLayout& feature =
        *std::prev(std::ranges::upper_bound(layout_.features, bin, {}, &FeatureLayout::first_bin));
    update_best_split(feature, proxy_gain, bin - feature.first_bin, range.missing_left_bin != 0);
  }

  void evaluate_categories(const FeatureLayout& feature) {
    const CategoryOrder order(node_, histogram_, feature);
    const auto [proxy_gain, bin] = get_kernels<ScanKernels>().scan_splits(
        node_, order.histogram, {.bins = {0, order.bin_count}});
    if (is_candidate(proxy_gain)) update_best_split(feature, proxy_gain, bin, false);
  }

  SplitInfo finalize_categorical_split() {
    const CategoryOrder order(node_, histogram_, *best_feature_);
    BinBitset left_bins;
    for (size_t i = 0; i < order.bin_count; ++i) {
      best_.observed_bins.insert(order.bins[i]);
      if (i <= best_.last_left_bin) left_bins.insert(order.bins[i]);
    }
    best_.condition = BinCondition::from_bitset(left_bins);
    return finalize_split(
        [&](size_t channel) { return order.histogram.at(channel, best_.last_left_bin); });
  }

  SplitInfo finalize_numeric_split() {
    const auto get_cumulative_sum = [&](size_t channel, size_t bin) {
      return histogram_.at(channel, best_feature_->first_bin + bin);
    };
    const size_t last_value_bin = best_feature_->bin_count - 2;
    const int64_t left_count = get_cumulative_sum(kCountChannel, best_.last_left_bin);
    size_t first_right_bin = last_value_bin + 1;
    if (left_count == 0 || left_count == get_cumulative_sum(kCountChannel, last_value_bin)) {
      best_.missing_left = false;  // the split is on missingness alone
    } else {
      first_right_bin = best_.last_left_bin + 1;
      while (get_cumulative_sum(kCountChannel, first_right_bin) == left_count) ++first_right_bin;
      best_.monotone_direction = static_cast<int8_t>(get_direction(*best_feature_));
    }
    best_.last_left_bin =
        choose_threshold_bin(best_.last_left_bin, first_right_bin, last_value_bin + 1);
    if (get_missing_sum(kCountChannel, *best_feature_) > 0) {
      best_.observed_bins.insert(last_value_bin + 1);
    }
    best_.condition =
        BinCondition::from_threshold(best_.last_left_bin, last_value_bin + 1, best_.missing_left);
    return finalize_split([&](size_t channel) {
      return get_cumulative_sum(channel, best_.last_left_bin) +
             (best_.missing_left ? get_missing_sum(channel, *best_feature_) : 0);
    });
  }

  // Computes the row counts and the exact gain. get_left_sum(channel) is the left child's sum.
  template <class GetLeftSum>
  SplitInfo finalize_split(const GetLeftSum& get_left_sum) {
    best_.child_row_counts = {get_left_sum(kCountChannel),
                              node_.row_count - get_left_sum(kCountChannel)};
    GBDT_ASSERT(std::ranges::min(best_.child_row_counts) >= node_.min_leaf_rows);
    const ValueBounds bounds = constraints_.bounds;
    double gain = 0;
    double noise_gain = 0;
    for (size_t k = 0; k < node_.outputs.size(); ++k) {
      const auto dequantize = [&](int64_t gradient, int64_t hessian) {
        return GradientPair<double>{static_cast<double>(gradient) * get_scale(k).gradient,
                                    static_cast<double>(hessian) * get_scale(k).hessian};
      };
      const GradientPair<int64_t> total = node_.outputs[k].total;
      const int64_t left_gradient = get_left_sum(get_gradient_channel(k));
      const int64_t left_hessian = get_left_sum(get_hessian_channel(k));
      const auto left = dequantize(left_gradient, left_hessian);
      const auto right = dequantize(total.gradient - left_gradient, total.hessian - left_hessian);
      gain += evaluator_.compute_node_gain(k, left, bounds) +
              evaluator_.compute_node_gain(k, right, bounds) -
              evaluator_.compute_node_gain(k, dequantize(total.gradient, total.hessian), bounds);
      noise_gain += estimate_noise_gain(k);
      best_.mid_value = (bounds.clip(evaluator_.compute_leaf_value(k, left)) +
                         bounds.clip(evaluator_.compute_leaf_value(k, right))) /
                        2;
    }
    if (gain > std::max(evaluator_.config_.min_gain, noise_gain)) best_.gain = gain;
    return best_;
  }

  // Returns the largest gain that quantization error could produce in a node without signal.
  // Stochastic rounding adds a variance of at most 1/4, and at most the rounded value itself.
  double estimate_noise_gain(size_t k) const {
    const ScanNode::Output& output = node_.outputs[k];
    const double max_variance = static_cast<double>(node_.row_count) / 4;
    const double center = output.center;
    const double variance =
        max_variance +
        center * center * std::min(max_variance, static_cast<double>(output.total.hessian));
    return kNoiseGainFactor * variance * output.scale * output.scale *
           compute_gain_unit(evaluator_.scan_outputs_[k], output);
  }

  const SplitEvaluator& evaluator_;
  const HistogramLayout& layout_;
  const Histogram& histogram_;
  const NodeConstraints& constraints_;
  ScanNode node_;
  const FeatureLayout* best_feature_ = nullptr;
  SplitInfo best_;
};

void SplitEvaluator::start_tree(std::vector<QuantizationScale> scales,
                                std::span<const double> min_hessians) {
  scales_ = std::move(scales);
  min_hessians_ = min_hessians;
  const bool is_single_output = output_count() == 1;
  scan_outputs_.clear();
  for (size_t k = 0; k < output_count(); ++k) {
    const QuantizationScale scale = scales_[k];
    scan_outputs_.push_back({.l1 = config_.l1 / scale.gradient,
                             .l2 = std::clamp(get_l2_penalty(k) / scale.hessian,
                                              is_single_output ? 0 : kMinQuantizedHessian, 0x1p100),
                             .step_per_value = -scale.hessian / scale.gradient,
                             .gain_scale = scale.gradient / scale.hessian * scale.gradient});
  }
  const double min_hessian =
      std::clamp(std::max(min_hessians[0], config_.min_hessian) / scales_[0].hessian,
                 kMinQuantizedHessian, 0x1p61);
  min_quantized_hessian_ = is_single_output ? static_cast<int64_t>(std::ceil(min_hessian)) : 0;
}

SplitInfo SplitEvaluator::find_best_split(const HistogramLayout& layout, const Histogram& histogram,
                                          const NodeConstraints& constraints) const {
  GBDT_ASSERT(output_count() > 0 && histogram.channel_count == count_channels(output_count()));
  GBDT_ASSERT(min_hessians_.size() >= output_count());
  GBDT_ASSERT(constraints.bounds.lower <= constraints.bounds.upper);
  return GroupEvaluator(*this, layout, histogram, constraints).find_best_split();
}

double SplitEvaluator::get_l2_penalty(size_t output) const {
  return output_count() > 1 ? std::max(config_.l2, min_hessians_[output]) : config_.l2;
}

// The hessian scale is a lower bound, because a smaller hessian sum may round to 0 while the
// gradient sum does not, for example if row sampling excludes every row that determined the scale.
double SplitEvaluator::compute_regularized_hessian(size_t output, double hessian) const {
  return std::max(
      {hessian + get_l2_penalty(output), min_hessians_[output], get_scale(output).hessian});
}

double SplitEvaluator::compute_leaf_value(size_t output, GradientPair<double> sums) const {
  return -soft_threshold(sums.gradient, config_.l1) /
         compute_regularized_hessian(output, sums.hessian);
}

double SplitEvaluator::compute_node_gain(size_t output, GradientPair<double> sums,
                                         ValueBounds bounds) const {
  const double value = compute_leaf_value(output, sums);
  const double clipped_value = bounds.clip(value);
  return compute_regularized_hessian(output, sums.hessian) * clipped_value *
         (2 * value - clipped_value);
}

}  // namespace gbdt
