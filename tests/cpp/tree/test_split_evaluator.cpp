// Split evaluation, split ranking and gradient quantization.
#include <doctest/doctest.h>

#include <cmath>

#include "runtime/random.hpp"
#include "tree/outlier_quantization.hpp"
#include "tree/split_evaluator.hpp"

namespace gbdt::testing {
namespace {

constexpr QuantizationScale kScale{0x1p-10, 0x1p-12};
constexpr size_t kRowCount = 300;
constexpr std::array kMinHessians{1e-6, 1e-6};

// One node's rows, with random bins and quantized gradients.
class RandomNode {
 public:
  // `bin_counts` include the missing bin.
  RandomNode(const std::vector<uint32_t>& bin_counts, bool is_categorical, size_t output_count,
             uint64_t seed)
      : gradients_(output_count) {
    uint64_t counter = 0;
    const auto sample = [&](uint64_t bound) {
      return static_cast<int64_t>(sample_integer(seed, counter++, bound));
    };
    for (const uint32_t bin_count : bin_counts) {
      layout_.features.push_back({.feature_index = static_cast<FeatureIndex>(bins_.size()),
                                  .first_bin = static_cast<uint32_t>(layout_.bin_count),
                                  .bin_count = bin_count,
                                  .is_categorical = is_categorical});
      layout_.bin_count += bin_count;
      for (BinIndex& bin : bins_.emplace_back(kRowCount)) bin = sample(bin_count);
    }
    layout_.total_bin = bin_counts[0] - 1;
    for (auto& output_gradients : gradients_) {
      for (size_t row = 0; row < kRowCount; ++row) {
        output_gradients.push_back({sample(8000) - 3700, sample(4000) + 1000});
      }
    }
  }

  const std::vector<FeatureLayout>& features() const { return layout_.features; }

  template <class T>
  SplitInfo find_best_split(const SplitConfig& config, const NodeConstraints& constraints) const {
    const size_t stride = Histogram::compute_stride(layout_);
    const size_t channel_count = count_channels(gradients_.size());
    std::vector<T> sums(channel_count * stride);
    for (const FeatureLayout& feature : layout_.features) {
      for (size_t row = 0; row < kRowCount; ++row) {
        for (size_t bin = bins_[feature.feature_index][row]; bin < feature.bin_count; ++bin) {
          T* bin_sums = &sums[feature.first_bin + bin];
          bin_sums[kCountChannel * stride] += 1;
          for (size_t k = 0; k < gradients_.size(); ++k) {
            bin_sums[get_gradient_channel(k) * stride] += gradients_[k][row].gradient;
            bin_sums[get_hessian_channel(k) * stride] += gradients_[k][row].hessian;
          }
        }
      }
    }
    SplitEvaluator evaluator(config);
    evaluator.start_tree(std::vector(gradients_.size(), kScale), kMinHessians);
    return evaluator.find_best_split(layout_,
                                     {.data = reinterpret_cast<std::byte*>(sums.data()),
                                      .stride = stride,
                                      .channel_count = channel_count,
                                      .is_wide = sizeof(T) == sizeof(int64_t)},
                                     constraints);
  }

  int64_t count_left_rows(FeatureIndex feature, const BinCondition& condition) const {
    return std::ranges::count_if(bins_[feature],
                                 [&](BinIndex bin) { return condition.goes_left(bin); });
  }

  // Returns twice the decrease in the penalized second-order loss, computed from the rows, or 0 if
  // the split is not allowed.
  double compute_gain(FeatureIndex feature, const BinCondition& condition,
                      const SplitConfig& config, const NodeConstraints& constraints) const {
    const int64_t left_count = count_left_rows(feature, condition);
    if (std::min(left_count, int64_t{kRowCount} - left_count) < config.min_leaf_rows) return 0;
    if (!constraints.feature_mask.empty() && constraints.feature_mask[feature] == 0) return 0;
    const auto compute_value = [&](GradientPair<double> sums) {
      const double magnitude = std::max(std::abs(sums.gradient) - config.l1, 0.0);
      return constraints.bounds.clip(-std::copysign(magnitude, sums.gradient) /
                                     (sums.hessian + config.l2));
    };
    const auto compute_loss = [&](GradientPair<double> sums) {
      const double value = compute_value(sums);
      return 2 * sums.gradient * value + (sums.hessian + config.l2) * value * value +
             2 * config.l1 * std::abs(value);
    };
    const int direction =
        constraints.monotone_directions.empty() ? 0 : constraints.monotone_directions[feature];
    double gain = 0;
    for (const auto& output_gradients : gradients_) {
      GradientPair<double> left;
      GradientPair<double> right;
      GradientPair<double> total;
      for (size_t row = 0; row < kRowCount; ++row) {
        const GradientPair<double> derivatives{
            static_cast<double>(output_gradients[row].gradient) * kScale.gradient,
            static_cast<double>(output_gradients[row].hessian) * kScale.hessian};
        (condition.goes_left(bins_[feature][row]) ? left : right) += derivatives;
        total += derivatives;
      }
      if (direction * (compute_value(right) - compute_value(left)) < 0) return 0;
      gain += compute_loss(total) - compute_loss(left) - compute_loss(right);
    }
    return gain;
  }

 private:
  HistogramLayout layout_;
  std::vector<std::vector<BinIndex>> bins_;                    // by feature, then row
  std::vector<std::vector<GradientPair<int64_t>>> gradients_;  // by output, then row
};

// Returns every threshold with both directions for missing values, or every category set.
std::vector<BinCondition> list_conditions(const FeatureLayout& feature) {
  std::vector<BinCondition> conditions;
  if (feature.is_categorical) {
    for (uint32_t bits = 0; bits < 1U << feature.bin_count; ++bits) {
      conditions.push_back(BinCondition::from_bitset({{static_cast<uint8_t>(bits)}}));
    }
    return conditions;
  }
  for (size_t bin = 0; bin + 1 < feature.bin_count; ++bin) {
    conditions.push_back(BinCondition::from_threshold(bin, feature.bin_count - 1, false));
    conditions.push_back(BinCondition::from_threshold(bin, feature.bin_count - 1, true));
  }
  return conditions;
}

// The evaluator's gain must be at least `min_gain_fraction` of the brute-force maximum.
void compare_with_brute_force(const RandomNode& node, const SplitConfig& config,
                              const NodeConstraints& constraints, double min_gain_fraction) {
  double max_gain = 0;
  for (const FeatureLayout& feature : node.features()) {
    for (const BinCondition& condition : list_conditions(feature)) {
      max_gain = std::max(max_gain,
                          node.compute_gain(feature.feature_index, condition, config, constraints));
    }
  }
  for (const SplitInfo& split : {node.find_best_split<int32_t>(config, constraints),
                                 node.find_best_split<int64_t>(config, constraints)}) {
    REQUIRE(split.is_valid());
    CHECK(split.gain >= min_gain_fraction * max_gain);
    CHECK(split.gain ==
          doctest::Approx(node.compute_gain(split.feature, split.condition, config, constraints))
              .epsilon(1e-6));
    CHECK(split.child_row_counts[0] == node.count_left_rows(split.feature, split.condition));
    CHECK(split.child_row_counts[0] + split.child_row_counts[1] == kRowCount);
  }
}

TEST_CASE("SplitEvaluator: finds the best numeric split of a brute-force search") {
  constexpr std::array<uint8_t, 3> kFeatureMask{1, 0, 1};
  constexpr std::array<int8_t, 3> kDirections{0, 1, -1};
  SplitConfig config;
  NodeConstraints constraints;
  size_t output_count = 1;
  SUBCASE("without constraints") {}
  SUBCASE("with an L2 penalty") { config.l2 = 40; }
  SUBCASE("with L1 and L2 penalties") { config = {.l1 = 5, .l2 = 10}; }
  SUBCASE("with min_leaf_rows") { config.min_leaf_rows = 100; }
  SUBCASE("with a feature mask") { constraints.feature_mask = kFeatureMask; }
  SUBCASE("with monotone constraints") {
    constraints.monotone_directions = kDirections;
    constraints.bounds = {.lower = -0.6, .upper = 0.1};
  }
  SUBCASE("with two outputs") {
    config.l2 = 1;
    output_count = 2;
  }
  for (uint64_t seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    // The evaluator ranks splits in single precision.
    compare_with_brute_force(RandomNode({5, 41, 19}, false, output_count, seed), config,
                             constraints, 1 - 1e-4);
  }
}

TEST_CASE("SplitEvaluator: finds nearly the best category set of a brute-force search") {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    // Smoothing can swap categories with similar means.
    compare_with_brute_force(RandomNode({4, 7}, true, 1, seed), {}, {}, 0.99);
  }
}

TEST_CASE("SplitEvaluator: a split must exceed min_gain and leave min_leaf_rows in each child") {
  const RandomNode node({5, 41}, false, 1, 1);
  const double gain = node.find_best_split<int32_t>({}, {}).gain;
  CHECK(node.find_best_split<int32_t>({.min_gain = 0.99 * gain}, {}).gain == gain);
  CHECK_FALSE(node.find_best_split<int32_t>({.min_gain = gain}, {}).is_valid());
  CHECK_FALSE(node.find_best_split<int32_t>({.min_leaf_rows = kRowCount / 2 + 1}, {}).is_valid());
}

TEST_CASE("SplitEvaluator: a leaf value is the penalized Newton step") {
  SplitEvaluator evaluator({.l1 = 2, .l2 = 3});
  evaluator.start_tree({kScale}, kMinHessians);
  CHECK(evaluator.compute_leaf_value(0, {10, 1}) == -2);
  CHECK(evaluator.compute_leaf_value(0, {-10, 1}) == 2);
  CHECK(evaluator.compute_leaf_value(0, {1.5, 1}) == 0);
}

TEST_CASE("SplitRank: orders by proxy gain, then feature, then missing values on the right") {
  const std::array<SplitRank, 6> best_first{{{2, 9, true},
                                             {1, 0, false},
                                             {1, 0, true},
                                             {1, 1, false},
                                             {-1, 0, false},
                                             SplitInfo().get_rank()}};
  for (size_t i = 0; i < best_first.size(); ++i) {
    for (size_t j = 0; j < best_first.size(); ++j) {
      CHECK(best_first[i].is_better_than(best_first[j]) == (i < j));
    }
  }
}

// Returns 512 values in [magnitude / 2, magnitude).
std::vector<double> sample_magnitudes(double magnitude) {
  std::vector<double> values(512);
  for (size_t i = 0; i < values.size(); ++i) values[i] = magnitude * (1 + sample_uniform(1, i)) / 2;
  return values;
}

TEST_CASE("Quantization scale: is a power of two that uses most bits of a packed field") {
  for (const double magnitude : {1e-100, 0.3, 1.0, 7e4, 1e100}) {
    CAPTURE(magnitude);
    const std::vector<double> values = sample_magnitudes(magnitude);
    const QuantizationScale scale = choose_quantization_scale(values, values, false);
    CHECK(scale.gradient == std::ldexp(1.0, std::ilogb(scale.gradient)));
    CHECK(scale.hessian == std::ldexp(1.0, std::ilogb(scale.hessian)));
    CHECK(magnitude / scale.gradient <= packing::kMaxQuantizedGradient);
    CHECK(magnitude / scale.gradient > packing::kMaxQuantizedGradient / 8);
    CHECK(magnitude / scale.hessian <= packing::kMaxQuantizedHessian);
    CHECK(magnitude / scale.hessian > packing::kMaxQuantizedHessian / 8);
  }
}

TEST_CASE("Quantization scale: outliers do not round the other gradients to zero") {
  const std::vector<double> hessians = sample_magnitudes(1);
  std::vector<double> gradients = hessians;
  gradients[0] = -1e12;
  CHECK(choose_quantization_scale(gradients, hessians, false).gradient < 0.01);
  std::fill_n(gradients.begin(), 200, 1e12);
  CHECK(choose_quantization_scale(gradients, hessians, false).gradient > 1);
  CHECK(choose_quantization_scale(gradients, hessians, true).gradient <= 0.25);
}

TEST_CASE("Quantization scale: the unit of a gain is a normal number for extreme samples") {
  for (const double gradient : {0.0, 1e-300, 1.0, 1e200}) {
    for (const double hessian : {0.0, 1e-300, 1.0, 1e200}) {
      const QuantizationScale scale =
          choose_quantization_scale(sample_magnitudes(gradient), sample_magnitudes(hessian), false);
      CHECK(std::isnormal(scale.gradient / scale.hessian * scale.gradient));
    }
  }
}

TEST_CASE("Outlier quantization: rounds to the nearest integer and keeps the remainder") {
  const GradientPair<double> derivatives{-1e6 - 0.75, 5e4 + 0.25};
  const FixedPointSum sum = quantize_outlier(derivatives, {1, 1}, 0);
  CHECK(sum.quantized.gradient == -1'000'001);
  CHECK(sum.quantized.hessian == 50'000);
  CHECK(sum.dequantize({1, 1}).gradient == derivatives.gradient);
  CHECK(sum.dequantize({1, 1}).hessian == derivatives.hessian);
  CHECK_THROWS_AS(quantize_outlier({HUGE_VAL, 1}, {1, 1}, 0), InputError);
}

TEST_CASE("Outlier quantization: increases only a scale whose sum could overflow") {
  QuantizationScale scale{1, 1};
  CHECK(ensure_scale_fits_outliers(scale, 4, {0x1p58, 1}));
  CHECK_FALSE(ensure_scale_fits_outliers(scale, 4, {1, 0x1p70}));
  CHECK(scale.gradient == 1);
  CHECK(scale.hessian == 0x1p14);
  CHECK(ensure_scale_fits_outliers(scale, 4, {1, 0x1p70}));
}

}  // namespace
}  // namespace gbdt::testing
