#include "formulas/kernel_comparison.hpp"
#include "loss/gradient_pair.hpp"
#include "loss/pointwise.hpp"
#include "simd/one_lane.hpp"
// Must follow one_lane.hpp.
#include "loss/pointwise_inl.hpp"

namespace gbdt::testing {
namespace {

struct LossCase {
  std::string name;
  PointwiseFormula formula;
  GradientPair<double> (*compute_derivatives)(double score, double label, double parameter);
  double (*compute_loss)(double score, double label, double parameter);
  double parameter = 0;
  double min_label = 0;
  double max_label = 5;
  double loss_multiple = 1;  // the reported loss divided by the differentiated loss
  // Whether the hessian is 1 by convention, because the second derivative can be 0.
  bool has_unit_hessian = false;
};

std::vector<LossCase> make_loss_cases() {
  using namespace one_lane;
  using enum PointwiseFormula;
  return {
      {.name = "squared_error",
       .formula = squared_error,
       .compute_derivatives = SquaredError::compute_derivatives,
       .compute_loss = SquaredError::compute_loss,
       .min_label = -5,
       .loss_multiple = 2},
      {.name = "logistic",
       .formula = logistic,
       .compute_derivatives = Logistic::compute_derivatives,
       .compute_loss = Logistic::compute_loss,
       .max_label = 1},
      {.name = "poisson",
       .formula = poisson,
       .compute_derivatives = Poisson::compute_derivatives,
       .compute_loss = Poisson::compute_loss,
       .loss_multiple = 2},
      {.name = "gamma",
       .formula = gamma,
       .compute_derivatives = Gamma::compute_derivatives,
       .compute_loss = Gamma::compute_loss,
       .loss_multiple = 2},
      {.name = "tweedie",
       .formula = tweedie,
       .compute_derivatives = Tweedie::compute_derivatives,
       .compute_loss = Tweedie::compute_loss,
       .parameter = 1.3,
       .loss_multiple = 2},
      {.name = "huber",
       .formula = huber,
       .compute_derivatives = Huber::compute_derivatives,
       .compute_loss = Huber::compute_loss,
       .parameter = 1.5,
       .min_label = -5,
       .has_unit_hessian = true},
      {.name = "quantile",
       .formula = quantile,
       .compute_derivatives = Quantile::compute_derivatives,
       .compute_loss = Quantile::compute_loss,
       .parameter = 0.8,
       .min_label = -5,
       .has_unit_hessian = true},
  };
}

TEST_CASE("pointwise losses: every formula has a test case") {
  CHECK(make_loss_cases().size() == kPointwiseFormulaCount);
}

TEST_CASE("pointwise losses: the one-lane target equals the kernels") {
  for (const LossCase& loss : make_loss_cases()) {
    CAPTURE(loss.name);
    std::vector<double> scores = sample_block(1, -20, 20);
    std::vector<double> labels = sample_block(2, loss.min_label, loss.max_label);
    write_all_pairs(kEdgeValues, scores, labels);
    for_each_isa<PointwiseKernels>([&](const PointwiseKernels& kernels) {
      std::vector<double> gradients(kBlockRows);
      std::vector<double> hessians(kBlockRows);
      std::vector<double> losses(kBlockRows);
      kernels[loss.formula].compute_gradients(scores.data(), labels.data(), kBlockRows,
                                              loss.parameter, gradients.data(), hessians.data());
      kernels[loss.formula].compute_losses(scores.data(), labels.data(), kBlockRows, loss.parameter,
                                           losses.data());
      for (size_t i = 0; i < kBlockRows; ++i) {
        INFO("score: ", scores[i], ", label: ", labels[i]);
        const auto derivatives = loss.compute_derivatives(scores[i], labels[i], loss.parameter);
        require_same_bits(derivatives.gradient, gradients[i]);
        require_same_bits(derivatives.hessian, hessians[i]);
        require_same_bits(loss.compute_loss(scores[i], labels[i], loss.parameter), losses[i]);
      }
    });
  }
}

TEST_CASE("pointwise losses: the derivatives match central differences of the loss") {
  constexpr double kStep = 1e-3;
  for (const LossCase& loss : make_loss_cases()) {
    CAPTURE(loss.name);
    const std::vector<double> scores = sample_block(3, -3, 3);
    const std::vector<double> labels = sample_block(4, loss.min_label, loss.max_label);
    for (size_t i = 0; i < kBlockRows; ++i) {
      INFO("score: ", scores[i], ", label: ", labels[i]);
      // The quantile loss is not smooth at a residual of 0, nor the Huber loss at `parameter`.
      const double residual = std::abs(scores[i] - labels[i]);
      if (residual < kStep || std::abs(residual - loss.parameter) < kStep) continue;
      const auto evaluate_loss = [&](double offset) {
        return loss.compute_loss(scores[i] + offset, labels[i], loss.parameter) /
               loss.loss_multiple;
      };
      const double expected_gradient = (evaluate_loss(kStep) - evaluate_loss(-kStep)) / (2 * kStep);
      const double second_difference =
          (evaluate_loss(kStep) - 2 * evaluate_loss(0) + evaluate_loss(-kStep)) / (kStep * kStep);
      const double expected_hessian = loss.has_unit_hessian ? 1 : second_difference;
      const auto derivatives = loss.compute_derivatives(scores[i], labels[i], loss.parameter);
      REQUIRE(derivatives.gradient == doctest::Approx(expected_gradient).epsilon(1e-5));
      REQUIRE(derivatives.hessian == doctest::Approx(expected_hessian).epsilon(1e-5));
    }
  }
}

}  // namespace
}  // namespace gbdt::testing
