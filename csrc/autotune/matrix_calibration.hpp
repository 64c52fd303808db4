// Matrix scaling: calibrates each class's raw score with the raw scores of all classes.
//
// It corrects confusions between particular classes, which one slope cannot. The correction is
// affine, so with vector leaves it is merged into the leaf values.
#pragma once

#include "autotune/calibration.hpp"

namespace gbdt {

// Maps raw scores s to s + weights * center(s - base_scores) + intercepts, where center() subtracts
// the mean over the classes.
struct MatrixCalibration {
  std::vector<double> base_scores;
  std::vector<std::vector<double>> coefficients;  // by class: its weights, then its intercept
};

// The fit and each calibrated leaf cost the square of the class count.
inline constexpr size_t kMaxMatrixCalibrationClassCount = 64;

// Minimizes the penalized log loss of the out-of-fold scores of `result`, after `calibration`. The
// labels must be class indices without offsets, and no row may be out-of-fold twice. Collective.
MatrixCalibration fit_matrix_calibration(const TrainingInput& training_input,
                                         const TrainingResult& result,
                                         const Calibration& calibration, ThreadPool& pool);

// Every leaf of `model` must store a value for each class.
void apply_matrix_calibration(const MatrixCalibration& calibration, Model& model);

}  // namespace gbdt
