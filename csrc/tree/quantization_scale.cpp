#include "tree/quantization_scale.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include "tree/packed_gradient.hpp"

namespace gbdt {
namespace {

constexpr int kExponentBias = 1023;
constexpr int kMaxScaleExponent = 900;
constexpr int kExponentBucketCount = 128;  // exponents distinguished below the largest one

int get_biased_exponent(double value) {
  return static_cast<int>(std::bit_cast<uint64_t>(value) << 1 >> 53);
}

int choose_scale_exponent(std::span<const double> sample, int bit_count,
                          bool should_resolve_median) {
  int max_exponent = 0;
  for (const double value : sample)
    max_exponent = std::max(max_exponent, get_biased_exponent(value));
  std::array<size_t, kExponentBucketCount> counts{};
  size_t nonzero_count = 0;
  for (const double value : sample) {
    const int exponent = get_biased_exponent(value);
    counts[std::min(max_exponent - exponent, kExponentBucketCount - 1)] += exponent > 0 ? 1 : 0;
    nonzero_count += exponent > 0 ? 1 : 0;
  }
  // Rank 0 is the largest magnitude.
  const auto get_exponent_at_rank = [&](size_t rank) {
    int bucket = 0;
    size_t cumulative_count = counts[0];
    while (cumulative_count <= rank && cumulative_count < nonzero_count) {
      cumulative_count += counts[++bucket];
    }
    return max_exponent - bucket;
  };
  int limit =
      std::min(max_exponent + 2, get_exponent_at_rank(std::max<size_t>(sample.size() / 64, 1)) + 4);
  if (should_resolve_median) {
    limit = std::min(limit, get_exponent_at_rank(nonzero_count / 2) + bit_count - 2);
  }
  return std::clamp(limit - kExponentBias - bit_count, -kMaxScaleExponent, kMaxScaleExponent);
}

}  // namespace

QuantizationScale choose_quantization_scale(std::span<const double> gradients,
                                            std::span<const double> hessians,
                                            bool is_heavy_tailed) {
  int gradient_exponent =
      choose_scale_exponent(gradients, packing::kQuantizedBits - 1, is_heavy_tailed);
  int hessian_exponent = choose_scale_exponent(hessians, packing::kQuantizedBits, false);
  // The units of a leaf value, g / h, and of a gain, g^2 / h, must be in range too. Only the ratios
  // are limited, because the Gaussian loss's hessian has the inverse square of the target's unit.
  hessian_exponent = std::max(
      hessian_exponent, std::max(gradient_exponent, 2 * gradient_exponent) - kMaxScaleExponent);
  gradient_exponent = std::max({gradient_exponent, hessian_exponent - kMaxScaleExponent,
                                (hessian_exponent - kMaxScaleExponent) / 2});
  return {std::ldexp(1.0, gradient_exponent), std::ldexp(1.0, hessian_exponent)};
}

}  // namespace gbdt
