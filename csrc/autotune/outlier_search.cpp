#include "autotune/outlier_search.hpp"

#include <algorithm>
#include <cmath>

#include "autotune/fit_clock.hpp"
#include "runtime/random.hpp"
#include "training_data/cv_folds.hpp"

namespace gbdt {
namespace {

constexpr size_t kPilotFoldCount = 3;
constexpr size_t kPilotRoundCount = 15;
constexpr double kClipMargin = 1.5;         // times the largest distance that must not be clipped
constexpr double kPilotTimeFraction = 0.1;  // of `time_limit`
// A label is not noise if its prediction covers this fraction of its distance from the center.
constexpr double kExplainedFraction = 0.25;

// operator+= takes the maximum, so that RowDistribution::allreduce() computes a global maximum.
struct MaxDistance {
  double value = 0;

  MaxDistance& operator+=(MaxDistance other) {
    value = std::max(value, other.value);
    return *this;
  }
};

TrainingResult fit_pilot(const TrainingInput& training_input, const BinnedSubset& full_dataset,
                         std::span<const CVSplit> splits, const Objective& objective,
                         const BoostingParameters& user_parameters,
                         const ExecutionContext& context) {
  BoostingParameters parameters;
  parameters.learning_rate = 0.3;
  parameters.min_samples_leaf = 2;
  parameters.random_state = user_parameters.random_state;
  const FitClock clock(full_dataset.label_info.row_distribution);
  const auto is_timed_out = [&](const TrainingProgress& /*progress*/) {
    return clock.has_exceeded(kPilotTimeFraction *
                              user_parameters.time_limit.value_or(kNoUpperBound));
  };
  const CVFolds folds = make_folds(training_input, full_dataset.clone(training_input), splits,
                                   std::nullopt, context.pool);
  const LoopConfig loop_config{.max_rounds = kPilotRoundCount,
                               .early_stopping_rounds = {},
                               .metrics = {},
                               .on_round_end = is_timed_out};
  return run_boosting_loop(folds, objective, parameters, loop_config, nullptr, context);
}

double find_max_distance(const LabelInfo& label_info, size_t label_index, double center) {
  MaxDistance distance;
  for_each_value<double>(label_info.labels[label_index], label_info.row_count,
                         [&](size_t, double label) { distance += {std::abs(label - center)}; });
  return label_info.row_distribution.allreduce(distance).value;
}

// Widens each clip to include the labels that a pilot fit predicts out-of-fold.
void exempt_explained_labels(const TrainingInput& training_input, const BinnedSubset& full_dataset,
                             const Objective& objective, const BoostingParameters& parameters,
                             std::span<LabelClip> clips, const ExecutionContext& context) {
  const std::vector<CVSplit> splits =
      make_kfold_splits(full_dataset.label_info, full_dataset.groups, kPilotFoldCount,
                        derive_seed(parameters.random_state, 0));
  if (splits.empty()) return;
  const TrainingResult pilot =
      fit_pilot(training_input, full_dataset, splits, objective, parameters, context);
  const size_t row_count = pilot.oof_row_indices.size();
  const LabelInfo oof_label_info = make_label_info(training_input, pilot.oof_row_indices);
  const LossTraits traits = objective.get_traits(full_dataset.label_info);
  ScoreMatrix predictions(row_count, traits.output_count);
  if (pilot.oof_scores)
    apply_link(traits.link, *pilot.oof_scores, row_count, predictions, context.pool);
  for (size_t k = 0; k < clips.size(); ++k) {
    LabelClip& clip = clips[k];
    MaxDistance max_explained_distance;
    for_each_value<double>(oof_label_info.labels[k], row_count, [&](size_t row, double label) {
      const double distance = label - clip.center;
      if ((*predictions.data_at(k, row) - clip.center) * distance >=
          kExplainedFraction * distance * distance)
        max_explained_distance += {std::abs(distance)};
    });
    clip.max_distance = std::max(
        clip.max_distance,
        kClipMargin * oof_label_info.row_distribution.allreduce(max_explained_distance).value);
  }
}

// Returns a clip distance that leaves the training labels unchanged. It is infinite unless a
// validation label is outside their range and dominates the other validation labels.
double find_validation_clip_distance(const LabelInfo& validation, size_t label_index, double center,
                                     double max_training_distance, ThreadPool& pool) {
  const LabelClip clip = find_label_clip(validation, label_index, pool);
  const double limit = std::max(clip.max_distance + std::abs(clip.center - center),
                                kClipMargin * max_training_distance);
  return find_max_distance(validation, label_index, center) > limit ? limit : HUGE_VAL;
}

bool is_active(const LabelClip& clip) { return std::isfinite(clip.max_distance); }

}  // namespace

std::vector<LabelClip> choose_label_clips(const TrainingInput& training_input,
                                          const BinnedSubset& full_dataset,
                                          const LabelInfo* validation, const Objective& objective,
                                          const BoostingParameters& parameters,
                                          const ExecutionContext& context) {
  const LossTraits traits = objective.get_traits(full_dataset.label_info);
  const bool predicts_mean =
      (traits.is_heavy_tailed && !traits.has_row_dependencies && !objective.descriptor.is_custom) ||
      traits.link == LinkKind::mean_and_std;
  if (!predicts_mean || traits.has_censored_labels) return {};
  std::vector<LabelClip> clips(full_dataset.label_info.labels.size());
  for (size_t k = 0; k < clips.size(); ++k)
    clips[k] = find_label_clip(full_dataset.label_info, k, context.pool);
  if (std::ranges::any_of(clips, is_active))
    exempt_explained_labels(training_input, full_dataset, objective, parameters, clips, context);
  for (size_t k = 0; k < clips.size(); ++k) {
    LabelClip& clip = clips[k];
    const double max_distance = find_max_distance(full_dataset.label_info, k, clip.center);
    if (max_distance > clip.max_distance) {
      restore_mean(clip, full_dataset.label_info, k, traits.link == LinkKind::exp, context.pool);
    } else {
      clip.max_distance = validation == nullptr
                              ? HUGE_VAL
                              : find_validation_clip_distance(*validation, k, clip.center,
                                                              max_distance, context.pool);
    }
  }
  return std::ranges::any_of(clips, is_active) ? clips : std::vector<LabelClip>();
}

}  // namespace gbdt
