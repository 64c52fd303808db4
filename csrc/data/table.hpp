// A view of an encoded, all-numeric table, whose columns are in the order of a Schema.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "data/column.hpp"
#include "data/ngrams.hpp"
#include "runtime/aligned_buffer.hpp"
#include "runtime/types.hpp"

namespace gbdt {

// Row indices have 32 bits within one training process. Offsets and sums have 64.
inline constexpr size_t kMaxTrainingRowCount = std::numeric_limits<RowIndex>::max();

// Returns the ascending `rows` that are in `range`, relative to `range.begin`.
RowSubset slice_subset(const RowSubset& rows, IndexRange range);

// A matrix in compressed sparse row format. A row's column indices are unique, in any order.
struct CsrMatrixView {
  size_t column_count = 0;
  const int64_t* row_offsets = nullptr;  // the first entry of each row, then the end of the last
  const int32_t* column_indices = nullptr;
  Column values;
  const RowIndex* row_indices = nullptr;  // as in Column
  double absent_value = 0;                // of entries that are not stored: 0 or NaN

  IndexRange get_entry_range(size_t row) const {
    if (row_indices != nullptr) row = row_indices[row];
    return {static_cast<size_t>(row_offsets[row]), static_cast<size_t>(row_offsets[row + 1])};
  }

  // Calls visit(row, column, value) for each stored entry of `rows`.
  template <class Visitor>
  void for_each_entry(IndexRange rows, const Visitor& visit) const {
    Block<double> block_values;
    for (size_t row = rows.begin; row < rows.end; ++row) {
      for_each_block(get_entry_range(row), [&](IndexRange block) {
        values.read(block, block_values.data());
        for (size_t i = 0; i < block.size(); ++i)
          visit(row, column_indices[block.begin + i], block_values[i]);
      });
    }
  }

  // Throws InputError unless every row offset and column index is in range.
  void validate_indices(size_t row_count, size_t entry_count) const;
  // Throws InputError if a row has a duplicate column index.
  void validate_unique_columns(size_t row_count) const;
};

struct TableView {
  size_t row_count = 0;
  std::vector<Column> columns;
  std::optional<CsrMatrixView> sparse{};  // if set, its columns precede `columns`
  SharedOwners owners{};
  TextColumns text_columns{};

  size_t column_count() const { return columns.size() + (sparse ? sparse->column_count : 0); }

  // Returns a view of `rows`, in their order. No values are copied.
  TableView select_rows(const RowSubset& rows) const;
};

// Calls visit(batch) for each of a sequence of tables with the same columns. It can be called
// repeatedly.
using TableBatchSource = std::function<void(const std::function<void(const TableView&)>& visit)>;

inline TableBatchSource make_single_batch_source(const TableView& table) {
  return [&table](const auto& visit) { visit(table); };
}

}  // namespace gbdt
