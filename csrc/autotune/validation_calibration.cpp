#include "autotune/validation_calibration.hpp"

#include <algorithm>

#include "autotune/calibration.hpp"
#include "loss/score_passes.hpp"

namespace gbdt {
namespace {

std::vector<double> compute_calibrated_metrics(const LabelInfo& label_info,
                                               const Objective& objective,
                                               const Calibration& calibration,
                                               std::span<const Metric> metrics,
                                               const TrainingResult& result, ThreadPool& pool) {
  HostScores host_scores(ScoreMatrix(label_info.row_count, calibration.shifts.size()));
  ScoreMatrix& scores = host_scores.matrix();
  std::unique_ptr<Loss> loss = objective.make_evaluation_loss(label_info);
  initialize_scores(scores, *loss, calibration.base_scores, pool);
  EvalSet eval_set("validation", objective, std::move(loss), host_scores);
  // A relative loss is divided by its first value, which must be that of the base scores.
  if (metrics[0].is_robust_loss) eval_set.compute_metrics(metrics.first(1), pool);
  if (result.oof_scores)
    calibration.transform_scores(*result.oof_scores, scores, label_info.row_count, scores);
  return eval_set.compute_metrics(metrics, pool);
}

}  // namespace

void calibrate_on_validation_set(const TrainingInput& validation_input,
                                 const LabelInfo& training_label_info, const Objective& objective,
                                 const std::vector<double>& base_scores,
                                 std::span<const Metric> metrics, TrainingResult& result,
                                 ThreadPool& pool) {
  const Calibration calibration = fit_calibration(validation_input, training_label_info, result,
                                                  objective, base_scores, true, pool);
  if (calibration.slope == 1 &&
      std::ranges::all_of(calibration.shifts, [](double shift) { return shift == 0; }))
    return;
  const LabelInfo label_info = make_label_info(validation_input, result.oof_row_indices);
  const std::vector<double> values =
      compute_calibrated_metrics(label_info, objective, calibration, metrics, result, pool);
  // The validation series come first, in the order of `metrics`.
  std::vector<MetricHistory>& history = result.progress.history;
  const double change = values[0] - history[0].values[result.round_count];
  if (metrics[0].higher_is_better ? change < 0 : change > 0) return;
  apply_calibration(calibration, result.model);
  for (size_t i = 0; i < values.size(); ++i) history[i].values[result.round_count] = values[i];
}

}  // namespace gbdt
