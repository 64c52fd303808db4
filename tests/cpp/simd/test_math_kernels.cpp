#include <doctest/doctest.h>

#include <cmath>

#include "simd/math_kernels.hpp"
#include "support/supported_kernels.hpp"
#include "support/value_columns.hpp"

namespace gbdt::testing {
namespace {

using UnaryKernel = void (*MathKernels::*)(double* values, size_t count);

// Requires a relative error below 1e-14, and the same bits on every ISA.
void check_unary_kernel(UnaryKernel kernel, const std::vector<double>& inputs,
                        double (*reference)(double)) {
  std::vector<double> scalar_outputs = inputs;
  (get_kernels_for_isa<MathKernels, Isa::scalar>().*kernel)(scalar_outputs.data(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    CHECK(std::abs(scalar_outputs[i] / reference(inputs[i]) - 1) < 1e-14);
  for_each_supported_kernel_table<MathKernels>([&](const MathKernels& kernels) {
    std::vector<double> outputs = inputs;
    (kernels.*kernel)(outputs.data(), outputs.size());
    CHECK(outputs == scalar_outputs);
  });
}

TEST_CASE("exp, log and sigmoid match libm and are bit-identical on every ISA") {
  std::vector<double> inputs = sample_uniform_values(1, 256, -100, 100);
  check_unary_kernel(&MathKernels::exp, inputs, [](double x) { return std::exp(x); });
  check_unary_kernel(&MathKernels::sigmoid, inputs,
                     [](double x) { return 1 / (1 + std::exp(-x)); });
  for (double& input : inputs) input = std::exp(input);
  check_unary_kernel(&MathKernels::log, inputs, [](double x) { return std::log(x); });
}

TEST_CASE("compute_ranks matches a stable sort") {
  constexpr size_t kCount = 64;
  const std::vector<double> integers = sample_integer_values(2, kCount, 10);
  const std::vector<float> keys(integers.begin(), integers.end());
  std::vector<int32_t> expected(kCount);
  for (size_t i = 0; i < kCount; ++i) {
    for (size_t j = 0; j < kCount; ++j)
      expected[i] += std::pair(keys[j], j) < std::pair(keys[i], i) ? 1 : 0;
  }
  for_each_supported_kernel_table<MathKernels>([&](const MathKernels& kernels) {
    std::vector<int32_t> ranks(kCount);
    kernels.compute_ranks(keys.data(), kCount, ranks.data());
    CHECK(ranks == expected);
  });
}

}  // namespace
}  // namespace gbdt::testing
