// A table in the caller's representation, before a Schema encodes it as a TableView.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/category.hpp"
#include "data/table.hpp"
#include "runtime/error.hpp"
#include "runtime/thread_pool.hpp"

namespace gbdt {

// The logical type of a column's values. An input column of numbers or strings is `unspecified`, as
// is every column of a version 1 or imported model, whose inputs are neither checked nor
// normalized.
enum class ValueType : uint8_t {
  unspecified,
  number,
  string,
  mixed,     // numbers and strings
  interval,  // as strings such as "(18, 35]"
  timestamp,
  duration,
  time_of_day
};

// Whether values of `type` are converted to seconds.
inline bool is_temporal(ValueType type) { return type >= ValueType::timestamp; }

using Dictionary = std::vector<std::optional<Category>>;  // may be unsorted and have duplicates

// The stored rows of a sparse column. All other rows have `fill_value`.
struct SparseIndex {
  std::span<const int32_t> row_indices;  // ascending
  double fill_value = 0;
};

struct InputColumn {
  std::string name;
  Column values;
  const uint8_t* missing_mask = nullptr;  // if set, one byte per row, nonzero if missing
  int64_t ticks_per_second = 0;           // if nonzero, `values` are times or durations in ticks
  // If set, `values` are indices into the dictionary, and negative if missing.
  std::shared_ptr<const Dictionary> dictionary;
  const std::string_view* strings = nullptr;  // replaces `values`; data() is null if missing
  std::optional<SparseIndex> sparse_index;    // if set, `values` has only the stored rows
  bool is_categorical = false;                // the column has strings or a categorical type
  bool has_categorical_type = false;
  // Whether `dictionary` is in rank order. A null entry separates the dictionaries of two chunks.
  bool is_ordered = false;
  ValueType type = ValueType::unspecified;
  std::string time_zone;         // as in ColumnSchema
  std::string period_frequency;  // if set, the numbers are the ordinals of pandas periods

  // Whether `values` has the column's numbers without any conversion.
  bool is_dense_numeric() const {
    return !dictionary && strings == nullptr && missing_mask == nullptr && ticks_per_second == 0 &&
           !sparse_index && period_frequency.empty();
  }
};

struct InputTable {
  size_t row_count = 0;
  bool has_column_names = false;
  std::vector<InputColumn> columns;
  std::optional<CsrMatrixView> sparse;  // replaces `columns`
  SharedOwners owners;

  size_t column_count() const { return sparse ? sparse->column_count : columns.size(); }
};

// A column as indices into `values`, with -1 for missing. Strings are views into the input column.
struct FactorizedColumn {
  AlignedBuffer<int32_t> indices;
  std::vector<std::optional<CategoryView>> values;
};

// Polls `pool` for cancellation, unless it is null.
FactorizedColumn factorize_column(const InputColumn& column, size_t row_count,
                                  ThreadPool* pool = nullptr);

// Makes `column` categorical, with `indices` into `dictionary` as its values.
void set_dictionary(InputColumn& column, AlignedBuffer<int32_t> indices, Dictionary dictionary,
                    SharedOwners& owners);

// Throws the InputError for a string `value` in a column of numbers, or the reverse.
[[noreturn]] void throw_type_mismatch(const ErrorColumn& error_column, const CategoryView& value,
                                      size_t row);

// Returns the values of a column without strings or a dictionary, with times in seconds and NaN for
// missing values. Copies them only if the column has ticks or a missing mask.
Column convert_to_numbers(const InputColumn& column, size_t row_count, SharedOwners& owners);

// Equal times convert to the same double, whatever `ticks_per_second` is.
double convert_to_seconds(int64_t ticks, int64_t ticks_per_second);

// For a loop with short iterations: checks `pool` for cancellation on every 4,096th `iteration`.
inline void poll_cancellation(ThreadPool& pool, size_t iteration) {
  if (iteration % 4096 == 4095) pool.throw_if_cancelled();
}

}  // namespace gbdt
