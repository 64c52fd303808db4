// The design matrix of the linear term: its standardized inputs on a sample of rows, and their
// correlation matrix. Any sparse inputs follow those dense ones, and are treated as uncorrelated.
#pragma once

#include <span>
#include <vector>

#include "distributed/row_distribution.hpp"
#include "features/sparse_design.hpp"
#include "model/model.hpp"
#include "runtime/thread_pool.hpp"

namespace gbdt {

// Adds in a fixed order, so that the result is identical on every instruction set. `right` must be
// at least as long as `left`.
double compute_dot_product(std::span<const double> left, std::span<const double> right);

// Replaces the first lower.size() entries of `right_side` with the solution x of (A + penalty *
// identity) x = right_side. `lower` is the lower triangle of the positive semidefinite matrix A.
void solve_ridge_system(std::vector<std::vector<double>> lower, double penalty,
                        std::span<double> right_side);

// Returns a node that clips `input`, and standardizes it to weighted mean 0 and variance 1 on the
// sample `values`.
LinearNode make_standardizing_node(SlotIndex input, std::vector<double> values,
                                   std::vector<double> row_weights);

// Coefficient vectors have one entry for each input, and then the intercept.
class LinearDesign {
 public:
  using Vector = std::vector<double>;

  // `row_weights` has one entry per row of allgather_row_sample(table, row_distribution,
  // max_row_count), and sums to 1. Each input is standardized to weighted mean 0 and variance 1, or
  // to 0 if it is constant. Collective.
  LinearDesign(const TableView& table, const RowDistribution& row_distribution,
               size_t max_row_count, std::vector<SlotIndex> inputs,
               std::span<const SlotIndex> sparse_inputs, const Vector& row_weights,
               ThreadPool& pool);

  size_t input_count() const { return terms_.size() + sparse_.input_count(); }
  double get_variance(size_t input_index) const {
    return input_index < terms_.size() ? 1 : sparse_.get_variance(input_index - terms_.size());
  }
  // Returns the effective number of coefficients of a ridge fit, ignoring correlations.
  double estimate_degrees_of_freedom(double hessian_sum, double penalty) const;

  // Returns the transposed design matrix times `row_values`. This maps a gradient with respect to
  // the rows' scores to a gradient with respect to the coefficients.
  Vector multiply_transposed(const Vector& row_values) const;
  // Solves (correlation matrix + penalty * identity) x = right_side. The intercept has no penalty.
  Vector solve_regularized(double penalty, Vector right_side) const;
  // Returns a node that computes one output per vector in `coefficients` from the raw inputs.
  LinearNode make_node(std::span<const Vector> coefficients) const;
  // Returns the outputs of make_node(coefficients) for all local rows, up to rounding.
  TableView compute_scores(std::span<const Vector> coefficients, ThreadPool& pool) const;

 private:
  LinearNode make_dense_node(std::span<const Vector> coefficients) const;

  TableView table_;  // has the dense inputs of the local rows at their slots
  SparseDesign sparse_;
  LinearNode node_;                   // clipping bounds and centers; `weights` is empty
  std::vector<Vector> terms_;         // by input, then row
  Vector scales_;                     // by input: the factor that standardizes the node's term
  std::vector<Vector> correlations_;  // the lower triangle
};

}  // namespace gbdt
