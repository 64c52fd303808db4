// The kernel that sums a loss or an element-wise metric over the rows.
#pragma once

#include "backend/cuda/kernels/row_loss.cuh"

namespace gbdt::cuda {

// Returns the first class with the highest probability. Probabilities are compared, and not scores,
// because different scores may round to the same probability.
__device__ inline size_t predict_class(const LossInputs& loss, size_t row) {
  if (loss.link == LinkKind::two_classes) {
    const double score = get_score(loss, 0, row);
    return one_lane::sigmoid(score) > one_lane::sigmoid(-score) ? 1 : 0;
  }
  const double max_score = find_max_score(loss, row);
  const auto compute_exponential = [&](size_t k) {
    return one_lane::exp(get_score(loss, k, row) - max_score);
  };
  double sum = 0;
  for (size_t k = 0; k < loss.output_count; ++k) sum += compute_exponential(k);
  size_t best_class = 0;
  for (size_t k = 1; k < loss.output_count; ++k) {
    if (compute_exponential(k) / sum > compute_exponential(best_class) / sum) best_class = k;
  }
  return best_class;
}

struct SumMetricKernel : KernelDefaults {
  using Arguments = SumMetricArguments;

  struct Shared {
    double terms[kTileRows];
    uint32_t max_biased_exponent;
    BlockSumStorage sum_storage;
  };

  __device__ static double compute_row_metric(const Arguments& args, size_t row) {
    const LossInputs& loss = args.loss;
    if (args.metric == ElementwiseMetric::none) return compute_row_loss(loss, row);
    const double label = get_label(loss, args.label_column, row);
    if (args.metric == ElementwiseMetric::accuracy)
      return static_cast<double>(predict_class(loss, row)) == label ? 1 : 0;
    const double score = get_score(loss, args.label_column, row);
    const double error = (loss.link == LinkKind::exp ? one_lane::exp(score) : score) - label;
    return args.metric == ElementwiseMetric::mae ? one_lane::abs(error) : error * error;
  }

  __device__ static uint32_t get_biased_exponent(double value) {
    return static_cast<uint32_t>(one_lane::reinterpret<uint64_t>(one_lane::abs(value)) >> 52);
  }

  __device__ static void run(const Arguments& args, Shared& shared) {
    constexpr int kExponentBias = 1023;
    PartialSum& out = args.out[blockIdx.x];
    for_each_thread([&](uint32_t thread) {
      if (thread == 0) shared.max_biased_exponent = 0;
    });
    for_each_thread([&](uint32_t thread) {
      uint32_t max_exponent = 0;
      for (uint32_t i = thread; i < kTileRows; i += kThreadsPerBlock) {
        const size_t row = size_t{blockIdx.x} * kTileRows + i;
        shared.terms[i] = row < args.loss.row_count
                              ? compute_row_metric(args, row) * get_weight(args.loss, row)
                              : 0;
        max_exponent = std::max(max_exponent, get_biased_exponent(shared.terms[i]));
      }
      atomicMax(&shared.max_biased_exponent, max_exponent);
    });
    for (int slice = 0; slice < static_cast<int>(ExactSum::kSliceCount); ++slice) {
      add_block_sum(shared.sum_storage, &out.slice_sums[slice], [&](uint32_t thread) -> int64_t {
        const bool has_overflow =
            shared.max_biased_exponent >= get_biased_exponent(ExactSum::kOverflowThreshold);
        const int top_slice =
            ExactSum::get_top_slice(static_cast<int>(shared.max_biased_exponent) - kExponentBias);
        if (thread == 0) {
          out.top_slice = top_slice;
          out.has_overflow = has_overflow;
        }
        if (has_overflow) return 0;
        const double unit = ldexp(1.0, ExactSum::kSliceBits * (top_slice - slice));
        double sum = 0;
        for (uint32_t i = thread; i < kTileRows; i += kThreadsPerBlock) {
          const double multiple = one_lane::round_to_multiple(shared.terms[i], unit);
          shared.terms[i] -= multiple;
          sum += multiple;
        }
        return static_cast<int64_t>(sum / unit);
      });
    }
  }
};

}  // namespace gbdt::cuda
