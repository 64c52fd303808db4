#include "autotune/refit.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/error.hpp"
#include "training_data/cv_folds.hpp"

namespace gbdt {

bool has_untrained_rows(const BinnedSubset& full_dataset, std::span<const CVSplit> splits) {
  if (splits.empty()) return false;
  std::vector<uint8_t> is_trained(full_dataset.label_info.row_count);
  for (const CVSplit& split : splits) {
    for (const RowIndex row : split.training_rows) is_trained[row] = 1;
  }
  return full_dataset.label_info.row_distribution.allreduce(std::ranges::count(is_trained, 0)) > 0;
}

size_t extend_round_count(const TrainingResult& result, size_t max_round_count) {
  constexpr double kTolerance = 0.5;  // of the improvement at the best round
  const std::vector<double>& metric_values = result.progress.history[0].values;
  const double best_value = metric_values[result.round_count];
  size_t round = std::min(metric_values.size() - 1, max_round_count);
  while (round > result.round_count && std::abs(metric_values[round] - best_value) >=
                                           kTolerance * std::abs(metric_values[0] - best_value))
    --round;
  return std::max(round, result.round_count);
}

void refit_on_all_rows(const TrainingInput& training_input, BinnedSubset full_dataset,
                       const Objective& objective, const BoostingParameters& parameters,
                       size_t round_count, const Model* init_model, TrainingResult& result,
                       const ExecutionContext& context) {
  const LoopConfig loop_config{.max_rounds = round_count,
                               .early_stopping_rounds = {},
                               .metrics = {},
                               .includes_init_rounds = true};
  try {
    const CVFolds folds =
        make_folds(training_input, std::move(full_dataset), {}, std::nullopt, context.pool);
    TrainingResult refit_result =
        run_boosting_loop(folds, objective, parameters, loop_config, init_model, context);
    if (refit_result.round_count < round_count) return;
    result.model = std::move(refit_result.model);
    result.round_count = round_count;
  } catch (const DeadlineExceeded&) {
    return;  // keep the validated model
  }
}

}  // namespace gbdt
