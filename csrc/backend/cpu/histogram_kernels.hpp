// Arithmetic on whole histograms.
#pragma once

#include "backend/cpu/feature_group.hpp"
#include "simd/isa.hpp"

namespace gbdt {

struct HistogramKernels {
  // destination += source. Both must have the same `is_wide`.
  void (*add_histogram)(const Histogram& destination, const Histogram& source);
  // Converts per-bin sums to prefix sums within each feature, in place.
  void (*compute_cumulative_sums)(const Histogram& histogram, const FeatureGroup& group);
  // sibling = parent - child. `sibling` may alias `parent`. The integer widths must satisfy
  // child <= sibling <= parent.
  void (*subtract_histogram)(const Histogram& sibling, const Histogram& parent,
                             const Histogram& child);
};
GBDT_DECLARE_KERNELS(HistogramKernels);

}  // namespace gbdt
