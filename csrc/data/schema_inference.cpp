// Decides from a profile whether a column is numeric, ordered, categorical or text.
#include <map>

#include "data/column_profile.hpp"
#include "data/magnitudes.hpp"
#include "runtime/error.hpp"

namespace gbdt {
namespace {

constexpr double kMaxLowCardinality = 32;  // trees split this many categories by subsets
constexpr double kMinTextDistinctFraction = 0.01;
constexpr double kMinTextWordCount = 2.9;
constexpr double kMinSmallIdentifierCount = 16;
constexpr double kMinRowsPerLabel = 8;
constexpr uint64_t kMinLabelDigitCount = 5;  // years have 4

// Sets `ordered_categories` and `ranks` by a topological sort of `edges`, with ties broken by
// value. Leaves `column_schema` unchanged if there are no edges, or if they form a cycle.
void rank_categories(const std::set<std::pair<Category, Category>>& edges,
                     ColumnSchema& column_schema) {
  struct Vertex {
    size_t predecessor_count = 0;
    std::vector<CategoryView> successors;
    uint32_t rank = 0;
  };
  std::map<CategoryView, Vertex> vertices;
  for (const auto& [lower, upper] : edges) {
    Vertex& upper_vertex = vertices[make_category_view(upper)];
    if (lower == upper) continue;
    ++upper_vertex.predecessor_count;
    vertices[make_category_view(lower)].successors.push_back(make_category_view(upper));
  }
  std::set<CategoryView> ready_vertices;
  for (const auto& [value, vertex] : vertices) {
    if (vertex.predecessor_count == 0) ready_vertices.insert(value);
  }
  uint32_t ranked_count = 0;
  while (!ready_vertices.empty()) {
    Vertex& vertex = vertices[ready_vertices.extract(ready_vertices.begin()).value()];
    vertex.rank = ranked_count++;
    for (const CategoryView& successor : vertex.successors) {
      if (--vertices[successor].predecessor_count == 0) ready_vertices.insert(successor);
    }
  }
  if (ranked_count < vertices.size()) return;
  for (const auto& [value, vertex] : vertices) {
    column_schema.ordered_categories.push_back(copy_category(value));
    column_schema.ranks.push_back(vertex.rank);
  }
}

ValueType get_parsed_type(StringFormat format) {
  if (format >= StringFormat::number) return ValueType::number;
  return format == StringFormat::time_of_day ? ValueType::time_of_day : ValueType::timestamp;
}

std::string format_utc_offset(int32_t seconds) {
  const int32_t hours = std::abs(seconds) / 3600;
  const int32_t minutes = std::abs(seconds) / 60 % 60;
  return concat(seconds < 0 ? '-' : '+', hours / 10, hours % 10, ':', minutes / 10, minutes % 10);
}

}  // namespace

ValueType ColumnProfile::infer_type(const ErrorColumn& error_column) const {
  using enum ValueType;
  ValueType type = unspecified;
  for (const ValueType candidate : {number, string, interval, timestamp, duration, time_of_day}) {
    if (!has_type(candidate)) continue;
    if (type != unspecified && is_temporal(candidate)) {
      throw_input_error(error_column, " contains ", describe_values(type),
                        " in one of X's batches or partitions and ", describe_values(candidate),
                        " in another: convert it to one type");
    }
    type = type == number ? mixed : candidate;
  }
  return type != unspecified ? type : number;
}

// Whether numeric strings are more likely to be category labels than quantities: a few repeated
// values, or integers that are not round and are either as long as postal codes, or numbered from 0
// or 1 with several rows each.
bool ColumnProfile::has_repeated_labels() const {
  const double distinct_count = estimate_distinct_count();
  const double rows_per_value = static_cast<double>(statistics_.value_count) / distinct_count;
  if (rows_per_value < 2) return false;
  if (distinct_count <= kMaxLowCardinality) return true;
  if (statistics_.min_digit_count == 0) return false;
  if (2 * statistics_.trailing_zero_count > statistics_.value_count) return false;
  if (statistics_.max_digit_count >= kMinLabelDigitCount) return true;
  const MagnitudeRange range =
      statistics_.formats[static_cast<size_t>(StringFormat::number)].magnitudes;
  return rows_per_value >= kMinRowsPerLabel && range.min_bits <= 1;
}

StringFormat ColumnProfile::infer_string_format() const {
  using enum StringFormat;
  const auto matches_all_values = [&](StringFormat format) {
    return statistics_.formats[static_cast<size_t>(format)].matches_all;
  };
  if (statistics_.has_categorical_type || !has_type(ValueType::string)) return none;
  if (statistics_.has_numeric_values) return matches_all_values(number) ? number : none;
  if (statistics_.value_count == 0) return none;
  if (matches_all_values(date)) return date;
  if (matches_all_values(month_first_date) != matches_all_values(day_first_date))
    return matches_all_values(month_first_date) ? month_first_date : day_first_date;
  if (has_repeated_labels()) return none;
  for (const StringFormat format : {time_of_day, number, decimal_comma_number}) {
    if (matches_all_values(format)) return format;
  }
  return none;
}

bool ColumnProfile::is_free_text_or_identifier() const {
  if (!has_type(ValueType::string) || statistics_.value_count == 0) return false;
  const auto value_count = static_cast<double>(statistics_.value_count);
  const double distinct_count = estimate_distinct_count();
  const double distinct_fraction = distinct_count / value_count;
  const bool has_sentences =
      static_cast<double>(statistics_.half_word_count) >= 2 * kMinTextWordCount * value_count;
  if (distinct_count > kMaxLowCardinality)
    return distinct_fraction > (has_sentences ? kMinTextDistinctFraction : 0.5);
  if (has_sentences) return distinct_fraction > 0.5;
  return distinct_count >= kMinSmallIdentifierCount && distinct_fraction >= 0.9;
}

void ColumnProfile::infer_kind(ColumnSchema& column_schema, const ErrorColumn& error_column) const {
  column_schema.is_categorical = statistics_.is_always_categorical || statistics_.has_categories;
  if (!column_schema.is_categorical) return;
  column_schema.string_format = infer_string_format();
  if (column_schema.string_format != StringFormat::none) {
    column_schema.is_categorical = false;
    column_schema.type = get_parsed_type(column_schema.string_format);
    extend_range(column_schema.magnitudes,
                 statistics_.formats[static_cast<size_t>(column_schema.string_format)].magnitudes);
    if (column_schema.is_timestamp() && statistics_.min_utc_offset != INT32_MAX)
      column_schema.time_zone = format_utc_offset(statistics_.min_utc_offset);
    return;
  }
  if (statistics_.has_numeric_values) {
    throw_input_error(error_column,
                      " contains numbers in one of X's batches or partitions and categories in "
                      "another: convert it to one type, or list it in categorical_features");
  }
  if (!statistics_.has_unordered_categories) rank_categories(order_edges_, column_schema);
  column_schema.is_text = !column_schema.is_ordered() &&
                          column_schema.inference == KindInference::full &&
                          is_free_text_or_identifier();
  column_schema.is_categorical = !column_schema.is_ordered() && !column_schema.is_text;
}

void ColumnProfile::infer_column_schema(Schema& schema, size_t column) const {
  ColumnSchema& column_schema = schema.columns[column];
  const ErrorColumn error_column = schema.make_error_column(column);
  column_schema.type = infer_type(error_column);
  column_schema.magnitudes = statistics_.magnitudes;
  column_schema.time_zone = time_zone_;
  if (column_schema.is_text && statistics_.type_mask != 0 && !has_type(ValueType::string))
    throw_input_error(ErrorArgument{"text_features"}, " has ", error_column, ", which contains ",
                      describe_values(column_schema.type));
  if (column_schema.inference != KindInference::none) infer_kind(column_schema, error_column);
  column_schema.inference = KindInference::none;
  if (!schema.has_column_names && !is_temporal(column_schema.type)) column_schema.magnitudes = {};
  if (column_schema.time_zone == "UTC" || column_schema.time_zone == "+00:00")
    column_schema.time_zone.clear();
}

}  // namespace gbdt
