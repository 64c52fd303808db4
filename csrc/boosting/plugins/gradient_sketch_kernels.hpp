// The loops of GradientSketch over rows and classes.
#pragma once

#include <span>

#include "boosting/leaf_rows.hpp"
#include "data/score_matrix.hpp"
#include "simd/isa.hpp"

namespace gbdt {

// The output of the sketch to which a class is added, and the sign of its gradient there.
struct SketchEntry {
  size_t output = 0;
  double sign = 1;
};

// The arrays of all local rows.
struct SketchRows {
  const ScoreMatrix& scores;
  std::span<const SketchEntry> entries;  // by class
  double hessian_factor = 1;
  const uint32_t* row_classes = nullptr;
  float* probabilities = nullptr;  // by row, then class
  ScoreMatrix& gradients;
  ScoreMatrix& hessians;
};

struct GradientSketchKernels {
  // Writes the probabilities, the gradients and the hessians of `block`.
  void (*sketch_block)(const SketchRows& rows, IndexRange block);
  // For each row of a segment and each class with the probability p, rounds `factor` times the
  // row's weight times p to an integer and adds it to `probability_sums`. Does the same with
  // p * (1 - p) and `variance_sums`. The products must be below 2^51. Both arrays are written up to
  // a multiple of 8 classes.
  void (*sum_probabilities)(const LeafRows& rows, size_t leaf, size_t shard,
                            const float* probabilities, size_t class_count, double factor,
                            int64_t* probability_sums, int64_t* variance_sums);
};
GBDT_DECLARE_KERNELS(GradientSketchKernels);

}  // namespace gbdt
