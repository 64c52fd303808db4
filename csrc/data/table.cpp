#include "data/table.hpp"

#include <algorithm>
#include <map>

#include "runtime/assert.hpp"
#include "runtime/error.hpp"

namespace gbdt {

RowSubset slice_subset(const RowSubset& rows, IndexRange range) {
  if (!rows) return std::nullopt;
  GBDT_ASSERT(std::ranges::is_sorted(*rows));
  std::vector<RowIndex> slice(std::ranges::lower_bound(*rows, range.begin),
                              std::ranges::lower_bound(*rows, range.end));
  for (RowIndex& row : slice) row -= range.begin;
  return slice;
}

void CsrMatrixView::validate_indices(size_t row_count, size_t entry_count) const {
  if (row_offsets[0] < 0 || !std::is_sorted(row_offsets, row_offsets + row_count + 1) ||
      static_cast<size_t>(row_offsets[row_count]) > entry_count) {
    throw_input_error(
        "the sparse matrix is invalid: its row offsets must be non-decreasing and between 0 and ",
        entry_count);
  }
  uint32_t max_column_index = 0;  // unsigned, so that a negative index is out of range too
  for (int64_t entry = row_offsets[0]; entry < row_offsets[row_count]; ++entry)
    max_column_index = std::max(max_column_index, static_cast<uint32_t>(column_indices[entry]));
  if (max_column_index >= column_count) {
    throw_input_error("the sparse matrix is invalid: a column index is out of range for ",
                      column_count, " columns");
  }
}

void CsrMatrixView::validate_unique_columns(size_t row_count) const {
  std::vector<int32_t> sorted_columns;
  for (size_t row = 0; row < row_count; ++row) {
    const std::span row_columns(column_indices + row_offsets[row],
                                column_indices + row_offsets[row + 1]);
    if (std::ranges::adjacent_find(row_columns, std::greater_equal()) == row_columns.end())
      continue;
    sorted_columns.assign(row_columns.begin(), row_columns.end());
    std::ranges::sort(sorted_columns);
    const auto duplicate = std::ranges::adjacent_find(sorted_columns);
    if (duplicate != sorted_columns.end())
      throw_input_error("the sparse matrix has column ", *duplicate, " twice in row ",
                        ErrorRow{row});
  }
}

TableView TableView::select_rows(const RowSubset& rows) const {
  TableView selection = *this;
  if (!rows) return selection;
  selection.row_count = rows->size();
  // Columns with the same `row_indices` pointer, including null, share one composed index array.
  std::map<const RowIndex*, const RowIndex*> composed_by_source;
  const auto compose_indices = [&](const RowIndex* source_indices) {
    const RowIndex*& composed = composed_by_source[source_indices];
    if (composed == nullptr) {
      std::vector<RowIndex>& indices = keep_alive(selection.owners, *rows);
      if (source_indices != nullptr) {
        for (RowIndex& row : indices) row = source_indices[row];
      }
      composed = indices.data();
    }
    return composed;
  };
  for (Column& column : selection.columns) column.row_indices = compose_indices(column.row_indices);
  if (selection.sparse)
    selection.sparse->row_indices = compose_indices(selection.sparse->row_indices);
  return selection;
}

}  // namespace gbdt
