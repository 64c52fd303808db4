// The keys by which CategoryOrder sorts a node's categories. The function is constexpr, so that
// device code can call it.
#pragma once

#include <array>

#include "tree/split_scan.hpp"

namespace gbdt {

// Returns the smoothed mean gradient of each of `category_count` non-empty bins.
// get_bin_sum(channel, i) is the sum of the i-th of them. With several outputs, the one with the
// largest between-category variance provides the keys.
template <size_t Capacity, class GetBinSum>
constexpr std::array<float, Capacity> compute_category_sort_keys(const ScanNode& node,
                                                                 size_t category_count,
                                                                 const GetBinSum& get_bin_sum) {
  // Smoothing prior: each category's mean is shrunk toward the node's mean by this many average
  // rows, so that noise does not sort a rare category first or last.
  constexpr float kSmoothingRows = 10;
  std::array<float, Capacity> sort_keys{};
  float max_variance = -1;
  for (size_t k = 0; k < node.outputs.size(); ++k) {
    const ScanNode::Output& output = node.outputs[k];
    const float smoothing = kSmoothingRows / static_cast<float>(node.row_count) + output.l2;
    std::array<float, Capacity> means{};
    float variance = 0;
    for (size_t i = 0; i < category_count; ++i) {
      const float hessian =
          static_cast<float>(get_bin_sum(get_hessian_channel(k), i)) * output.scale;
      const float gradient =
          static_cast<float>(get_bin_sum(get_gradient_channel(k), i)) * output.scale;
      const float centered_gradient = gradient - output.center * hessian;
      means[i] = centered_gradient / (hessian + smoothing);
      variance += output.weight * centered_gradient * means[i];
    }
    if (variance > max_variance) {
      max_variance = variance;
      sort_keys = means;
    }
  }
  return sort_keys;
}

}  // namespace gbdt
