// Calibrates a model's raw scores on its out-of-fold predictions.
//
// Shrinkage and early stopping bias quantiles toward the median, and bias the mean prediction
// downward under a log link. On small datasets, probabilities are also overconfident. The
// correction is affine and is merged into the leaf values, so monotone constraints still hold and
// SHAP values remain exact.
#pragma once

#include "boosting/boosting_loop.hpp"

namespace gbdt {

// Maps raw score s of output k, excluding any offset, to base_scores[k] + slope * (s -
// base_scores[k]) + shifts[k].
struct Calibration {
  std::vector<double> base_scores;
  double slope = 1;
  std::vector<double> shifts;

  // `constant_scores` are `base_scores` plus the offsets, and may be the same matrix as `output`.
  void transform_scores(const ScoreMatrix& scores, const ScoreMatrix& constant_scores,
                        size_t row_count, ScoreMatrix& output) const;
};

// `full_label_info` covers all training rows. `is_exchangeable` must be false if the out-of-fold
// rows may have a different distribution from the others, as in a time series; mean predictions are
// then not corrected.
Calibration fit_calibration(const TrainingInput& training_input, const LabelInfo& full_label_info,
                            const TrainingResult& result, const Objective& objective,
                            std::vector<double> base_scores, bool is_exchangeable,
                            ThreadPool& pool);

void apply_calibration(const Calibration& calibration, Model& model);

}  // namespace gbdt
