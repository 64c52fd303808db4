// The values of a model's slots, for one block of a table's rows or for a single row. Computed
// slots are stored here. Column slots are read from the table on demand, except for a single row.
#pragma once

#include "data/table.hpp"

namespace gbdt {

class SlotBuffer {
 public:
  // For blocks of up to `max_row_count` rows. The computed slots follow the columns of `table`.
  SlotBuffer(const TableView& table, size_t computed_slot_count, size_t max_row_count = kBlockRows)
      : table_(&table),
        text_columns_(&table.text_columns),
        first_stored_slot_(table.column_count()),
        values_(computed_slot_count * round_up(max_row_count, 8), 0.0) {}

  // For a single row. Every slot is stored, including the columns.
  SlotBuffer(size_t slot_count, const TextColumns& text_columns)
      : text_columns_(&text_columns), values_(slot_count, 0.0) {}

  const TableView& table() const { return *table_; }
  IndexRange block() const { return block_; }
  size_t row_count() const { return block_.size(); }
  // The distance between consecutive stored slots. Kernels may access the padding up to it.
  size_t stride() const { return stride_; }

  void select_block(IndexRange block) {
    block_ = block;
    stride_ = round_up(block.size(), 8);
    sparse_entries_.clear();
  }

  const NgramLists& get_ngram_lists(ColumnIndex column) const { return *text_columns_->at(column); }

  // `slot` must be a stored slot.
  double* get_values(size_t slot) { return &values_[(slot - first_stored_slot_) * stride_]; }

  // Returns the values of any slot. A table column is copied to `scratch`.
  const double* read_values(size_t slot, double* scratch);

 private:
  struct SparseEntry {
    ColumnIndex column;
    RowIndex row;  // within the block
    double value;
  };

  void read_sparse_column(const CsrMatrixView& sparse, size_t column, double* out);

  const TableView* table_ = nullptr;
  const TextColumns* text_columns_;
  size_t first_stored_slot_ = 0;
  AlignedBuffer<double> values_;
  IndexRange block_{0, 1};
  size_t stride_ = 1;
  std::vector<SparseEntry> sparse_entries_;  // of the block, sorted by column; filled on first use
};

// Copies one column of a dense or sparse table.
std::vector<double> read_table_column(const TableView& table, size_t column);

}  // namespace gbdt
