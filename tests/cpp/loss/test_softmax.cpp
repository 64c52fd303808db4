#include <algorithm>
#include <array>

#include "formulas/kernel_comparison.hpp"
#include "loss/gradient_pair.hpp"
#include "loss/softmax.hpp"
#include "simd/one_lane.hpp"
// Must follow one_lane.hpp.
#include "loss/softmax_inl.hpp"

namespace gbdt::testing {
namespace {

constexpr size_t kClassCount = 3;
using RowScores = std::array<double, kClassCount>;

double compute_row_log_normalizer(const RowScores& scores) {
  const double max_score = std::ranges::max(scores);
  double exp_sum = 0;
  for (const double score : scores) exp_sum += one_lane::compute_shifted_exp(score, max_score);
  return one_lane::compute_log_normalizer(exp_sum, max_score);
}

TEST_CASE("softmax: the one-lane log normalizer equals the kernels") {
  constexpr double kFiniteEdgeValues[] = {0.0, -0.0, 710, -710, 1e300, -1e300};
  std::array columns{sample_block(1, -20, 20), sample_block(2, -20, 20), sample_block(3, -20, 20)};
  write_all_pairs(kFiniteEdgeValues, columns[0], columns[2]);
  ScoreMatrix scores(kBlockRows, kClassCount);
  for (size_t k = 0; k < kClassCount; ++k) std::ranges::copy(columns[k], scores.data_at(k, 0));
  for_each_isa<SoftmaxKernels>([&](const SoftmaxKernels& kernels) {
    std::vector<double> log_normalizers(kBlockRows);
    kernels.compute_log_sum_exp(scores, {0, kBlockRows}, log_normalizers.data());
    for (size_t i = 0; i < kBlockRows; ++i) {
      CAPTURE(i);
      REQUIRE(std::isfinite(log_normalizers[i]));
      require_same_bits(compute_row_log_normalizer({columns[0][i], columns[1][i], columns[2][i]}),
                        log_normalizers[i]);
    }
  });
}

TEST_CASE("softmax: the one-lane derivatives equal the kernels") {
  constexpr double kHessianFactor = 1.5;
  std::vector<double> scores = sample_block(4, -10, 0);
  std::vector<double> log_normalizers = sample_block(5, 0, 2);
  write_all_pairs(kEdgeValues, scores, log_normalizers);
  for (const double class_index : {-1, 0, 2}) {
    std::vector<double> labels = sample_block(6, 0, 1);
    if (class_index >= 0) {
      for (double& label : labels) label = std::floor(label * kClassCount);
    }
    for_each_isa<SoftmaxKernels>([&](const SoftmaxKernels& kernels) {
      std::vector<double> gradients(kBlockRows);
      std::vector<double> hessians(kBlockRows);
      kernels.compute_gradients(scores.data(), log_normalizers.data(), labels.data(), class_index,
                                kHessianFactor, kBlockRows, gradients.data(), hessians.data());
      for (size_t i = 0; i < kBlockRows; ++i) {
        INFO("class_index: ", class_index, ", row: ", i);
        const auto derivatives = one_lane::compute_softmax_derivatives(
            scores[i], log_normalizers[i], labels[i], class_index, kHessianFactor);
        require_same_bits(derivatives.gradient, gradients[i]);
        require_same_bits(derivatives.hessian, hessians[i]);
      }
    });
  }
}

TEST_CASE("softmax: the derivatives match central differences of the log loss") {
  constexpr double kStep = 1e-3;
  constexpr RowScores kScores{0.3, -1.2, 2};
  constexpr size_t kLabel = 1;
  for (size_t k = 0; k < kClassCount; ++k) {
    CAPTURE(k);
    const auto evaluate_loss = [&](double offset) {
      RowScores scores = kScores;
      scores[k] += offset;
      double exp_sum = 0;
      for (const double score : scores) exp_sum += std::exp(score);
      return std::log(exp_sum) - scores[kLabel];
    };
    const double expected_gradient = (evaluate_loss(kStep) - evaluate_loss(-kStep)) / (2 * kStep);
    const double expected_hessian =
        (evaluate_loss(kStep) - 2 * evaluate_loss(0) + evaluate_loss(-kStep)) / (kStep * kStep);
    const auto derivatives =
        one_lane::compute_softmax_derivatives(kScores[k], compute_row_log_normalizer(kScores),
                                              kLabel, static_cast<double>(k), /*hessian_factor=*/1);
    CHECK(derivatives.gradient == doctest::Approx(expected_gradient).epsilon(1e-6));
    CHECK(derivatives.hessian == doctest::Approx(expected_hessian).epsilon(1e-6));
  }
}

}  // namespace
}  // namespace gbdt::testing
