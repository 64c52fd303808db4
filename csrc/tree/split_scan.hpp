// Ranks the splits of a cumulative histogram by proxy gain: a single-precision increasing affine
// function of the gain that split_evaluator.hpp defines.
#pragma once

#include <span>

#include "loss/gradient_pair.hpp"
#include "simd/isa.hpp"
#include "tree/histogram.hpp"

namespace gbdt {

// The per-node inputs of the scan kernel.
struct ScanNode {
  // Gradients are centered on the parent's Newton step, which preserves the ranking and avoids
  // cancellation in single precision. Sums are multiplied by `scale` to keep products in range.
  struct Output {
    GradientPair<int64_t> total;
    float scale;
    float center;    // T(G) / (H + l2) of the parent, in quantized units
    float l1;        // multiplied by `scale`
    float l2;        // multiplied by `scale`
    float min_step;  // bounds on a child's T(G) / (H + l2) minus `center`
    float max_step;
    float weight;  // makes outputs with different quantization scales comparable
  };

  int64_t row_count = 0;
  int64_t min_leaf_rows = 0;
  int64_t min_hessian = 0;        // of output 0, in quantized units
  bool is_unconstrained = false;  // one output, no L1 penalty and no bounds on the values
  std::span<const Output> outputs;
};

// The candidate splits: one after each bin in `bins`.
struct ScanRange {
  IndexRange bins;
  // If nonzero, `bins` belong to one feature, and this missing bin also goes left.
  size_t missing_left_bin = 0;
  int monotone_direction = 0;  // the required sign of the right value minus the left value
};

struct ScanResult {
  float proxy_gain;
  uint32_t bin;
};

struct ScanKernels {
  // Returns the best split in `range`. Ties go to the lowest bin.
  ScanResult (*scan_splits)(const ScanNode& node, const Histogram& histogram, ScanRange range);
};
GBDT_DECLARE_KERNELS(ScanKernels);

}  // namespace gbdt
