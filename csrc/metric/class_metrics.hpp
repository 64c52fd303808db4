// The metrics of a classifier. `predictions` has the probability of each class.
#pragma once

#include "data/label_info.hpp"
#include "data/score_matrix.hpp"

namespace gbdt {

double compute_accuracy(const LabelInfo& label_info, const ScoreMatrix& predictions,
                        ThreadPool& pool);

// With two classes, returns the F1 score of class 1. Otherwise returns the mean over the classes
// that occur in the labels or are predicted.
double compute_f1(const LabelInfo& label_info, const ScoreMatrix& predictions, ThreadPool& pool);

// With more than two classes, returns the mean one-versus-rest AUC, weighted by the classes'
// frequencies.
double compute_auc(const LabelInfo& label_info, const ScoreMatrix& predictions, ThreadPool& pool);

double compute_average_precision(const LabelInfo& label_info, const ScoreMatrix& predictions,
                                 ThreadPool& pool);

}  // namespace gbdt
