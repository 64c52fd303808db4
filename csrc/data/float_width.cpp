#include "data/float_width.hpp"

#include <algorithm>

#include "runtime/error.hpp"

namespace gbdt {

void check_float_width(const Schema& schema, size_t column, double value, NumberType type) {
  const ColumnSchema& column_schema = schema.columns[column];
  const std::vector<Category>& categories =
      column_schema.is_categorical ? column_schema.categories : column_schema.ordered_categories;
  if (categories.empty() || column_schema.type == ValueType::unspecified || !std::isnormal(value))
    return;
  const bool is_float16 = type == NumberType::f16;
  const double max_error = std::ldexp(1, std::ilogb(value) - (is_float16 ? 11 : 24));
  const double min_value = value - max_error;
  size_t match_count = 0;
  const Category* rounded_category = nullptr;
  // Integer categories sort before non-integer ones, so each kind needs a separate search.
  for (const bool is_fraction : {false, true}) {
    const Category first_candidate =
        is_fraction ? Category(min_value) : make_category(std::ceil(min_value)).value_or(0);
    for (auto category = std::ranges::lower_bound(categories, first_candidate);
         category != categories.end() && std::holds_alternative<double>(*category) == is_fraction &&
         std::abs(get_numeric_value(make_category_view(*category)) - value) <= max_error;
         ++category, ++match_count) {
      if (*category != make_category(value)) rounded_category = &*category;
    }
  }
  const bool is_matched = !is_float16 && std::abs(value) < 0x1p24 && match_count == 1;
  if (rounded_category == nullptr || is_matched) return;
  throw_input_error(schema.make_error_column(column), " is ", is_float16 ? "float16" : "float32",
                    ", which cannot represent its category ",
                    format_shortest(get_numeric_value(make_category_view(*rounded_category))),
                    ": pass float64 or integers");
}

}  // namespace gbdt
