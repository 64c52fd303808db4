#include "formulas/kernel_comparison.hpp"
#include "simd/one_lane.hpp"
#include "tree/split_scan.hpp"
// Must follow one_lane.hpp.
#include "tree/proxy_gain_inl.hpp"

namespace gbdt::testing {
namespace {

constexpr size_t kBinCount = 40;
constexpr size_t kStride = 64;
constexpr float kFloatInfinity = std::numeric_limits<float>::infinity();

// A cumulative histogram of one feature and one output, with one row in each bin.
template <class T>
class RandomHistogram {
 public:
  explicit RandomHistogram(uint64_t seed) : sums_(count_channels(1) * kStride) {
    constexpr T kUnit = sizeof(T) == 8 ? 1'000'003 : 1;  // wide sums exceed 32 bits
    GradientPair<T> sum;
    for (size_t bin = 0; bin < kBinCount; ++bin) {
      sum.gradient += kUnit * (static_cast<T>(sample_integer(seed, 2 * bin, 16001)) - 8000);
      sum.hessian += kUnit * (static_cast<T>(sample_integer(seed, 2 * bin + 1, 16000)) + 1);
      sums_[kCountChannel * kStride + bin] = static_cast<T>(bin + 1);
      sums_[get_gradient_channel(0) * kStride + bin] = sum.gradient;
      sums_[get_hessian_channel(0) * kStride + bin] = sum.hessian;
    }
  }

  Histogram view() {
    return {.data = reinterpret_cast<std::byte*>(sums_.data()),
            .stride = kStride,
            .channel_count = count_channels(1),
            .is_wide = sizeof(T) == 8};
  }

 private:
  std::vector<T> sums_;
};

GradientPair<int64_t> get_prefix_sums(const Histogram& histogram, size_t bin) {
  return {histogram.at(get_gradient_channel(0), bin), histogram.at(get_hessian_channel(0), bin)};
}

float compute_one_lane_gain(const ScanNode& node, const Histogram& histogram, size_t bin,
                            int monotone_direction) {
  const ScanNode::Output& output = node.outputs[0];
  const auto [gradient, hessian] = get_prefix_sums(histogram, bin);
  const GradientPair<float> left{static_cast<float>(gradient), static_cast<float>(hessian)};
  const GradientPair<float> right{static_cast<float>(output.total.gradient - gradient),
                                  static_cast<float>(output.total.hessian - hessian)};
  if (node.is_unconstrained)
    return one_lane::compute_unconstrained_gain(output, left.gradient, left.hessian, right.hessian);
  return one_lane::compute_constrained_gain(output, left, right,
                                            static_cast<float>(monotone_direction));
}

// Scans each bin separately, so that the kernel returns the gain of every split.
void compare_with_kernels(const ScanNode& node, const Histogram& histogram,
                          int monotone_direction) {
  for_each_isa<ScanKernels>([&](const ScanKernels& kernels) {
    for (size_t bin = 0; bin + 1 < kBinCount; ++bin) {
      CAPTURE(bin);
      const ScanRange range{.bins = {bin, bin + 1}, .monotone_direction = monotone_direction};
      require_same_bits(compute_one_lane_gain(node, histogram, bin, monotone_direction),
                        kernels.scan_splits(node, histogram, range).proxy_gain);
    }
  });
}

TEST_CASE_TEMPLATE("proxy gain: the one-lane target equals the kernels", T, int32_t, int64_t) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    CAPTURE(seed);
    RandomHistogram<T> storage(seed);
    const Histogram histogram = storage.view();
    const GradientPair<int64_t> total = get_prefix_sums(histogram, kBinCount - 1);
    ScanNode::Output output{
        .total = total,
        .scale = 1 / static_cast<float>(total.hessian),
        .center = static_cast<float>(total.gradient) / static_cast<float>(total.hessian),
        .l1 = 0,
        .l2 = 0.01F,
        .min_step = -kFloatInfinity,
        .max_step = kFloatInfinity,
        .weight = 1};
    ScanNode node{.row_count = kBinCount, .is_unconstrained = true, .outputs = {&output, 1}};
    compare_with_kernels(node, histogram, 0);

    node.is_unconstrained = false;
    output.l1 = 0.02F;
    output.min_step = -0.1F;
    output.max_step = 0.2F;
    output.weight = 0.3F;
    for (const int direction : {-1, 0, 1}) compare_with_kernels(node, histogram, direction);
  }
}

TEST_CASE("proxy gain: equals the sum of G^2 / (H + l2) if the center is 0") {
  constexpr ScanNode::Output kOutput{.total = {2, 4},
                                     .scale = 1,
                                     .center = 0,
                                     .l1 = 0,
                                     .l2 = 1,
                                     .min_step = -kFloatInfinity,
                                     .max_step = kFloatInfinity,
                                     .weight = 1};
  constexpr GradientPair<float> kLeft{6, 3};
  constexpr GradientPair<float> kRight{-4, 1};
  constexpr float kExpectedGain = 36.0F / 4 + 16.0F / 2;
  CHECK(one_lane::compute_constrained_gain(kOutput, kLeft, kRight, 0) == kExpectedGain);
  // A leaf value is -G / (H + l2), so this split increases from left to right.
  CHECK(one_lane::compute_constrained_gain(kOutput, kLeft, kRight, 1) == kExpectedGain);
  CHECK(one_lane::compute_constrained_gain(kOutput, kLeft, kRight, -1) == one_lane::kInvalidGain);
}

}  // namespace
}  // namespace gbdt::testing
