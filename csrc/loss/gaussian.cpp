#include "loss/gaussian.hpp"

#include <algorithm>
#include <cmath>

#include "loss/weighted_quantile.hpp"
#include "simd/math_kernels.hpp"

namespace gbdt {
namespace {

// Keeps the precision, 1 / std^2, finite for any label variance.
constexpr double kMinGaussianStd = 1e-125;

}  // namespace

GaussianLoss::GaussianLoss(const LabelInfo& label_info, double min_std)
    : PrecomputedGradientLoss(label_info, {.output_count = 2, .link = LinkKind::mean_and_std}),
      min_std_(std::max(min_std, kMinGaussianStd)) {}

Loss::BaseScoreEstimate GaussianLoss::estimate_base_scores(ThreadPool& /*pool*/) const {
  const std::vector<WeightedValue> labels = get_weighted_labels(label_info(), 0);
  const auto row_count = static_cast<double>(labels.size());
  double shift = 0;
  for (const auto [value, weight] : labels) shift += weight * (value - labels[0].value) / row_count;
  const double mean = labels[0].value + shift;
  double variance = 0;
  for (const auto [value, weight] : labels)
    variance += weight * (value - mean) * (value - mean) / row_count;
  return {.scores = {mean, portable_log(std::max(std::sqrt(variance), min_std_))},
          .is_optimal = label_info().offsets.empty()};
}

// Uses the expected hessians (Fisher information), because the observed hessians can be near zero.
void GaussianLoss::prepare_scores(const ScoreMatrix& scores, ThreadPool& pool) {
  const double min_variance = min_std_ * min_std_;
  pool.parallel_for_blocks(label_info().row_count, [&](IndexRange block) {
    Block<double> labels;
    label_info().labels[0].read(block, labels.data());
    const double* means = scores.data_at(0, block.begin);
    double* precisions = hessians_.data_at(0, block.begin);
    for (size_t i = 0; i < block.size(); ++i)
      precisions[i] = -2 * *scores.data_at(1, block.begin + i);
    get_kernels<MathKernels>().exp(precisions, block.size());
    for (size_t i = 0; i < block.size(); ++i) {
      const double residual = means[i] - labels[i];
      *gradients_.data_at(0, block.begin + i) = residual * precisions[i];
      *gradients_.data_at(1, block.begin + i) =
          1 - (residual * residual + min_variance) * precisions[i];
    }
    std::fill_n(hessians_.data_at(1, block.begin), block.size(), 2);
  });
}

void GaussianLoss::compute_losses(const ScoreMatrix& scores, IndexRange block, double* out) const {
  constexpr double kLogSqrtTwoPi = 0.91893853320467274;
  label_info().labels[0].read(block, out);
  for (size_t i = 0; i < block.size(); ++i) {
    const size_t row = block.begin + i;
    const double residual = *scores.data_at(0, row) - out[i];
    out[i] = kLogSqrtTwoPi + *scores.data_at(1, row) + 0.5 * residual * *gradients_.data_at(0, row);
  }
}

}  // namespace gbdt
