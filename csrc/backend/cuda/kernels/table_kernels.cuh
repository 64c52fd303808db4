// The kernels that read a table: binning and prediction.
#pragma once

#include "backend/cuda/kernels/thread_block.cuh"
#include "backend/cuda/table_arguments.hpp"
#include "runtime/binary_search.hpp"
#include "runtime/index_range.hpp"

namespace gbdt::cuda {

__device__ inline double read_value(const ValueColumn& column, size_t row) {
  const std::byte* address = column.get_address(row);
  return column.is_float32 ? *reinterpret_cast<const float*>(address)
                           : *reinterpret_cast<const double*>(address);
}

__device__ inline bool is_missing(double value) { return value != value; }

// A phase that calls body(row, group) for this block's rows and group of features.
template <class Body>
__device__ void for_each_row_of_group(size_t row_count, size_t feature_count, const Body& body) {
  const size_t group_count = ceil_div(feature_count, kGroupFeatures);
  for_each_thread([&](uint32_t thread) {
    const size_t row = blockIdx.x / group_count * kThreadsPerBlock + thread;
    if (row < row_count) body(row, blockIdx.x % group_count);
  });
}

struct MapToBinsKernel : KernelDefaults {
  using Arguments = MapToBinsArguments;

  __device__ static void run(const Arguments& args, Shared&) {
    for_each_row_of_group(args.row_count, args.feature_count, [&](size_t row, size_t group) {
      const size_t end = std::min((group + 1) * kGroupFeatures, args.feature_count);
      for (size_t feature = group * kGroupFeatures; feature < end; ++feature) {
        const FeatureThresholds layout = args.features[feature];
        const double* thresholds = args.thresholds + layout.offset;
        const double value = read_value(args.columns[layout.column_index], row);
        const size_t bin =
            find_last_true(layout.count + 1, [&](size_t i) { return value > thresholds[i - 1]; });
        args.bins[feature * args.bin_stride + row] =
            static_cast<BinIndex>(is_missing(value) ? layout.count + 1 : bin);
      }
    });
  }
};

struct GatherValuesKernel : KernelDefaults {
  using Arguments = GatherValuesArguments;

  __device__ static void run(const Arguments& args, Shared&) {
    for_each_index(args.column_count * args.row_count, [&](size_t index) {
      const size_t i = index % args.row_count;
      args.out[index] = read_value(args.columns[index / args.row_count],
                                   args.row_indices != nullptr ? args.row_indices[i] : i);
    });
  }
};

struct GroupBinsKernel : KernelDefaults {
  using Arguments = GroupBinsArguments;

  __device__ static void run(const Arguments& args, Shared&) {
    for_each_row_of_group(args.row_count, args.feature_count, [&](size_t row, size_t group) {
      for (uint32_t word = 0; word < kGroupWords; ++word) {
        uint32_t bins = 0;
        for (uint32_t byte = 0; byte < kBinsPerWord; ++byte) {
          const size_t feature = group * kGroupFeatures + word * kBinsPerWord + byte;
          if (feature < args.feature_count)
            bins |= uint32_t{args.columns[feature][row]} << 8 * byte;
        }
        args.grouped_bins[(group * args.row_count + row) * kGroupWords + word] = bins;
      }
    });
  }
};

struct PredictKernel : KernelDefaults {
  using Arguments = PredictArguments;

  __device__ static bool goes_left(const Arguments& args, const PredictionSplit& split,
                                   double value) {
    if (is_missing(value)) return split.missing_left;
    if (split.category_byte_count < 0) return value <= split.threshold;
    return contains_category({args.category_bytes + split.category_offset,
                              static_cast<size_t>(split.category_byte_count)},
                             static_cast<size_t>(value));
  }

  // Adds the trees in order, so that the sums equal those of the CPU engines.
  __device__ static void run(const Arguments& args, Shared&) {
    for_each_index(args.row_count, [&](size_t row) {
      double* scores = args.scores + row;
      for (size_t k = 0; k < args.output_count; ++k)
        scores[k * args.row_count] = args.base_scores[k];
      for (size_t tree = 0; tree < args.tree_count; ++tree) {
        ChildIndex node = args.roots[tree];
        while (!is_leaf(node)) {
          const PredictionSplit split = args.splits[node];
          const double value = read_value(args.columns[split.column_index], row);
          node = goes_left(args, split, value) ? split.left : split.right;
        }
        const size_t leaf = decode_leaf(node);
        for (size_t i = args.leaf_offsets[leaf]; i < args.leaf_offsets[leaf + 1]; ++i)
          scores[args.leaf_values[i].output * args.row_count] += args.leaf_values[i].value;
      }
      for (size_t k = 0; k < args.output_count; ++k) scores[k * args.row_count] /= args.divisor;
    });
  }
};

}  // namespace gbdt::cuda
