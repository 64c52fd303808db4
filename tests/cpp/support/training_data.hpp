// Seeded synthetic training data, and parameters parsed from a string.
#pragma once

#include <string>

#include "params/boosting_parameters.hpp"
#include "training_data/training_input.hpp"

namespace gbdt::testing {

struct DataSpec {
  size_t row_count = 1500;
  size_t class_count = 0;  // 0 for regression
  bool is_sparse = false;
  bool has_weights = false;
  double outlier_label = 0;  // if nonzero, the regression label of every 200th row
  uint64_t seed = 1;
};

// The labels depend on every column:
//
//   0, 1  continuous, with missing values in column 1
//   2, 3  small integers, which a back end can bundle
//   4     categorical with missing values, or an integer in a sparse table
//   5, 6  90% zeros, with missing values in column 6
//
// The result owns its storage.
TrainingInput make_training_input(const DataSpec& spec);

// `assignments` has the form "name=value name=value".
BoostingParameters parse_parameters(const std::string& assignments);

}  // namespace gbdt::testing
