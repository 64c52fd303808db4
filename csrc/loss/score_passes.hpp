// Operations over all rows of a score matrix: allocation, initialization, updates and gradient
// sums.
#pragma once

#include "loss/gradient_pair.hpp"
#include "loss/loss.hpp"

namespace gbdt {

// Leaves the rows uninitialized. Throws OutOfMemoryError if training with a matrix of this size
// would exceed the memory limit.
ScoreMatrix allocate_scores(size_t row_count, size_t output_count);

// Sets output k of `scores` to base_scores[k] plus each row's offset.
void initialize_scores(ScoreMatrix& scores, const Loss& loss, std::span<const double> base_scores,
                       ThreadPool& pool);

ScoreMatrix copy_scores(const ScoreMatrix& scores, size_t row_count);

// Copies the first `row_count` rows of `source` to the rows of `destination` from `first_row`.
void copy_score_rows(const ScoreMatrix& source, size_t row_count, ScoreMatrix& destination,
                     size_t first_row, ThreadPool& pool);

// Writes the link function of `scores` to `predictions`.
void apply_link(LinkKind kind, const ScoreMatrix& scores, size_t row_count,
                ScoreMatrix& predictions, ThreadPool& pool);

// Adds `factor` times column k of `values` to output k of `scores`.
void add_to_scores(const TableView& values, double factor, ScoreMatrix& scores, ThreadPool& pool);

// Sums of one output's weighted gradients and hessians over the rows of all workers.
struct GradientTotals {
  GradientPair<double> sums;
  double absolute_gradient_sum = 0;
};

GradientTotals sum_gradients(const Loss& loss, const ScoreMatrix& scores, size_t output,
                             ThreadPool& pool);

}  // namespace gbdt
