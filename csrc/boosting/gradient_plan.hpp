// Tells a back end how to sample and quantize the gradients of one tree.
#pragma once

#include <span>
#include <vector>

#include "boosting/importance_factors.hpp"
#include "boosting/tree_config.hpp"
#include "runtime/aligned_buffer.hpp"
#include "tree/quantization_scale.hpp"

namespace gbdt {

struct GradientPlan {
  size_t first_output = 0;  // of the loss
  uint64_t sampling_seed = 0;
  // The remaining fields have one element for each of the tree's outputs.
  std::vector<ImportanceFactors> importances;
  std::vector<QuantizationScale> scales;
  std::vector<uint64_t> rounding_seeds;
};

// The gradients and hessians of a block of rows, for each of the tree's outputs.
class GradientBlock {
 public:
  GradientBlock(size_t output_count, size_t row_capacity)
      : row_capacity_(row_capacity), values_(2 * output_count * row_capacity, 0.0) {}

  double* gradients(size_t output) { return &values_[2 * output * row_capacity_]; }
  double* hessians(size_t output) { return &values_[(2 * output + 1) * row_capacity_]; }
  std::span<double> values() { return values_.span(); }

 private:
  size_t row_capacity_;
  AlignedBuffer<double> values_;
};

// At most kBlockRows consecutive local rows, and the position of the first in a GradientBlock.
struct GatherRange {
  IndexRange rows;
  size_t destination = 0;
};

}  // namespace gbdt
