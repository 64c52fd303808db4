// The interface through which an accelerator maps a table's values to bins.
#pragma once

#include "binning/binned_matrix.hpp"

namespace gbdt {

class TableBinner {
 public:
  virtual ~TableBinner() = default;

  // Has the effect of matrix.append_features(batches, 0, features, pool).
  virtual void append_features(BinnedMatrix& matrix, const TableBatchSource& batches,
                               std::span<const Feature> features, ThreadPool& pool) const = 0;
};

}  // namespace gbdt
