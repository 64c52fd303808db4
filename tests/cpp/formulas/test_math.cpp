#include <algorithm>

#include "formulas/kernel_comparison.hpp"
#include "simd/math_kernels.hpp"
#include "simd/one_lane.hpp"
// Must follow one_lane.hpp.
#include "simd/row_hash_inl.hpp"

namespace gbdt::testing {
namespace {

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
constexpr size_t kSampleCount = 100'000;

template <int Degree>
double measure_max_relative_exp_error() {
  double max_error = 0;
  for (size_t i = 0; i < kSampleCount; ++i) {
    const double x = -708 + 1417 * sample_uniform(1, i);
    const double error = std::abs(one_lane::exp<Degree>(x) - std::exp(x)) / std::exp(x);
    if (std::isnan(error)) return error;
    max_error = std::max(max_error, error);
  }
  return max_error;
}

TEST_CASE("exp: the relative error is within the bound for its degree") {
  CHECK(measure_max_relative_exp_error<13>() <= 2 * kEpsilon);
  CHECK(measure_max_relative_exp_error<11>() <= 1e-14);
  CHECK(measure_max_relative_exp_error<7>() <= 1e-8);
}

TEST_CASE("exp: is exact at 0, clamps its argument and propagates NaN") {
  CHECK(one_lane::exp(0.0) == 1);
  CHECK(one_lane::exp(kInfinity) == one_lane::exp(709.0));
  CHECK(one_lane::exp(-kInfinity) == one_lane::exp(-708.0));
  CHECK(std::isnormal(one_lane::exp(kInfinity)));
  CHECK(std::isnormal(one_lane::exp(-kInfinity)));
  CHECK(std::isnan(one_lane::exp(kNaN)));
}

TEST_CASE("log: the relative error is within 3 epsilon") {
  for (size_t i = 0; i < kSampleCount; ++i) {
    const double mantissa = 1 + sample_uniform(2, i);
    const int exponent = static_cast<int>(sample_integer(3, i, 2046)) - 1022;
    // The relative error is largest near 1, where the result is small.
    for (const double x : {std::ldexp(mantissa, exponent), mantissa, mantissa / 2}) {
      CAPTURE(x);
      REQUIRE(std::abs(one_lane::log(x) - std::log(x)) <= 3 * kEpsilon * std::abs(std::log(x)));
    }
  }
}

TEST_CASE("log: is exact at 1, and finite at 0 as the Poisson loss requires") {
  CHECK(one_lane::log(1.0) == 0);
  CHECK(std::isfinite(one_lane::log(0.0)));
}

TEST_CASE("exp, log and sigmoid: the one-lane target equals the kernels") {
  const auto compare_function = [](auto kernel, auto formula, std::vector<double> inputs) {
    std::ranges::copy(kEdgeValues, inputs.begin());
    std::vector<double> outputs = inputs;
    kernel(outputs.data(), outputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      CAPTURE(inputs[i]);
      require_same_bits(formula(inputs[i]), outputs[i]);
    }
  };
  for_each_isa<MathKernels>([&](const MathKernels& kernels) {
    compare_function(kernels.exp, one_lane::exp<13>, sample_block(4, -750, 750));
    compare_function(kernels.log, one_lane::log, sample_block(5, 0, 10));
    compare_function(kernels.sigmoid, one_lane::sigmoid, sample_block(6, -40, 40));
  });
}

TEST_CASE("row hash: the one-lane target equals the kernels, and is in (0, 1)") {
  for_each_isa<MathKernels>([](const MathKernels& kernels) {
    for (const uint64_t seed : {uint64_t{0}, derive_seed(7, 0), ~uint64_t{0}}) {
      // The last value makes the 32-bit counter wrap around.
      for (const size_t first_row : {size_t{0}, size_t{12345}, (size_t{1} << 32) - 100}) {
        std::vector<float> uniforms(kBlockRows);
        kernels.sample_uniform_rows(seed, first_row, kBlockRows, uniforms.data());
        for (size_t i = 0; i < kBlockRows; ++i) {
          const auto counter = static_cast<uint32_t>(seed + first_row + i);
          REQUIRE(one_lane::hash_to_uniform(counter, seed) == uniforms[i]);
          REQUIRE((uniforms[i] > 0 && uniforms[i] < 1));
        }
      }
    }
  });
}

}  // namespace
}  // namespace gbdt::testing
