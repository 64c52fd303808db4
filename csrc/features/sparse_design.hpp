// The numeric inputs of a wide linear term, such as word counts, stored by their nonzero values.
//
// An input is divided by its median nonzero magnitude and not by its standard deviation. One
// penalty then shrinks the coefficient of a rare input more than that of a frequent one.
#pragma once

#include <span>
#include <vector>

#include "distributed/row_distribution.hpp"
#include "model/model.hpp"
#include "runtime/thread_pool.hpp"

namespace gbdt {

struct NonzeroEntry {
  RowIndex row;
  double value;
};

// Returns the values that are neither 0 nor missing for each of `slots`, in row order.
std::vector<std::vector<NonzeroEntry>> read_nonzero_entries(const TableView& table,
                                                            std::span<const SlotIndex> slots,
                                                            ThreadPool& pool);

class SparseDesign {
 public:
  using Vector = std::vector<double>;

  // The arguments are those of LinearDesign. Collective.
  SparseDesign(const TableView& table, const RowDistribution& row_distribution,
               size_t max_row_count, std::span<const SlotIndex> slots, const Vector& row_weights,
               ThreadPool& pool);

  size_t input_count() const { return inputs_.size(); }
  double get_variance(size_t input_index) const { return inputs_[input_index].variance; }

  // Appends the product of each scaled and centered input with `row_values`, which has one entry
  // for each sampled row and sums to `value_sum`.
  void append_transposed_products(const Vector& row_values, double value_sum,
                                  Vector& products) const;
  // Adds the inputs times `coefficients` to the `scores` of all local rows.
  void add_products(std::span<const double> coefficients, std::span<double> scores) const;

  // Appends each input's slot, bounds, center and missing term to `node`.
  void append_inputs(LinearNode& node) const;
  void append_weights(std::span<const double> coefficients, LinearNode& node) const;

 private:
  struct Input {
    SlotIndex slot = 0;
    double lower_bound = 0;
    double upper_bound = 0;
    double scale = 0;  // 0 if the input is unusable
    // The remaining fields describe the clipped and scaled values.
    double mean = 0;
    double variance = 0;
    std::vector<NonzeroEntry> sample_entries{};
    std::vector<NonzeroEntry> local_entries{};

    void fit_scale(const Vector& row_weights);
  };

  std::vector<Input> inputs_;
};

}  // namespace gbdt
