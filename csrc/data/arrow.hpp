// Reads tables through the Arrow C data interface, which Polars, PyArrow and DuckDB export.
#pragma once

#include <span>

#include "data/schema.hpp"
#include "gbdt/arrow.h"

namespace gbdt {

// A range of rows of an Arrow array.
struct ArrowChunk {
  const ArrowArray* array;
  IndexRange rows;  // includes `array->offset`
};

// Reads the concatenation of `chunks`. A single chunk of a primitive numeric type is not copied,
// and string data never is. `parent_missing` flags the rows in which an enclosing struct is null.
InputColumn read_arrow_column(const ArrowSchema& type, std::string_view name,
                              std::span<const ArrowChunk> chunks, SharedOwners& owners,
                              const uint8_t* parent_missing = nullptr);

// Like read_arrow_column, for child `child_index` of a struct array.
InputColumn read_arrow_child(const ArrowSchema& struct_type, size_t child_index,
                             std::span<const ArrowChunk> struct_chunks, SharedOwners& owners,
                             const uint8_t* parent_missing);

// Returns a null mask with one byte per row, or nullptr if no row is null.
const uint8_t* read_arrow_nulls(std::span<const ArrowChunk> chunks, SharedOwners& owners,
                                const uint8_t* parent_missing = nullptr);

// Consumes a stream of record batches. The caller must release `stream`. If `expected_schema` has
// column names, all other columns are skipped, even those of unsupported types.
InputTable read_arrow_table(ArrowArrayStream& stream, const Schema* expected_schema,
                            long long n_jobs, const ThreadPool::CancellationCallback& callback);

// Consumes a stream of the chunks of one column. The caller must release `stream`.
InputColumn read_arrow_chunked_array(ArrowArrayStream& stream, std::string_view name,
                                     SharedOwners& owners);

}  // namespace gbdt
