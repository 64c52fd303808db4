#include "backend/cpu/quantized_gradients.hpp"
#include "formulas/kernel_comparison.hpp"
#include "simd/one_lane.hpp"
#include "tree/packed_gradient.hpp"
// Must follow one_lane.hpp.
#include "tree/packed_gradient_inl.hpp"

namespace gbdt::testing {
namespace {

using packing::kMaxQuantizedGradient;
using packing::kMaxQuantizedHessian;

GradientPair<int64_t> unpack_quantized(uint64_t packed_gradient) {
  const uint64_t packed_bin = packing::to_packed_bin(packed_gradient);
  return {packing::get_gradient_sum(packed_bin), packing::get_hessian_sum(packed_bin)};
}

TEST_CASE("pack_gradient: the one-lane target equals the kernels") {
  constexpr QuantizationScale kScale{.gradient = 0.25, .hessian = 2};
  constexpr double kScaledEdgeValues[] = {0.0,
                                          -0.0,
                                          0.5,
                                          -0.5,
                                          kMaxQuantizedGradient,
                                          -kMaxQuantizedGradient,
                                          kMaxQuantizedGradient + 0.5,
                                          kMaxQuantizedHessian,
                                          kMaxQuantizedHessian + 0.5,
                                          kInfinity,
                                          kNaN};
  std::vector<double> scaled_gradients = sample_block(1, -9000, 9000);
  std::vector<double> scaled_hessians = sample_block(2, 0, 18000);
  write_all_pairs(kScaledEdgeValues, scaled_gradients, scaled_hessians);
  std::vector<double> gradients;
  std::vector<double> hessians;
  std::vector<float> uniforms;
  for (size_t i = 0; i < kBlockRows; ++i) {
    gradients.push_back(scaled_gradients[i] * kScale.gradient);
    hessians.push_back(scaled_hessians[i] * kScale.hessian);
    uniforms.push_back(static_cast<float>(sample_uniform(3, i)));
  }
  for_each_isa<GradientKernels>([&](const GradientKernels& kernels) {
    std::vector<uint64_t> packed(kBlockRows);
    CHECK(kernels.pack_gradients(gradients.data(), hessians.data(), kScale, uniforms.data(),
                                 kBlockRows, packed.data()));
    for (size_t i = 0; i < kBlockRows; ++i) {
      CAPTURE(i);
      REQUIRE(one_lane::pack_gradient(scaled_gradients[i], scaled_hessians[i], uniforms[i]) ==
              packed[i]);
    }
  });
}

TEST_CASE("pack_gradient: the quantized value plus the remainder restores the input") {
  constexpr double kGradientUnit = 1.0 / packing::kGradientRemainderUnits;
  constexpr double kHessianUnit = 1.0 / packing::kHessianRemainderUnits;
  const auto gradients = sample_block(4, -kMaxQuantizedGradient, kMaxQuantizedGradient);
  const auto hessians = sample_block(5, 0, kMaxQuantizedHessian);
  for (size_t i = 0; i < kBlockRows; ++i) {
    for (const double uniform : {0x1p-24, 0.5, 1 - 0x1p-24}) {
      const uint64_t packed = one_lane::pack_gradient(gradients[i], hessians[i], uniform);
      REQUIRE((packed & packing::kOutlierFlag) == 0);
      const GradientPair<int64_t> quantized = unpack_quantized(packed);
      const double gradient_remainder = packing::get_gradient_remainder(packed) * kGradientUnit - 1;
      const double hessian_remainder = packing::get_hessian_remainder(packed) * kHessianUnit - 1;
      REQUIRE(std::abs(quantized.gradient + gradient_remainder - gradients[i]) <= kGradientUnit);
      REQUIRE(std::abs(quantized.hessian + hessian_remainder - hessians[i]) <= kHessianUnit);
    }
  }
}

TEST_CASE("pack_gradient: stochastic rounding is unbiased") {
  constexpr int kGridSize = 1024;
  GradientPair<int64_t> sum;
  for (int i = 0; i < kGridSize; ++i) {
    sum += unpack_quantized(one_lane::pack_gradient(-3.25, 0.125, (i + 0.5) / kGridSize));
  }
  CHECK(sum.gradient == -3.25 * kGridSize);
  CHECK(sum.hessian == 0.125 * kGridSize);
}

TEST_CASE("pack_gradient: a value that is out of range or NaN is an outlier") {
  for (const double excess : {0.5, kInfinity, kNaN}) {
    CAPTURE(excess);
    CHECK(one_lane::pack_gradient(kMaxQuantizedGradient + excess, 1, 0.5) == packing::kOutlierFlag);
    CHECK(one_lane::pack_gradient(-kMaxQuantizedGradient - excess, 1, 0.5) ==
          packing::kOutlierFlag);
    CHECK(one_lane::pack_gradient(1, kMaxQuantizedHessian + excess, 0.5) == packing::kOutlierFlag);
  }
}

}  // namespace
}  // namespace gbdt::testing
