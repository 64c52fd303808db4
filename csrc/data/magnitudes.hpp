// Detects a time in the wrong unit. An untyped number in a temporal column means seconds, and a
// time in a numeric column is read as seconds. Either is an error if its magnitude is implausible
// compared with the column's training values, as with epoch milliseconds or a day count.
#pragma once

#include "data/schema.hpp"

namespace gbdt {

// Ignores NaN and infinities.
void extend_range(MagnitudeRange& range, double value);
void extend_range(MagnitudeRange& range, MagnitudeRange other);

// Whether check_unit can throw for a value of an input column of `type`.
inline bool needs_unit_check(const ColumnSchema& column_schema, ValueType type) {
  return column_schema.type != ValueType::unspecified && column_schema.type != type &&
         (is_temporal(column_schema.type) || is_temporal(type));
}

// Throws InputError if `value`, from an input column of `type`, is implausible for `column`.
void check_unit(const Schema& schema, size_t column, double value, ValueType type, size_t row);

// Returns a plural noun such as "timestamps" or "numbers", for error messages.
std::string_view describe_values(ValueType type);

}  // namespace gbdt
