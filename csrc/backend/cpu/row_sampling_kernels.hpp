// Selects the sampled rows of one block.
#pragma once

#include <span>

#include "boosting/gradient_plan.hpp"
#include "simd/isa.hpp"

namespace gbdt {

struct RowSamplingKernels {
  // excluded_mask[i] = uniforms[i] >= fraction
  void (*exclude_rows)(const float* uniforms, double fraction, size_t row_count,
                       uint8_t* excluded_mask);
  // Writes the ascending offsets of the candidates, and returns their count. The candidates are the
  // rows that gradient-based sampling selects, and any that miss only by the rounding of a square
  // root. Writes may extend 64 elements past that count.
  size_t (*select_candidates)(GradientBlock& block, std::span<const ImportanceFactors> importances,
                              const float* uniforms, size_t row_count, uint16_t* offsets);
  // Writes the importance weight of each row in `offsets`, which is 0 if the row is not sampled,
  // and copies its derivatives times that weight from `block` to `sample`.
  void (*gather_sample)(GradientBlock& block, std::span<const ImportanceFactors> importances,
                        const float* uniforms, std::span<const uint16_t> offsets,
                        GradientBlock& sample, double* weights);
  // Writes the numbers of RowDistribution::sample_uniform_block() for the rows whose global indices
  // have the low 32 bits `global_rows`.
  void (*sample_uniforms)(uint64_t seed, std::span<const uint32_t> global_rows, float* uniforms);
};
GBDT_DECLARE_KERNELS(RowSamplingKernels);

}  // namespace gbdt
