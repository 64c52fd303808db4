#include "loss/base_score.hpp"

#include <algorithm>
#include <cmath>

#include "loss/score_passes.hpp"
#include "runtime/error.hpp"

namespace gbdt {
namespace {

constexpr int kMaxBaseScoreIterationCount = 100;
// A gradient sum below this fraction of the sum of absolute gradients is rounding error.
constexpr double kGradientSumTolerance = 1e-7;

// Finds the root of one output's gradient sum by Newton's method, safeguarded for any convex loss.
// When convergence is slow, the step doubles until `low_` and `high_` bracket the root, and that
// interval is then bisected.
class RootSearch {
 public:
  double compute_next_score(double score, GradientPair<double> sums) {
    if (std::isfinite(sums.gradient)) last_finite_score_ = score;
    const bool is_above_root =
        score == last_finite_score_ ? sums.gradient > 0 : score > last_finite_score_;
    if (is_above_root) {
      high_ = score;
    } else {
      low_ = score;
    }
    const bool is_slow = !(std::abs(sums.gradient) < std::abs(last_gradient_) / 4);
    const double step = -sums.gradient / sums.hessian;
    double next_score = score + step;
    if (std::isfinite(high_ - low_)) {
      if (is_slow || !(next_score >= low_ && next_score <= high_)) next_score = (low_ + high_) / 2;
    } else if (is_slow && std::abs(step) < 2 * std::abs(last_step_)) {
      next_score = score + 2 * last_step_;
    }
    last_step_ = next_score - score;
    last_gradient_ = sums.gradient;
    return next_score;
  }

 private:
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();
  double low_ = -kInfinity;
  double high_ = kInfinity;
  double last_finite_score_ = 0;
  double last_step_ = 0;
  double last_gradient_ = kInfinity;
};

}  // namespace

BaseScore fit_base_score(Loss& loss, const std::vector<double>* fixed_scores, ScoreMatrix& scores,
                         ThreadPool& pool) {
  const Loss::BaseScoreEstimate estimate =
      fixed_scores != nullptr ? Loss::BaseScoreEstimate{.scores = *fixed_scores, .is_optimal = true}
                              : loss.estimate_base_scores(pool);
  BaseScore base_score{.scores = estimate.scores,
                       .mean_hessians = std::vector<double>(scores.output_count()),
                       .median_weight = loss.label_info().estimate_median_weight()};
  std::vector<RootSearch> searches(scores.output_count());
  for (int iteration = 0;; ++iteration) {
    initialize_scores(scores, loss, base_score.scores, pool);
    loss.prepare_scores(scores, pool);
    std::vector<double> next_scores = base_score.scores;
    for (size_t k = 0; k < next_scores.size(); ++k) {
      const auto [sums, absolute_gradient_sum] = sum_gradients(loss, scores, k, pool);
      base_score.mean_hessians[k] = sums.hessian / loss.label_info().total_row_count();
      if (estimate.is_optimal ||
          (std::isfinite(absolute_gradient_sum) &&
           std::abs(sums.gradient) <= kGradientSumTolerance * absolute_gradient_sum))
        continue;
      if (iteration == 0 && !(std::isfinite(sums.gradient) && sums.hessian > 0)) {
        throw_input_error(
            "the loss has gradient sum ", sums.gradient, " and hessian sum ", sums.hessian,
            " at the base scores. Both must be finite, and the hessian sum must be positive; "
            "a loss with a zero second derivative should return None as its hessian");
      }
      // With a non-identity link, the outputs may be coupled and the gradient sum may have no root,
      // so a clamped Newton step replaces the root search.
      const double max_step = loss.get_max_delta_step(k);
      if (loss.traits().link == LinkKind::identity) {
        next_scores[k] = searches[k].compute_next_score(next_scores[k], sums);
      } else if (loss.traits().has_censored_labels) {  // convex, but perhaps without a root
        next_scores[k] = std::clamp(searches[k].compute_next_score(next_scores[k], sums),
                                    next_scores[k] - max_step, next_scores[k] + max_step);
      } else if (sums.hessian > 0) {
        next_scores[k] -= std::clamp(sums.gradient / sums.hessian, -max_step, max_step);
      }
    }
    if (next_scores == base_score.scores || iteration == kMaxBaseScoreIterationCount)
      return base_score;
    base_score.scores = std::move(next_scores);
  }
}

LossAtBaseScore::LossAtBaseScore(const Objective& objective, const LabelInfo& label_info,
                                 ThreadPool& pool)
    : loss(objective.descriptor.make_loss(label_info, objective.options)),
      scores(allocate_scores(label_info.row_count, loss->traits().output_count)),
      base_score(fit_base_score(*loss, nullptr, scores, pool)) {}

BaseScore fit_base_score(const Objective& objective, const LabelInfo& label_info,
                         ThreadPool& pool) {
  return LossAtBaseScore(objective, label_info, pool).base_score;
}

}  // namespace gbdt
