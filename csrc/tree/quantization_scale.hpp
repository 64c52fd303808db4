// Chooses the quantization scales of gradients and hessians.
#pragma once

#include <span>

#include "loss/gradient_pair.hpp"

namespace gbdt {

// The values of one quantized unit. They are powers of two, so scaling is exact.
using QuantizationScale = GradientPair<double>;

// Returns powers of two such that nearly all values distributed like the samples fit the fields of
// packed_gradient.hpp. The largest values are not required to fit; otherwise one outlier would
// round all other values to zero. If `is_heavy_tailed`, the median gradient is also several times
// the scale, however many rows become outliers.
QuantizationScale choose_quantization_scale(std::span<const double> gradients,
                                            std::span<const double> hessians, bool is_heavy_tailed);

}  // namespace gbdt
