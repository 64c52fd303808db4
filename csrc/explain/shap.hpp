// SHAP values: each column's contribution to the difference between a row's raw scores and their
// expected values.
//
// Without a background they are path-dependent: an absent column follows both children of its
// splits, weighted by cover. The inputs of a derived feature of two columns instead follow their
// training distribution (see permutation_explainer.hpp). With a background they are interventional:
// an absent column takes its value from each background row in turn.
#pragma once

#include "data/table.hpp"
#include "predict/predictor.hpp"

namespace gbdt {

// In both functions, tables follow the model's schema, `background` may be null, and offsets are
// excluded. Both throw InputError unless the model is a sum of trees and linear terms.

// `out` has shape (rows, columns, raw scores), or (rows, columns, columns, raw scores) if
// `has_interactions`.
void compute_shap_values(const Model& model, const TableView& table, const TableView* background,
                         bool has_interactions, ThreadPool& pool, double* out);

std::vector<double> compute_expected_scores(const Predictor& predictor, const TableView* background,
                                            ThreadPool& pool);

// The number of threads, within `n_jobs`, that `row_count` rows can keep busy.
size_t choose_shap_thread_count(size_t row_count, long long n_jobs);

}  // namespace gbdt
