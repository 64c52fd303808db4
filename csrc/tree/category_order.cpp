#include "tree/category_order.hpp"

#include <vector>

#include "runtime/assert.hpp"
#include "simd/math_kernels.hpp"
#include "tree/category_sort_keys.hpp"

namespace gbdt {
CategoryOrder::CategoryOrder(const ScanNode& node, const Histogram& group_histogram,
                             const FeatureLayout& feature) {
  GBDT_ASSERT(feature.is_categorical && feature.bin_count + kVectorBins <= kCapacity);
  thread_local std::vector<int64_t> storage;
  storage.resize(kCapacity * group_histogram.channel_count);
  histogram = {.data = reinterpret_cast<std::byte*>(storage.data()),
               .stride = kCapacity,
               .channel_count = group_histogram.channel_count,
               .is_wide = group_histogram.is_wide};
  if (group_histogram.is_wide) {
    sort_categories<int64_t>(node, group_histogram, feature);
  } else {
    sort_categories<int32_t>(node, group_histogram, feature);
  }
}

template <class T>
void CategoryOrder::sort_categories(const ScanNode& node, const Histogram& group_histogram,
                                    const FeatureLayout& feature) {
  const auto get_bin_sum = [&](size_t channel, size_t bin) {
    const T* sums = group_histogram.channel_data<T>(channel) + feature.first_bin;
    return bin == 0 ? sums[0] : sums[bin] - sums[bin - 1];
  };
  std::array<BinIndex, kCapacity> observed_bins;
  size_t observed_count = 0;
  for (size_t bin = 0; bin < feature.bin_count; ++bin) {
    observed_bins[observed_count] = bin;
    observed_count += get_bin_sum(kCountChannel, bin) > 0 ? 1 : 0;
  }
  bin_count = observed_count;
  const auto sort_keys = compute_category_sort_keys<kCapacity>(
      node, observed_count,
      [&](size_t channel, size_t i) { return get_bin_sum(channel, observed_bins[i]); });
  std::array<int32_t, kCapacity> ranks;
  get_kernels<MathKernels>().compute_ranks(sort_keys.data(), observed_count, ranks.data());
  for (size_t i = 0; i < observed_count; ++i) bins[ranks[i]] = observed_bins[i];
  for (size_t channel = 0; channel < group_histogram.channel_count; ++channel) {
    T* sums = histogram.channel_data<T>(channel);
    T cumulative_sum = 0;
    for (size_t i = 0; i < observed_count; ++i) {
      cumulative_sum += get_bin_sum(channel, bins[i]);
      sums[i] = cumulative_sum;
    }
  }
}

}  // namespace gbdt
