#include "data/column_scan.hpp"

#include <algorithm>

#include "data/periods.hpp"
#include "data/sparse_input.hpp"
#include "data/string_formats.hpp"

namespace gbdt {
namespace {

void normalize_intervals(InputColumn& column) {
  const auto dictionary = std::make_shared<Dictionary>(*column.dictionary);
  for (std::optional<Category>& category : *dictionary) {
    FormatBuffer buffer;
    if (const auto* text = category ? std::get_if<std::string>(&*category) : nullptr)
      category = std::string(normalize_interval(*text, buffer));
  }
  column.dictionary = dictionary;
}

}  // namespace

ColumnScan::ColumnScan(const InputColumn& input_column, const ColumnSchema& column_schema,
                       size_t input_row_count, const RowSubset& selected_rows, ThreadPool& pool)
    : column(input_column), row_count(input_row_count), row_subset(selected_rows) {
  if (column.sparse_index) densify_column(column, row_count, owners);
  if (column_schema.type != ValueType::unspecified) {
    if (!column.period_frequency.empty()) convert_periods(column, row_count, owners);
    if (column.type == ValueType::interval && column.dictionary) normalize_intervals(column);
  }
  if (column.dictionary || column.strings != nullptr || column_schema.is_categorical ||
      column_schema.is_text || column_schema.is_ordered()) {
    factorized = factorize_column(column, row_count, &pool);
  } else {
    numbers = convert_to_numbers(column, row_count, owners);
  }
}

std::vector<Category> ColumnScan::collect_categories(ThreadPool& pool) const {
  std::vector<CategoryView> values;
  for_each_entry(pool, [&](const CategoryView& value, size_t) { values.push_back(value); });
  size_t iteration = 0;
  const auto is_less = [&](const CategoryView& left, const CategoryView& right) {
    poll_cancellation(pool, iteration++);
    return left < right;
  };
  if (!std::ranges::is_sorted(values, is_less)) std::ranges::sort(values, is_less);
  std::vector<Category> categories;
  categories.reserve(values.size());
  for (const CategoryView& value : values) {
    poll_cancellation(pool, iteration++);
    if (categories.empty() || make_category_view(categories.back()) != value)
      categories.push_back(copy_category(value));
  }
  return categories;
}

}  // namespace gbdt
