// A compressed sparse column (CSC) copy of a CSR matrix, for binning.
#pragma once

#include <vector>

#include "data/table.hpp"
#include "runtime/thread_pool.hpp"
#include "runtime/types.hpp"

namespace gbdt {

// The entries of each column are in row order. Those equal to `absent_value` are omitted.
struct CscMatrix {
  size_t row_count = 0;
  double absent_value = 0;  // 0 or NaN
  std::vector<size_t> column_starts;
  const RowIndex* row_indices = nullptr;
  Column values;
  SharedOwners row_index_owners;  // separate, because `row_indices` outlives `values`
  SharedOwners value_owners;

  CscMatrix(const CsrMatrixView& csr, size_t csr_row_count, ThreadPool& pool);

  size_t column_count() const { return column_starts.size() - 1; }
  IndexRange get_entry_range(size_t column) const {
    return {column_starts[column], column_starts[column + 1]};
  }
};

}  // namespace gbdt
