// Estimates inference time, in nanoseconds, from a model's size. The estimates select the thread
// count and the engine, and never affect a prediction.
#pragma once

#include "model/model.hpp"

namespace gbdt {

// The costs of one ensemble on a table.
class InferenceCostModel {
 public:
  // `column_count` is that of the model.
  InferenceCostModel(const EnsembleNode& ensemble, size_t column_count);

  double get_compilation_cost() const { return compilation_cost_; }
  double get_reference_row_cost() const { return reference_row_cost_; }
  // `row_stride_bytes` is as in InputType. A compiled engine reads every column that a split tests,
  // which misses the cache in long rows.
  double get_compiled_row_cost(size_t row_stride_bytes = 0) const;
  size_t get_mean_leaf_count() const { return mean_leaf_count_; }

 private:
  size_t mean_leaf_count_ = 0;
  double compilation_cost_ = 0;
  double reference_row_cost_ = 0;
  double compiled_row_cost_ = 0;
  // The columns that a split reads; 0 if there are too few columns to affect the engine choice.
  double tested_column_count_ = 0;
};

// The cost per row of all the nodes of `model` except its ensembles.
double estimate_other_node_cost(const Model& model);

}  // namespace gbdt
