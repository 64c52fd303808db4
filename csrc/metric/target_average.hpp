// Combines a metric's values for several targets, in the same order on every back end.
#pragma once

#include <cstddef>

namespace gbdt {

// Returns the mean of compute_value(k) over the targets k.
template <class ComputeValue>
double average_over_targets(size_t target_count, const ComputeValue& compute_value) {
  double sum = 0;
  for (size_t k = 0; k < target_count; ++k) sum += compute_value(k);
  return sum / static_cast<double>(target_count);
}

}  // namespace gbdt
