// The kernels that build cumulative histograms. tree_arguments.hpp describes the layout.
#pragma once

#include "backend/cuda/kernels/gradient_kernels.cuh"
#include "backend/cuda/tree_arguments.hpp"

namespace gbdt::cuda {

// A block of these kernels has one thread for each feature of a group and each segment of bins.
struct SegmentKernelDefaults : KernelDefaults {
  static constexpr uint32_t kSegmentCount = 16;
  static constexpr uint32_t kSegmentBins = kMaxBins / kSegmentCount;
  static constexpr uint32_t kThreadCount = kSegmentCount * kGroupFeatures;
  static constexpr uint32_t kMinBlocksPerMultiprocessor = 2;
};

// One thread's segment of one channel, in a grid with a block for each pair, group and channel.
struct ChannelSegment {
  HistogramPair pair;
  size_t offset;       // of the segment's first bin
  uint32_t bin_count;  // 0 if the feature has no bin in the segment
};

__device__ inline ChannelSegment get_channel_segment(const HistogramShape& shape,
                                                     const HistogramPair* pairs, uint32_t thread) {
  constexpr uint32_t kSegmentBins = SegmentKernelDefaults::kSegmentBins;
  const uint32_t group_index = blockIdx.x / shape.channel_count;  // over all pairs
  const FeatureIndex feature =
      group_index % shape.group_count * kGroupFeatures + thread % kGroupFeatures;
  const uint32_t first_bin = thread / kGroupFeatures * kSegmentBins;
  const uint32_t end_bin = feature < shape.feature_count ? shape.features[feature].bin_count : 0;
  return {pairs[group_index / shape.group_count],
          shape.get_offset(feature, blockIdx.x % shape.channel_count) + first_bin * kGroupFeatures,
          std::clamp(end_bin, first_bin, first_bin + kSegmentBins) - first_bin};
}

struct ClearHistogramsKernel : SegmentKernelDefaults {
  using Arguments = ClearHistogramsArguments;

  __device__ static void run(const Arguments& args, Shared&) {
    for_each_thread([&](uint32_t thread) {
      const ChannelSegment segment = get_channel_segment(args.shape, args.pairs, thread);
      for (uint32_t i = 0; i < segment.bin_count; ++i)
        segment.pair.built[segment.offset + i * kGroupFeatures] = 0;
    });
  }
};

// Sums one output of some rows in shared memory, and adds the result to the node's histogram.
//
// kGroupWords consecutive threads process one row, with one word of bins each. The rows of a warp
// start at different bytes of their words, so its 32 threads always update 32 different features.
struct BuildHistogramsKernel : KernelDefaults {
  using Arguments = BuildHistogramsArguments;

  static constexpr uint32_t kThreadCount = 512;
  static constexpr uint32_t kMinBlocksPerMultiprocessor = 2;
  static constexpr uint32_t kConcurrentRows = kThreadCount / kGroupWords;
  static constexpr uint32_t kPrefetchedRows = 8;  // by each thread, to overlap their latencies

  struct Shared {
    int32_t counts[kChannelSize];
    int32_t hessians[kChannelSize];
    int32_t gradients[kChannelSize];
  };

  // The channels of the block's group and output in the node's histogram.
  struct Destination {
    int64_t* counts;  // null except for output 0
    int64_t* hessians;
    int64_t* gradients;
  };

  // Calls visit(index) with the position in a channel of each of the bins in a thread's word.
  template <class Visit>
  __device__ static void for_each_bin(uint32_t thread, uint32_t bins, const Visit& visit) {
#pragma unroll
    for (uint32_t step = 0; step < kBinsPerWord; ++step) {
      const uint32_t byte = (step + thread / kGroupWords) % kBinsPerWord;
      visit((bins >> 8 * byte & 0xFF) * kGroupFeatures + thread % kGroupWords * kBinsPerWord +
            byte);
    }
  }

  __device__ static void add_row(uint32_t thread, uint32_t bins, uint64_t packed,
                                 const QuantizedOutput& output, const Destination& destination,
                                 Shared& shared) {
    if (destination.counts != nullptr)
      for_each_bin(thread, bins, [&](uint32_t index) { atomicAdd(&shared.counts[index], 1); });
    if (is_outlier(packed)) {
      const GradientPair<int64_t> quantized = get_outlier(output, packed).quantized;
      for_each_bin(thread, bins, [&](uint32_t index) {
        add_atomically(&destination.hessians[index], quantized.hessian);
        add_atomically(&destination.gradients[index], quantized.gradient);
      });
      return;
    }
    const GradientPair<int64_t> quantized = unpack_quantized(packed);
    for_each_bin(thread, bins, [&](uint32_t index) {
      atomicAdd(&shared.hessians[index], static_cast<int32_t>(quantized.hessian));
      atomicAdd(&shared.gradients[index], static_cast<int32_t>(quantized.gradient));
    });
  }

  __device__ static void run(const Arguments& args, Shared& shared) {
    const HistogramShape& shape = args.shape;
    const uint32_t output_count = shape.channel_count / 2;
    const uint32_t group = blockIdx.x % shape.group_count;
    const uint32_t output_index = blockIdx.x / shape.group_count % output_count;
    const HistogramTask task = args.tasks[blockIdx.x / shape.group_count / output_count];
    const QuantizedOutput& output = args.outputs[output_index];
    const FeatureIndex first_feature = group * kGroupFeatures;
    // Includes the padding of the last word that has a feature. Its sums are never read.
    const auto lane_count =
        static_cast<uint32_t>(round_up(shape.feature_count - first_feature, kBinsPerWord));
    const auto get_channel = [&](size_t channel) {
      return task.histogram + shape.get_offset(first_feature, channel);
    };
    const Destination destination{output_index == 0 ? get_channel(kCountChannel) : nullptr,
                                  get_channel(get_hessian_channel(output_index)),
                                  get_channel(get_gradient_channel(output_index))};

    for_each_thread([&](uint32_t thread) {
      if (thread % kGroupFeatures >= lane_count) return;
      for (uint32_t i = thread; i < kChannelSize; i += kThreadCount)
        shared.counts[i] = shared.hessians[i] = shared.gradients[i] = 0;
    });
    for_each_thread([&](uint32_t thread) {
      const uint32_t word = thread % kGroupWords;
      if (word * kBinsPerWord >= lane_count) return;
      const uint32_t* words = args.grouped_bins + group * args.row_count * kGroupWords + word;
      const uint64_t* packed_gradients = output.packed_gradients;
      for (uint32_t first = thread / kGroupWords; first < task.span.count;
           first += kPrefetchedRows * kConcurrentRows) {
        uint32_t bins[kPrefetchedRows];
        uint64_t packed[kPrefetchedRows];
#pragma unroll
        for (uint32_t j = 0; j < kPrefetchedRows; ++j) {
          const size_t row =
              task.span.rows[std::min(first + j * kConcurrentRows, task.span.count - 1)];
          bins[j] = words[row * kGroupWords];
          packed[j] = packed_gradients[row];
        }
#pragma unroll
        for (uint32_t j = 0; j < kPrefetchedRows; ++j) {
          if (first + j * kConcurrentRows < task.span.count)
            add_row(thread, bins[j], packed[j], output, destination, shared);
        }
      }
    });
    for_each_thread([&](uint32_t thread) {
      if (thread % kGroupFeatures >= lane_count) return;
      const auto flush_sum = [](int64_t* channel, uint32_t i, int64_t sum) {
        if (sum != 0) add_atomically(channel + i, sum);
      };
      for (uint32_t i = thread; i < kChannelSize; i += kThreadCount) {
        flush_sum(destination.counts, i, shared.counts[i]);
        flush_sum(destination.hessians, i, shared.hessians[i]);
        flush_sum(destination.gradients, i, shared.gradients[i]);
      }
    });
  }
};

struct AccumulateHistogramsKernel : SegmentKernelDefaults {
  using Arguments = AccumulateHistogramsArguments;

  struct Shared {
    int64_t segment_sums[kThreadCount];
  };

  __device__ static void run(const Arguments& args, Shared& shared) {
    struct SegmentBins {
      int64_t sums[kSegmentBins];
    };
    PerThread<SegmentBins> bins;
    for_each_thread([&](uint32_t thread) {
      const ChannelSegment segment = get_channel_segment(args.shape, args.pairs, thread);
      if (segment.bin_count == 0) return;
      int64_t sum = 0;
#pragma unroll
      for (uint32_t i = 0; i < kSegmentBins; ++i) {
        if (i < segment.bin_count) sum += segment.pair.built[segment.offset + i * kGroupFeatures];
        bins[thread].sums[i] = sum;
      }
      shared.segment_sums[thread] = sum;
    });
    for_each_thread([&](uint32_t thread) {
      const ChannelSegment segment = get_channel_segment(args.shape, args.pairs, thread);
      if (segment.bin_count == 0) return;
      int64_t preceding_sum = 0;
      for (uint32_t other = thread % kGroupFeatures; other < thread; other += kGroupFeatures)
        preceding_sum += shared.segment_sums[other];
      int64_t* __restrict__ built = segment.pair.built;
      int64_t* __restrict__ parent = segment.pair.parent;
#pragma unroll
      for (uint32_t i = 0; i < kSegmentBins; ++i) {
        if (i >= segment.bin_count) continue;
        const size_t index = segment.offset + i * kGroupFeatures;
        const int64_t sum = preceding_sum + bins[thread].sums[i];
        built[index] = sum;
        if (parent != nullptr) parent[index] -= sum;
      }
    });
  }
};

}  // namespace gbdt::cuda
