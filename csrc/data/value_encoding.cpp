// Encodes one value by its ColumnSchema. Tables and single rows share this code, so that their
// predictions agree.
#include <algorithm>
#include <tuple>

#include "data/magnitudes.hpp"
#include "data/schema.hpp"
#include "data/string_formats.hpp"
#include "runtime/error.hpp"

namespace gbdt {
namespace {

// False for a string if all `categories` are numbers, and the reverse. Such a column is an error,
// because every value would be an unknown category.
bool has_compatible_type(std::span<const Category> categories, const CategoryView& value) {
  if (categories.empty()) return true;
  const bool is_string = is_string_category(value);
  return is_string == is_string_category(make_category_view(categories.front())) ||
         is_string == is_string_category(make_category_view(categories.back()));
}

// Whether `value` and `category` are non-integers, one of which is the other rounded to float32.
bool is_float32_rounding(const CategoryView& value, const Category& category) {
  const double* first = std::get_if<double>(&value);
  const double* second = std::get_if<double>(&category);
  return first != nullptr && second != nullptr && std::abs(*first) < 0x1p24 &&
         std::abs(*second) < 0x1p24 &&
         (static_cast<float>(*first) == *second || static_cast<float>(*second) == *first);
}

// Returns the index of `value` in `categories`, or categories.size() if it is absent.
size_t find_category(std::span<const Category> categories, const CategoryView& value,
                     bool allows_rounding) {
  const size_t category_count = categories.size();
  const size_t index =
      std::ranges::lower_bound(categories, value, std::less(), make_category_view) -
      categories.begin();
  if (index < category_count && make_category_view(categories[index]) == value) return index;
  if (!allows_rounding) return category_count;
  if (index < category_count && is_float32_rounding(value, categories[index])) return index;
  if (index > 0 && is_float32_rounding(value, categories[index - 1])) return index - 1;
  return category_count;
}

double parse_string_value(const Schema& schema, size_t column, std::string_view text, size_t row) {
  const ColumnSchema& column_schema = schema.columns[column];
  if (column_schema.string_format == StringFormat::none)
    throw_type_mismatch(schema.make_error_column(column), text, row);
  if (const auto parsed = parse_string(text, column_schema.string_format)) return parsed->value;
  if (is_missing_value_string(text)) return std::nan("");
  throw_input_error(schema.make_error_column(column), " contained ",
                    describe_values(column_schema.type), " as strings in training, but has '", text,
                    "' in row ", ErrorRow{row}, ", which is not in the training format");
}

}  // namespace

bool ColumnSchema::operator==(const ColumnSchema& other) const {
  const auto get_encoding = [](const ColumnSchema& column) {
    return std::tie(column.name, column.is_categorical, column.categories, column.is_text,
                    column.ordered_categories, column.ranks);
  };
  return get_encoding(*this) == get_encoding(other);
}

double Schema::encode_value(size_t column, const CategoryView& value, ValueType type,
                            size_t row) const {
  const ColumnSchema& column_schema = columns[column];
  const auto* text = std::get_if<std::string_view>(&value);
  if (text == nullptr && needs_unit_check(column_schema, type))
    check_unit(*this, column, get_numeric_value(value), type, row);
  if (!column_schema.is_categorical && !column_schema.is_ordered()) {
    return text != nullptr ? parse_string_value(*this, column, *text, row)
                           : get_numeric_value(value);
  }
  const std::vector<Category>& categories =
      column_schema.is_categorical ? column_schema.categories : column_schema.ordered_categories;
  if (!has_compatible_type(categories, value))
    throw_type_mismatch(make_error_column(column), value, row);
  FormatBuffer buffer;
  const bool is_interval = text != nullptr && column_schema.type == ValueType::interval;
  const size_t index =
      find_category(categories, is_interval ? normalize_interval(*text, buffer) : value,
                    column_schema.type != ValueType::unspecified);
  if (column_schema.is_categorical) return static_cast<double>(index);
  return index < column_schema.ranks.size() ? column_schema.ranks[index] : std::nan("");
}

}  // namespace gbdt
