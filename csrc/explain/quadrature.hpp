// Gauss-Legendre quadrature on (0, 1).
#pragma once

#include <cstddef>
#include <vector>

namespace gbdt {

// A rule with n points is exact for polynomials of degree less than 2n.
struct QuadratureRule {
  std::vector<double> points;
  std::vector<double> weights;

  QuadratureRule() = default;
  explicit QuadratureRule(size_t point_count);
};

}  // namespace gbdt
