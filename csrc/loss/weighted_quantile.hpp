// Quantiles of weighted values.
#pragma once

#include <span>
#include <vector>

#include "data/label_info.hpp"

namespace gbdt {

struct WeightedValue {
  double value;
  double weight;
};

// Returns the value at which the cumulative weight reaches the fraction `quantile` of the total, or
// the midpoint of two adjacent values if that point is exactly between them. `values` must not be
// empty, and is overwritten.
double compute_weighted_quantile(std::span<WeightedValue> values, double quantile);

// Returns the labels of `output` minus the offsets, each with its sample weight.
std::vector<WeightedValue> get_weighted_labels(const LabelInfo& label_info, size_t output);

}  // namespace gbdt
