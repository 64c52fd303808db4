#include "loss/pointwise.hpp"

#include <algorithm>

#include "loss/weighted_quantile.hpp"
#include "simd/math_kernels.hpp"

namespace gbdt {

Loss::BaseScoreEstimate PointwiseLoss::estimate_base_scores(ThreadPool& pool) const {
  BaseScoreEstimate estimate = Loss::estimate_base_scores(pool);
  if (formula_ == PointwiseFormula::squared_error) return estimate;
  for (size_t k = 0; k < estimate.scores.size(); ++k) {
    if (const auto leaf_quantile = get_leaf_quantile(k)) {
      std::vector<WeightedValue> labels = get_weighted_labels(label_info(), k);
      estimate.scores[k] = compute_weighted_quantile(labels, leaf_quantile->quantile);
      estimate.is_optimal = formula_ == PointwiseFormula::quantile;
      continue;
    }
    const auto compute_mean = [&](const Column& column) {
      return label_info().compute_weighted_mean(
          pool, [&](IndexRange block, double* out) { column.read(block, out); });
    };
    constexpr double kEpsilon = 0x1p-52;
    const double mean = compute_mean(label_info().get_labels(k));
    const double odds = std::max(mean, kEpsilon) / std::max(1 - mean, kEpsilon);
    const double positive_mean = mean > 0 ? mean : kEpsilon;
    estimate.scores[k] =
        portable_log(formula_ == PointwiseFormula::logistic ? odds : positive_mean);
    estimate.is_optimal = label_info().offsets.empty();
    if (!estimate.is_optimal) estimate.scores[k] -= compute_mean(label_info().get_offsets(k));
  }
  return estimate;
}

std::optional<Loss::LeafQuantile> PointwiseLoss::get_leaf_quantile(size_t output) const {
  if (formula_ == PointwiseFormula::quantile)
    return LeafQuantile{.quantile = get_parameter(output), .huber_delta = 0};
  if (formula_ == PointwiseFormula::huber)
    return LeafQuantile{.quantile = 0.5, .huber_delta = get_parameter(output)};  // Friedman 2001
  return std::nullopt;
}

void PointwiseLoss::compute_gradients(const ScoreMatrix& scores, size_t output, IndexRange block,
                                      double* gradients, double* hessians) const {
  Block<double> labels;
  label_info().get_labels(output).read(block, labels.data());
  get_kernels<PointwiseKernels>()[formula_].compute_gradients(
      scores.data_at(output, block.begin), labels.data(), block.size(), get_parameter(output),
      gradients, hessians);
}

void PointwiseLoss::compute_losses(const ScoreMatrix& scores, IndexRange block, double* out) const {
  Block<double> labels;
  Block<double> output_losses;
  const double output_weight = 1 / static_cast<double>(scores.output_count());
  std::fill_n(out, block.size(), 0);
  for (size_t k = 0; k < scores.output_count(); ++k) {
    label_info().get_labels(k).read(block, labels.data());
    get_kernels<PointwiseKernels>()[formula_].compute_losses(
        scores.data_at(k, block.begin), labels.data(), block.size(), get_parameter(k),
        output_losses.data());
    for (size_t i = 0; i < block.size(); ++i) out[i] += output_weight * output_losses[i];
  }
}

}  // namespace gbdt
