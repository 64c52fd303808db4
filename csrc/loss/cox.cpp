#include "loss/cox.hpp"

#include <algorithm>

#include "simd/math_kernels.hpp"

namespace gbdt {

CoxLoss::CoxLoss(const LabelInfo& label_info)
    : Loss(label_info, {.link = LinkKind::exp, .has_row_dependencies = true}),
      period_indices_(label_info.row_count),
      event_weights_{0},
      hazard_ratios_(label_info.row_count) {
  struct Observation {
    double time;
    RowIndex row;
    bool is_censored;
  };
  std::vector<Observation> observations(label_info.row_count);
  for_each_value<double>(
      label_info.labels[0], label_info.row_count,
      [&](RowIndex row, double time) { observations[row] = {time, row, false}; });
  for_each_value<double>(label_info.labels[1], label_info.row_count, [&](size_t row, double event) {
    observations[row].is_censored = event == 0;
  });
  std::ranges::sort(observations, {}, [](const Observation& observation) {
    return std::tuple(observation.time, observation.is_censored, observation.row);
  });
  for (size_t i = 0; i < observations.size(); ++i) {
    const Observation& observation = observations[i];
    if (!observation.is_censored && (i == 0 || observations[i - 1].time != observation.time))
      event_weights_.push_back(0);
    if (!observation.is_censored) event_weights_.back() += label_info.get_weight(observation.row);
    period_indices_[observation.row] = event_weights_.size() - 1;
  }
  risk_set_sums_.resize(event_weights_.size());
  cumulative_hazards_.resize(event_weights_.size());
}

void CoxLoss::prepare_scores(const ScoreMatrix& scores, ThreadPool& pool) {
  pool.parallel_for_blocks(label_info().row_count, [&](IndexRange block) {
    std::copy_n(scores.data_at(0, block.begin), block.size(), &hazard_ratios_[block.begin]);
    get_kernels<MathKernels>().exp(&hazard_ratios_[block.begin], block.size());
  });
  std::ranges::fill(risk_set_sums_, 0);
  for (size_t row = 0; row < label_info().row_count; ++row)
    risk_set_sums_[period_indices_[row]] += label_info().get_weight(row) * hazard_ratios_[row];
  double suffix_sum = 0;
  for (size_t period = risk_set_sums_.size(); period-- > 0;) {
    suffix_sum += risk_set_sums_[period];
    risk_set_sums_[period] = suffix_sum;
  }
  double cumulative_hazard = 0;
  for (size_t period = 1; period < cumulative_hazards_.size(); ++period) {
    // A risk set sums to 0 if all its sample weights underflow relative to the largest weight.
    if (risk_set_sums_[period] > 0)
      cumulative_hazard += event_weights_[period] / risk_set_sums_[period];
    cumulative_hazards_[period] = cumulative_hazard;
  }
}

// For a fixed baseline hazard, the event indicator has a Poisson likelihood. Its mean, the row's
// hazard ratio times the cumulative hazard, is also the hessian.
void CoxLoss::compute_gradients(const ScoreMatrix& /*scores*/, size_t /*output*/, IndexRange block,
                                double* gradients, double* hessians) const {
  label_info().labels[1].read(block, gradients);
  for (size_t i = 0; i < block.size(); ++i) {
    hessians[i] =
        hazard_ratios_[block.begin + i] * cumulative_hazards_[period_indices_[block.begin + i]];
    gradients[i] = hessians[i] - gradients[i];
  }
}

void CoxLoss::compute_losses(const ScoreMatrix& scores, IndexRange block, double* out) const {
  Block<double> events;
  label_info().labels[1].read(block, events.data());
  for (size_t i = 0; i < block.size(); ++i)
    out[i] = risk_set_sums_[period_indices_[block.begin + i]];
  get_kernels<MathKernels>().log(out, block.size());
  for (size_t i = 0; i < block.size(); ++i)
    out[i] = events[i] * (out[i] - *scores.data_at(0, block.begin + i));
}

}  // namespace gbdt
