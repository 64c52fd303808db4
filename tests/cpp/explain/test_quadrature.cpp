#include <doctest/doctest.h>

#include <cmath>

#include "explain/quadrature.hpp"

namespace gbdt::testing {
namespace {

TEST_CASE("QuadratureRule with n points integrates the monomials of degree below 2n exactly") {
  for (const size_t point_count : {1, 2, 5, 32}) {
    const QuadratureRule rule(point_count);
    for (size_t degree = 0; degree < 2 * point_count; ++degree) {
      double integral = 0;
      for (size_t i = 0; i < point_count; ++i)
        integral += rule.weights[i] * std::pow(rule.points[i], degree);
      CHECK(integral == doctest::Approx(1.0 / static_cast<double>(degree + 1)).epsilon(1e-13));
    }
  }
}

}  // namespace
}  // namespace gbdt::testing
