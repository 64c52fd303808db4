// Chooses the quantization scales and the sampling threshold of each tree from the probe, a small
// sample of the rows.
//
// An unrepresentative probe costs only time: rows that exceed the scales are stored as full-width
// outliers, and reweighting keeps the sums unbiased at any threshold.
#pragma once

#include <vector>

#include "boosting/boosting_backend.hpp"

namespace gbdt {

class GradientPlanner {
 public:
  GradientPlanner(const Loss& loss, const TreeConfig& config);

  // Collective. The result is valid until the next call. `sample_seed` selects the rows.
  const GradientPlan& make_plan(TreeBackend& backend, size_t first_output, uint64_t seed,
                                uint64_t sample_seed);

 private:
  size_t gather_probe(TreeBackend& backend, uint64_t seed);
  void normalize_importances(size_t row_count);
  void fit_sampling_threshold(size_t row_count);

  const Loss& loss_;
  SamplingConfig sampling_;
  size_t output_count_;
  size_t max_probe_rows_;
  std::vector<GatherRange> probe_ranges_;
  GradientBlock probe_;
  GradientPlan plan_;
};

}  // namespace gbdt
