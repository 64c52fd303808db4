// Kernels that evaluate a LinearNode. A term is one input after clipping and centering. Each output
// sums its terms in input order, so a block and a single row give bitwise identical results.
#pragma once

#include "model/model.hpp"
#include "simd/isa.hpp"

namespace gbdt {

// The terms of a range of the node's inputs, for a block of rows.
struct LinearTermBlock {
  IndexRange input_range;
  size_t row_count;  // 1 or a multiple of 8
  size_t stride;     // between the terms of consecutive inputs
  double* values;
};

struct LinearKernels {
  // terms[i] = linear.compute_term(input_index, values[i])
  void (*compute_terms)(const LinearNode& linear, size_t input_index, const double* values,
                        size_t row_count, double* terms);
  // Adds the weighted terms to sums[output * terms.row_count + row].
  void (*add_terms)(const LinearNode& linear, const LinearTermBlock& terms, double* sums);
};
GBDT_DECLARE_KERNELS(LinearKernels);

}  // namespace gbdt
