// AdaBoost: SAMME for classification (Zhu, Zou, Rosset and Hastie 2009) and AdaBoost.R2 for
// regression (Drucker 1997).
#pragma once

#include <functional>

#include "params/forest_parameters.hpp"
#include "training_data/training_input.hpp"

namespace gbdt {

// One entry for each base estimator in the ensemble. The last one fitted may have been discarded.
struct AdaBoostHistory {
  std::vector<double> estimator_weights;
  std::vector<double> estimator_errors;
};

// Fits a base estimator with the row `weights`, whose mean is 1, and writes its prediction for each
// row: a class index, or a regression value.
using FitBaseEstimator =
    std::function<void(std::span<const double> weights, std::span<double> predictions)>;

// Boosts any base estimator. `input` needs no table, and every row must have a positive weight.
AdaBoostHistory train_adaboost(const TrainingInput& input, const AdaBoostParameters& parameters,
                               const FitBaseEstimator& fit_estimator,
                               const ThreadPool::CancellationCallback& cancellation_callback);

// Boosts CART trees. A classifier's raw scores are the weighted votes, divided by the sum of the
// estimator weights and, with more than two classes, by class_count - 1.
std::pair<Model, AdaBoostHistory> train_adaboost_trees(
    const TrainingInput& input, const AdaBoostParameters& parameters,
    const ThreadPool::CancellationCallback& cancellation_callback);

}  // namespace gbdt
