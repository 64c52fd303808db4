// The serialized fields of a schema, in file order. See model/fields.hpp.
#pragma once

#include <array>
#include <string_view>

#include "data/schema.hpp"
#include "model/format_version.hpp"

namespace gbdt {

constexpr auto get_enum_names(ValueType /*type*/) {
  return std::to_array<std::string_view>({"unspecified", "number", "string", "mixed", "interval",
                                          "timestamp", "duration", "time_of_day"});
}

constexpr auto get_enum_names(StringFormat /*format*/) {
  return std::to_array<std::string_view>({"none", "date", "month_first_date", "day_first_date",
                                          "time_of_day", "number", "decimal_comma_number"});
}

void visit_fields(auto& archive, MaybeConst<ColumnSchema> auto& column) {
  archive("name", column.name);
  archive("categorical", column.is_categorical);
  archive("levels", column.categories);
  if (!has_version(archive, 2)) return;
  archive("text", column.is_text);
  archive("type", column.type);
  archive("string_format", column.string_format);
  archive("time_zone", column.time_zone);
  archive("min_magnitude_bits", column.magnitudes.min_bits);
  archive("max_magnitude_bits", column.magnitudes.max_bits);
  archive("ordered_levels", column.ordered_categories);
  archive("ranks", column.ranks);
}

void visit_fields(auto& archive, MaybeConst<Schema> auto& schema) {
  archive("named", schema.has_column_names);
  archive("absent_is_missing", schema.absent_is_missing);
  archive("fields", schema.columns);
}

}  // namespace gbdt
