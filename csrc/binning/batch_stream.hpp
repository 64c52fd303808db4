// A table that arrives in batches and is never in memory at once. Each operation is a separate pass
// over the batches.
#pragma once

#include <functional>

#include "binning/binned_dataset.hpp"

namespace gbdt {

// Calls visit(batch) for each batch in order, on the calling thread.
using InputBatchSource = std::function<void(const std::function<void(const InputTable&)>& visit)>;

// A selection of the rows of an InputBatchSource.
struct BatchStream {
  const InputBatchSource& batches;
  const RowSubset& row_subset;  // ascending
  size_t total_row_count = 0;   // of all batches, selected or not

  size_t selected_row_count() const { return row_subset ? row_subset->size() : total_row_count; }

  // Returns the schema that make_initial_schema, `set_column_kinds` and infer_schema_and_encode
  // would produce from the concatenated batches, and sets `total_row_count`. Collective.
  Schema infer_schema(const std::function<void(Schema&)>& set_column_kinds,
                      Communicator& communicator, ThreadPool& pool);

  // Returns a source of the selected rows, encoded by `schema`. It throws InputError if the batches
  // no longer have `total_row_count` rows, and never yields more than that.
  TableBatchSource make_table_source(const Schema& schema, ThreadPool& pool) const;

  // Copies into memory the columns that `column_mask` flags. The other columns read as 0.
  TableView read_columns(const Schema& schema, std::span<const uint8_t> column_mask,
                         ThreadPool& pool) const;
};

}  // namespace gbdt
