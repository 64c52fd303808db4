// The kernels that find each node's best feature. The host's SplitEvaluator then derives the split
// from that feature's histogram.
#pragma once

#include "backend/cuda/kernels/histogram_kernels.cuh"
#include "tree/category_order.hpp"
#include "tree/category_sort_keys.hpp"
// Must follow thread_block.cuh.
#include "tree/proxy_gain_inl.hpp"

namespace gbdt::cuda {

// One feature of a cumulative histogram.
class FeatureHistogram {
 public:
  __device__ FeatureHistogram(const HistogramShape& shape, const int64_t* histogram,
                              FeatureIndex feature)
      : sums_(histogram + shape.get_offset(feature, 0)) {}

  __device__ int64_t get_cumulative_sum(size_t channel, size_t bin) const {
    return sums_[channel * kChannelSize + bin * kGroupFeatures];
  }
  __device__ int64_t get_bin_sum(size_t channel, size_t bin) const {
    return get_cumulative_sum(channel, bin) - (bin > 0 ? get_cumulative_sum(channel, bin - 1) : 0);
  }

 private:
  const int64_t* sums_;
};

// Equals one lane of ScanKernels::scan_splits. get_left_sum(channel) is the left child's sum.
template <class GetLeftSum>
__device__ float compute_proxy_gain(const ScanNode& node, int monotone_direction,
                                    const GetLeftSum& get_left_sum) {
  const int64_t left_count = get_left_sum(kCountChannel);
  bool is_valid = std::min(left_count, node.row_count - left_count) >= node.min_leaf_rows;
  float gain = 0;
  for (size_t k = 0; k < node.outputs.size(); ++k) {
    const ScanNode::Output& output = node.outputs[k];
    const int64_t gradient = get_left_sum(get_gradient_channel(k));
    const int64_t hessian = get_left_sum(get_hessian_channel(k));
    if (k == 0) is_valid &= std::min(hessian, output.total.hessian - hessian) >= node.min_hessian;
    const GradientPair<float> left{static_cast<float>(gradient), static_cast<float>(hessian)};
    const GradientPair<float> right{static_cast<float>(output.total.gradient - gradient),
                                    static_cast<float>(output.total.hessian - hessian)};
    gain += node.is_unconstrained
                ? one_lane::compute_unconstrained_gain(output, left.gradient, left.hessian,
                                                       right.hessian)
                : one_lane::compute_constrained_gain(output, left, right,
                                                     static_cast<float>(monotone_direction));
  }
  return is_valid ? gain : one_lane::kInvalidGain;
}

__device__ inline uint64_t* get_rank_bits(const ScanBatch& batch, size_t query_index) {
  return reinterpret_cast<uint64_t*>(batch.results + query_index * batch.get_result_size());
}

struct PrepareScansKernel : KernelDefaults {
  using Arguments = PrepareScansArguments;

  __device__ static void run(const Arguments& args, Shared&) {
    for_each_index(args.query_count, [&](size_t i) {
      const FeatureHistogram histogram(args.shape, args.queries[i].histogram, 0);
      const size_t total_bin = args.shape.features[0].bin_count - 1;
      args.nodes[i] = make_scan_node(
          args.config, args.queries[i].constraints,
          [&](size_t channel) { return histogram.get_cumulative_sum(channel, total_bin); },
          args.node_outputs + i * args.config.outputs.size());
      *get_rank_bits(args, i) = 0;
    });
  }
};

// The kSegmentCount threads of a feature take its candidate splits in turn.
struct ScanSplitsKernel : SegmentKernelDefaults {
  using Arguments = ScanSplitsArguments;

  struct Shared {
    float gains[kThreadCount];
  };

  __device__ static float scan_range(const ScanNode& node, const FeatureHistogram& histogram,
                                     ScanRange range, uint32_t segment) {
    float best_gain = one_lane::kInvalidGain;
    for (size_t bin = range.bins.begin + segment; bin < range.bins.end; bin += kSegmentCount) {
      const auto get_left_sum = [&](size_t channel) {
        return histogram.get_cumulative_sum(channel, bin) +
               (range.missing_left_bin != 0 ? histogram.get_bin_sum(channel, range.missing_left_bin)
                                            : 0);
      };
      best_gain = one_lane::max(compute_proxy_gain(node, range.monotone_direction, get_left_sum),
                                best_gain);
    }
    return best_gain;
  }

  // Samples the thresholds among the merged bins, and evaluates each on the unmerged bins.
  __device__ static float scan_coarse_random_cuts(const ScanNode& node,
                                                  const FeatureHistogram& histogram,
                                                  FeatureLayout feature,
                                                  const NodeConstraints& constraints,
                                                  const CoarseBins& coarse_bins) {
    const size_t missing_bin = feature.bin_count - 1;
    feature.bin_count = kCoarseBinCount;
    float best_gain = one_lane::kInvalidGain;
    for_each_random_range(
        feature, constraints,
        [&](size_t bin) {
          return histogram.get_cumulative_sum(kCountChannel, coarse_bins.get_last_bin(bin));
        },
        [&](ScanRange range) {
          const IndexRange bins = range.bins;
          if (range.missing_left_bin != 0) range.missing_left_bin = missing_bin;
          for (size_t bin = bins.begin; bin < bins.end; ++bin) {
            const size_t last_bin = coarse_bins.get_last_bin(bin);
            range.bins = {last_bin, last_bin + 1};
            best_gain = one_lane::max(scan_range(node, histogram, range, 0), best_gain);
          }
        });
    return best_gain;
  }

  __device__ static float scan_thresholds(const ScanBatch& batch, const ScanNode& node,
                                          const FeatureHistogram& histogram,
                                          const FeatureLayout& feature,
                                          const NodeConstraints& constraints, uint32_t segment) {
    const CoarseBins* coarse_bins =
        batch.coarse_bins != nullptr ? &batch.coarse_bins[feature.feature_index] : nullptr;
    const bool is_coarse = coarse_bins != nullptr && coarse_bins->last_bins.back() != 0;
    float best_gain = one_lane::kInvalidGain;
    const auto evaluate_range = [&](ScanRange range) {
      best_gain =
          one_lane::max(scan_range(node, histogram, range, is_coarse ? 0 : segment), best_gain);
    };
    if (batch.config.random_cuts && is_coarse)
      return scan_coarse_random_cuts(node, histogram, feature, constraints, *coarse_bins);
    if (batch.config.random_cuts) {
      for_each_random_range(
          feature, constraints,
          [&](size_t bin) { return histogram.get_cumulative_sum(kCountChannel, bin); },
          evaluate_range);
      return best_gain;
    }
    const int direction = get_monotone_direction(constraints, feature.feature_index);
    const size_t missing_bin = feature.bin_count - 1;
    IndexRange bins{0, missing_bin};
    if (is_coarse) {  // each thread takes one of the thresholds
      static_assert(kSegmentCount >= kCoarseBinCount);
      if (segment >= coarse_bins->last_bins.size()) return best_gain;
      const size_t bin = coarse_bins->last_bins[segment];
      bins = {bin, bin + 1};
    }
    evaluate_range({bins, 0, direction});
    if (histogram.get_bin_sum(kCountChannel, missing_bin) > 0)
      evaluate_range({bins, missing_bin, direction});
    return best_gain;
  }

  // Scans the prefixes of the order that CategoryOrder defines.
  __device__ static GBDT_DEVICE_NOINLINE float scan_categories(const ScanNode& node,
                                                               FeatureHistogram histogram,
                                                               uint32_t bin_count,
                                                               uint32_t segment) {
    constexpr size_t kCapacity = kMaxSetSplitCategories + 2;
    BinIndex bins[kCapacity];
    size_t count = 0;
    for (uint32_t bin = 0; bin < bin_count; ++bin) {
      if (histogram.get_bin_sum(kCountChannel, bin) > 0) bins[count++] = static_cast<BinIndex>(bin);
    }
    const auto keys = compute_category_sort_keys<kCapacity>(
        node, count,
        [&](size_t channel, size_t i) { return histogram.get_bin_sum(channel, bins[i]); });
    float best_gain = one_lane::kInvalidGain;
    for (size_t last = segment; last < count; last += kSegmentCount) {
      const auto get_left_sum = [&](size_t channel) {
        int64_t sum = 0;
        for (size_t i = 0; i < count; ++i) {
          const bool goes_left = i <= last ? keys[i] <= keys[last] : keys[i] < keys[last];
          if (goes_left) sum += histogram.get_bin_sum(channel, bins[i]);
        }
        return sum;
      };
      best_gain = one_lane::max(compute_proxy_gain(node, 0, get_left_sum), best_gain);
    }
    return best_gain;
  }

  __device__ static void run(const Arguments& args, Shared& shared) {
    const uint32_t query_index = blockIdx.x / args.shape.group_count;
    const FeatureIndex first_feature = blockIdx.x % args.shape.group_count * kGroupFeatures;
    const ScanQuery& query = args.queries[query_index];
    const ScanNode& node = args.nodes[query_index];
    for_each_thread([&](uint32_t thread) {
      const FeatureIndex index = first_feature + thread % kGroupFeatures;
      const uint32_t segment = thread / kGroupFeatures;
      const std::span<const uint8_t> mask = query.constraints.feature_mask;
      shared.gains[thread] = one_lane::kInvalidGain;
      if (index >= args.shape.feature_count || (!mask.empty() && mask[index] == 0)) return;
      const FeatureLayout feature = args.shape.features[index];
      const FeatureHistogram histogram(args.shape, query.histogram, index);
      shared.gains[thread] =
          feature.is_categorical
              ? scan_categories(node, histogram, feature.bin_count, segment)
              : scan_thresholds(args, node, histogram, feature, query.constraints, segment);
    });
    for_each_thread([&](uint32_t thread) {
      if (thread >= kGroupFeatures) return;
      float gain = one_lane::kInvalidGain;
      for (uint32_t other = thread; other < kThreadCount; other += kGroupFeatures)
        gain = one_lane::max(shared.gains[other], gain);
      if (!isfinite(gain)) return;
      // compute_proxy_gain() adds to +0, so `gain` is not -0.
      const uint32_t encoded_gain = FeatureRank::encode_gain(one_lane::reinterpret<uint32_t>(gain));
      store_max_atomically(get_rank_bits(args, query_index),
                           FeatureRank::from_parts(encoded_gain, first_feature + thread).bits);
    });
  }
};

struct GatherBestFeaturesKernel : KernelDefaults {
  using Arguments = GatherBestFeaturesArguments;
  static_assert(kThreadCount >= kMaxBins);

  __device__ static void run(const Arguments& args, Shared&) {
    for_each_thread([&](uint32_t bin) {
      const FeatureRank rank{*get_rank_bits(args, blockIdx.x)};
      if (rank.bits == 0 || bin >= args.shape.features[rank.feature()].bin_count) return;
      const FeatureHistogram histogram(args.shape, args.queries[blockIdx.x].histogram,
                                       rank.feature());
      int64_t* out = args.results + blockIdx.x * args.get_result_size() + 1;
      for (size_t channel = 0; channel < args.shape.channel_count; ++channel)
        out[channel * args.result_stride + bin] = histogram.get_cumulative_sum(channel, bin);
    });
  }
};

}  // namespace gbdt::cuda
