#include "predict/slot_buffer.hpp"

#include <algorithm>

namespace gbdt {

void SlotBuffer::read_sparse_column(const CsrMatrixView& sparse, size_t column, double* out) {
  if (sparse_entries_.empty()) {
    sparse.for_each_entry(block_, [&](size_t row, ColumnIndex entry_column, double value) {
      sparse_entries_.push_back({entry_column, static_cast<RowIndex>(row - block_.begin), value});
    });
    std::ranges::sort(sparse_entries_, {}, &SparseEntry::column);
  }
  std::fill_n(out, row_count(), sparse.absent_value);
  for (const SparseEntry& entry :
       std::ranges::equal_range(sparse_entries_, column, {}, &SparseEntry::column))
    out[entry.row] = entry.value;
}

const double* SlotBuffer::read_values(size_t slot, double* scratch) {
  if (slot >= first_stored_slot_) return get_values(slot);
  const std::optional<CsrMatrixView>& sparse = table_->sparse;
  if (sparse && slot < sparse->column_count) {
    read_sparse_column(*sparse, slot, scratch);
  } else {
    table_->columns[slot - (sparse ? sparse->column_count : 0)].read(block_, scratch);
  }
  return scratch;
}

std::vector<double> read_table_column(const TableView& table, size_t column) {
  std::vector<double> values(table.row_count);
  SlotBuffer slots(table, 0);
  for_each_block({0, table.row_count}, [&](IndexRange block) {
    slots.select_block(block);
    slots.read_values(column, &values[block.begin]);
  });
  return values;
}

}  // namespace gbdt
