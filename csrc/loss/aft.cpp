#include "loss/aft.hpp"

#include <cmath>

#include "simd/math_kernels.hpp"

namespace gbdt {
namespace {

const AftKernels::DistributionKernels& get_aft_kernels(AftDistribution distribution) {
  return get_kernels<AftKernels>().by_distribution[static_cast<size_t>(distribution)];
}

}  // namespace

AftLoss::AftLoss(const LabelInfo& label_info, AftDistribution distribution, double scale)
    : Loss(label_info, {.link = LinkKind::exp,
                        .is_heavy_tailed = distribution != AftDistribution::logistic,
                        .has_censored_labels = true}),
      distribution_(distribution),
      scale_(scale),
      log_bounds_(label_info.row_count, 2) {
  for (const size_t column : {0, 1}) {
    for_each_block({0, label_info.row_count}, [&](IndexRange block) {
      Block<double> times{};
      label_info.labels[column].read(block, times.data());
      Block<double> log_times = times;
      get_kernels<MathKernels>().log(log_times.data(), block.size());
      double* out = log_bounds_.data_at(column, block.begin);
      for (size_t i = 0; i < block.size(); ++i) {
        out[i] = std::isinf(times[i]) ? kInfiniteLogTime : log_times[i];
        if (times[i] == 0) out[i] = -kInfiniteLogTime;
      }
    });
  }
}

// Returns the mean of the finite log bounds minus the offsets.
Loss::BaseScoreEstimate AftLoss::estimate_base_scores(ThreadPool& pool) const {
  const auto average_finite_bounds = [&](bool counts_only) {
    return label_info().compute_weighted_mean(pool, [&](IndexRange block, double* out) {
      Block<double> offsets{};
      if (!label_info().offsets.empty()) label_info().offsets[0].read(block, offsets.data());
      for (size_t i = 0; i < block.size(); ++i) {
        out[i] = 0;
        for (const size_t column : {0, 1}) {
          const double bound = *log_bounds_.data_at(column, block.begin + i);
          if (std::abs(bound) < kInfiniteLogTime) out[i] += counts_only ? 1 : bound - offsets[i];
        }
      }
    });
  };
  const double bounds_per_row = average_finite_bounds(true);
  return {.scores = {bounds_per_row > 0 ? average_finite_bounds(false) / bounds_per_row : 0},
          .is_optimal = bounds_per_row == 0};
}

void AftLoss::compute_gradients(const ScoreMatrix& scores, size_t /*output*/, IndexRange block,
                                double* gradients, double* hessians) const {
  get_aft_kernels(distribution_)
      .compute_gradients(
          {block.size(), scores.data_at(0, block.begin), log_bounds_.data_at(0, block.begin),
           log_bounds_.data_at(1, block.begin), scale_},
          gradients, hessians);
}

void AftLoss::compute_losses(const ScoreMatrix& scores, IndexRange block, double* out) const {
  get_aft_kernels(distribution_)
      .compute_losses(
          {block.size(), scores.data_at(0, block.begin), log_bounds_.data_at(0, block.begin),
           log_bounds_.data_at(1, block.begin), scale_},
          out);
}

}  // namespace gbdt
