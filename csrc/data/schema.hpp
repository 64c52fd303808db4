// The description of a model's input columns, which is inferred in training and then encodes every
// InputTable as a TableView.
//
// A column's kind is numeric, ordered, categorical or text. It determines the encoded value:
//   numeric      the number; times are in seconds
//   ordered      the category's rank, or NaN for a category that training did not have
//   categorical  the category id: its index in `categories`, or categories.size() if it is unknown
//   text         an index into the column's NgramLists
#pragma once

#include <string>
#include <vector>

#include "data/input_table.hpp"
#include "runtime/thread_pool.hpp"

namespace gbdt {

// How a numeric column's strings are parsed, in order of preference: see data/string_formats.hpp.
enum class StringFormat : uint8_t {
  none,
  date,
  month_first_date,
  day_first_date,
  time_of_day,
  number,
  decimal_comma_number
};

// The kinds to which schema inference may change a column: none, any except text, or any.
enum class KindInference : uint8_t { none, without_text, full };

// The bit widths of the integer parts of a column's finite magnitudes, which indicate their unit.
struct MagnitudeRange {
  uint8_t min_bits = 64;
  uint8_t max_bits = 0;

  bool is_empty() const { return min_bits > max_bits; }
};

struct ColumnSchema {
  std::string name;
  bool is_categorical = false;
  std::vector<Category> categories;  // ascending
  bool is_text = false;              // free text or an identifier; excludes `is_categorical`
  ValueType type = ValueType::unspecified;
  StringFormat string_format = StringFormat::none;
  MagnitudeRange magnitudes{};  // in training; empty for numbers without a column name
  KindInference inference = KindInference::none;  // set only in the result of make_initial_schema
  std::string time_zone{};  // an IANA name, an offset like "+05:30", or "" for UTC
  std::vector<Category> ordered_categories{};  // ascending by value
  std::vector<uint32_t> ranks{};               // parallel to `ordered_categories`

  bool is_ordered() const { return !ranks.empty(); }

  // Whether the encoded values are seconds since 1970.
  bool is_timestamp() const {
    return type == ValueType::timestamp && !is_categorical && !is_ordered();
  }

  // Whether a number must pass through Schema::encode_value, to be converted or checked.
  bool needs_encoding() const {
    return is_categorical || is_text || is_ordered() || is_temporal(type);
  }

  // Whether both columns encode every value identically.
  bool operator==(const ColumnSchema& other) const;
};

struct Schema {
  bool has_column_names = false;
  std::vector<ColumnSchema> columns;
  bool absent_is_missing =
      false;  // whether an entry that a sparse matrix omits is NaN instead of 0

  bool is_categorical(size_t column) const {
    return column < columns.size() && columns[column].is_categorical;
  }

  bool is_text(size_t column) const { return column < columns.size() && columns[column].is_text; }

  // Encodes `value` for a column that is not text. `type` is the input column's type. Throws an
  // InputError that names `row` if the value is invalid for the column. Allocates only to throw.
  double encode_value(size_t column, const CategoryView& value,
                      ValueType type = ValueType::unspecified, size_t row = 0) const;

  // Returns "column 'age'" or "column 3", for error messages.
  std::string describe_column(size_t column) const;
  ErrorColumn make_error_column(size_t column) const { return {column, describe_column(column)}; }
};

// Returns the columns of `input`, with provisional kinds and no categories. Throws InputError if a
// column name is duplicated.
Schema make_initial_schema(const InputTable& input);

// Infers each column's kind and categories from `rows` of `input`, and encodes `input`. The result
// has all rows of `input`, but only `rows` are valid.
TableView infer_schema_and_encode(Schema& schema, const InputTable& input, const RowSubset& rows,
                                  ThreadPool& pool);

// Encodes `input`. Columns are matched by name if both `schema` and `input` have names, and
// otherwise by position. Only `rows` are checked, and valid in the result.
TableView apply_schema(const Schema& schema, const InputTable& input, ThreadPool& pool,
                       const RowSubset& rows = {});

}  // namespace gbdt
