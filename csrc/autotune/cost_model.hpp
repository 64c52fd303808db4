// Estimates the cost of boosting, in approximate nanoseconds on one core. The estimates depend on
// the shape of the dataset and never on a clock, so decisions based on them are the same on every
// machine.
#pragma once

#include "features/derived_features.hpp"

namespace gbdt {

class TrainingCostModel {
 public:
  TrainingCostModel(const BinnedSubset& subset, size_t output_count);

  // Returns the cost of one round of one booster on `row_count` rows.
  double estimate_round_cost(const BoostingParameters& parameters, const DerivedFeatures& derived,
                             size_t row_count) const;

 private:
  std::shared_ptr<const Schema> schema_;
  double output_count_;
  double bytes_per_row_ = 0;  // of bin indices, after feature bundling
  double bin_count_ = 0;
  double encoded_column_count_ = 0;  // high-cardinality and text columns
};

}  // namespace gbdt
