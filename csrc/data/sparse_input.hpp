// Input columns that store only some of their rows, as pandas' sparse columns do.
#pragma once

#include "data/input_table.hpp"

namespace gbdt {

// Whether the column is sparse and its fill value is 0, as in a sparse matrix.
inline bool is_zero_filled(const InputColumn& column) {
  return column.sparse_index && column.sparse_index->fill_value == 0;
}

void densify_column(InputColumn& column, size_t row_count, SharedOwners& owners);

// Returns the stored values of the ascending `rows`, then the fill value if any of them has it.
std::vector<double> collect_sparse_values(const InputColumn& column, size_t row_count,
                                          const RowSubset& rows);

// Replaces the table's columns with compressed sparse rows. Where `sparse_columns` has a
// zero-filled column rather than nullptr, that replaces the table's column.
void compress_rows(TableView& table, std::span<const InputColumn* const> sparse_columns,
                   ThreadPool& pool);

}  // namespace gbdt
