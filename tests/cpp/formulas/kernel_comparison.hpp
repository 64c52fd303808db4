// Inputs and assertions for comparing the one-lane target with the SIMD kernels.
#pragma once

#include <doctest/doctest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "runtime/index_range.hpp"
#include "runtime/random.hpp"
#include "simd/isa.hpp"

namespace gbdt::testing {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// Includes the bounds at which exp() clamps its argument, and a subnormal number.
inline constexpr double kEdgeValues[] = {0.0, -0.0,  1,      -1,     -708,      -709,       709,
                                         710, 1e300, -1e300, 5e-324, kInfinity, -kInfinity, kNaN};

// Calls body(kernels) for the active instruction set and every narrower one.
template <class KernelTable, class Body>
void for_each_isa(const Body& body) {
  const auto run_isa = [&]<Isa kIsa>() {
    if (kIsa > get_active_isa()) return;
    INFO("instruction set: ", std::string(get_isa_name(kIsa)));
    body(get_kernels_for_isa<KernelTable, kIsa>());
  };
  run_isa.template operator()<Isa::scalar>();
  run_isa.template operator()<Isa::baseline>();
#ifdef __x86_64__
  run_isa.template operator()<Isa::avx2>();
  run_isa.template operator()<Isa::avx512>();
#endif
}

// Returns kBlockRows uniform values in [low, high).
inline std::vector<double> sample_block(uint64_t seed, double low, double high) {
  std::vector<double> values(kBlockRows);
  for (size_t i = 0; i < kBlockRows; ++i) values[i] = low + (high - low) * sample_uniform(seed, i);
  return values;
}

// Overwrites the start of `first` and `second` with every pair of `values`.
inline void write_all_pairs(std::span<const double> values, std::vector<double>& first,
                            std::vector<double>& second) {
  for (size_t i = 0; i < values.size() * values.size(); ++i) {
    first.at(i) = values[i / values.size()];
    second.at(i) = values[i % values.size()];
  }
}

// Treats all NaNs as equal, because the sign of a NaN result depends on the operand order that the
// compiler chooses.
inline void require_same_bits(double actual, double expected) {
  if (std::isnan(actual) && std::isnan(expected)) return;
  INFO("actual: ", actual, ", expected: ", expected);
  REQUIRE(std::bit_cast<uint64_t>(actual) == std::bit_cast<uint64_t>(expected));
}

}  // namespace gbdt::testing
