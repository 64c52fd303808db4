#include "explain/quadrature.hpp"

#include <cmath>
#include <numbers>
#include <utility>

namespace gbdt {

// The points are the roots of a Legendre polynomial, found by Newton's method from a cosine
// approximation.
QuadratureRule::QuadratureRule(size_t point_count) {
  const auto degree = static_cast<double>(point_count);
  for (size_t i = 0; i < point_count; ++i) {
    double x = std::cos(std::numbers::pi * (static_cast<double>(i) + 0.75) / (degree + 0.5));
    double derivative = 0;
    for (int iteration = 0; iteration < 6; ++iteration) {
      double value = 1;           // P_n(x)
      double previous_value = 0;  // P_(n-1)(x)
      for (size_t order = 1; order <= point_count; ++order) {
        const auto n = static_cast<double>(order);
        previous_value =
            std::exchange(value, ((2 * n - 1) * x * value - (n - 1) * previous_value) / n);
      }
      derivative = degree * (x * value - previous_value) / (x * x - 1);
      x -= value / derivative;
    }
    points.push_back((1 - x) / 2);
    weights.push_back(1 / ((1 - x * x) * derivative * derivative));
  }
}

}  // namespace gbdt
