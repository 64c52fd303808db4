// The kernels that compute, sample and quantize gradients.
#pragma once

#include "backend/cuda/kernels/row_loss.cuh"
#include "backend/cuda/kernels/tile_partition.cuh"
#include "tree/outlier_quantization.hpp"
// Must follow thread_block.cuh.
#include "boosting/sampling_inl.hpp"
#include "simd/row_hash_inl.hpp"
#include "tree/packed_gradient_inl.hpp"

namespace gbdt::cuda {

__device__ inline double sample_row_uniform(uint64_t seed, size_t row) {
  return one_lane::hash_to_uniform(static_cast<uint32_t>(seed + row), seed);
}

struct ComputeLogNormalizersKernel : KernelDefaults {
  using Arguments = ComputeLogNormalizersArguments;

  __device__ static void run(const Arguments& args, Shared&) {
    for_each_index(args.loss.row_count,
                   [&](size_t row) { args.out[row] = compute_row_log_normalizer(args.loss, row); });
  }
};

struct GatherGradientsKernel : KernelDefaults {
  using Arguments = GatherGradientsArguments;

  __device__ static void run(const Arguments& args, Shared&) {
    for_each_index(args.output_count * args.row_count, [&](size_t index) {
      args.out[index] = compute_derivatives(args.inputs, args.first_output + index / args.row_count,
                                            args.row_indices[index % args.row_count]);
    });
  }
};

struct SampleRowsKernel : KernelDefaults {
  using Arguments = SampleRowsArguments;
  using Shared = TilePartitionStorage;

  // Returns whether `row` is sampled, and writes its importance weight and its cover.
  __device__ static bool sample_row(const Arguments& args, size_t row) {
    const double uniform = sample_row_uniform(args.seed, row);
    double importance_weight = 1;
    bool is_sampled = uniform < args.fraction;
    if (args.importances != nullptr) {
      double squared_norm = 0;
      for (size_t k = 0; k < args.output_count; ++k) {
        const auto [gradient, hessian] =
            compute_derivatives(args.inputs, args.first_output + k, row);
        squared_norm =
            one_lane::add_squared_importance(squared_norm, gradient, hessian, args.importances[k]);
      }
      importance_weight = one_lane::compute_importance_weight(sqrt(squared_norm), uniform);
      args.importance_weights[row] = importance_weight;
      is_sampled = importance_weight != 0;
    }
    if (args.covers != nullptr)
      args.covers[row] = static_cast<float>(importance_weight * get_weight(args.inputs.loss, row));
    return is_sampled;
  }

  __device__ static void run(const Arguments& args, Shared& shared) {
    const size_t first_row = size_t{blockIdx.x} * kTileRows;
    const size_t row_count = std::min(size_t{kTileRows}, args.inputs.loss.row_count - first_row);
    partition_tile(shared, static_cast<uint32_t>(row_count),
                   {args.sampled_rows, args.sampled_row_count}, {}, [&](uint32_t i) {
                     const auto row = static_cast<RowIndex>(first_row + i);
                     return RowDestination{row, sample_row(args, row) ? 0U : 1U};
                   });
  }
};

struct QuantizeGradientsKernel : KernelDefaults {
  using Arguments = QuantizeGradientsArguments;

  // Returns the outlier's packed gradient.
  __device__ static uint64_t record_outlier(const QuantizedOutput& output,
                                            OutlierStatistics& statistics,
                                            GradientPair<double> derivatives, size_t row) {
    if (!is_summable(derivatives)) {
      store_max_atomically(&statistics.inverted_invalid_row, ~uint64_t{row});
      return packing::kOutlierFlag;
    }
    store_max_atomically(&statistics.max_gradient_bits,
                         one_lane::reinterpret<uint64_t>(one_lane::abs(derivatives.gradient)));
    store_max_atomically(&statistics.max_hessian_bits,
                         one_lane::reinterpret<uint64_t>(one_lane::max(derivatives.hessian, 0.0)));
    const uint64_t index = add_atomically(&statistics.count, uint64_t{1});
    if (index < output.outlier_capacity)
      output.outliers[index] = round_outlier(derivatives, output.scale);
    return packing::kOutlierFlag | index;
  }

  __device__ static void run(const Arguments& args, Shared&) {
    for_each_index(args.inputs.loss.row_count, [&](size_t row) {
      const double importance_weight =
          args.importance_weights != nullptr ? args.importance_weights[row] : 1;
      for (size_t k = 0; k < args.output_count; ++k) {
        const QuantizedOutput& output = args.outputs[k];
        GradientPair<double> derivatives =
            compute_derivatives(args.inputs, args.first_output + k, row);
        derivatives.gradient *= importance_weight;
        derivatives.hessian *= importance_weight;
        const uint64_t packed =
            one_lane::pack_gradient(derivatives.gradient / output.scale.gradient,
                                    derivatives.hessian / output.scale.hessian,
                                    sample_row_uniform(output.rounding_seed, row));
        output.packed_gradients[row] =
            packed == packing::kOutlierFlag
                ? record_outlier(output, args.statistics[k], derivatives, row)
                : packed;
      }
    });
  }
};

__device__ inline bool is_outlier(uint64_t packed_gradient) {
  return (packed_gradient & packing::kOutlierFlag) != 0;
}

__device__ inline const FixedPointSum& get_outlier(const QuantizedOutput& output,
                                                   uint64_t packed_gradient) {
  return output.outliers[static_cast<uint32_t>(packed_gradient)];
}

// `packed_gradient` must not be an outlier.
__device__ inline GradientPair<int64_t> unpack_quantized(uint64_t packed_gradient) {
  const uint64_t packed_bin = packing::to_packed_bin(packed_gradient);
  return {packing::get_gradient_sum(packed_bin), packing::get_hessian_sum(packed_bin)};
}

__device__ inline FixedPointSum unpack_gradient(const QuantizedOutput& output, size_t row) {
  const uint64_t packed = output.packed_gradients[row];
  if (is_outlier(packed)) return get_outlier(output, packed);
  return {unpack_quantized(packed),
          {static_cast<int64_t>(packing::get_gradient_remainder(packed)) -
               packing::kGradientRemainderUnits,
           static_cast<int64_t>(packing::get_hessian_remainder(packed)) -
               packing::kHessianRemainderUnits}};
}

}  // namespace gbdt::cuda
