// Collects and merges profiles. data/schema_inference.cpp infers the schema from them.
#include "data/column_profile.hpp"

#include <algorithm>
#include <bit>

#include "data/magnitudes.hpp"
#include "data/string_formats.hpp"
#include "data/value_hash.hpp"

namespace gbdt {
namespace {

// Distinct counts are exact below this size, and within about 2% above it.
constexpr size_t kSketchSize = 4096;

// Words are separated by whitespace. A character of a script without spaces is half a word.
uint64_t count_half_words(std::string_view text) {
  uint64_t half_word_count = 0;
  bool is_in_word = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    const auto next_byte = static_cast<uint8_t>(i + 1 < text.size() ? text[i + 1] : 0);
    const bool is_cjk = byte >= 0xE3 && byte <= 0xE9;  // U+3000 to U+9FFF in UTF-8
    const bool is_thai_or_lao = byte == 0xE0 && next_byte >= 0xB8 && next_byte <= 0xBB;
    const bool is_alphanumeric = byte >= 0xC0 || (byte >= '0' && byte <= '9') ||
                                 ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
    if (is_cjk || is_thai_or_lao) {
      ++half_word_count;
    } else if (is_alphanumeric && !is_in_word) {
      half_word_count += 2;
      is_in_word = true;
    } else if (byte <= ' ') {
      is_in_word = false;
    }
  }
  return half_word_count;
}

}  // namespace

void write_category(const Category& category, MessageWriter& writer) {
  writer.write(static_cast<uint8_t>(category.index()));
  std::visit([&](const auto& value) { writer.write(value); }, category);
}

Category read_category(MessageReader& reader) {
  const auto variant_index = reader.read<uint8_t>();
  if (variant_index == 0) return reader.read<int64_t>();
  if (variant_index == 1) return reader.read<uint64_t>();
  if (variant_index == 2) return reader.read<double>();
  return reader.read<std::string>();
}

ColumnProfile::ColumnProfile(const ColumnScan& scan, const ColumnSchema& column_schema,
                             bool is_named, ThreadPool& pool)
    : time_zone_(scan.column.time_zone) {
  const InputColumn& column = scan.column;
  const bool is_typed = column.type != ValueType::unspecified;
  const bool is_inferred =
      column_schema.inference != KindInference::none && column_schema.is_categorical;
  bool has_values = false;
  if (scan.factorized) {
    scan.for_each_entry(pool, [&](const CategoryView& value, size_t row_count) {
      has_values = true;
      const auto* text = std::get_if<std::string_view>(&value);
      if (!is_typed) add_type(text != nullptr ? ValueType::string : ValueType::number);
      if (text == nullptr) add_number(get_numeric_value(value));
      if (!is_inferred || (text != nullptr && is_missing_value_string(*text))) return;
      if (text != nullptr) add_string(*text, row_count);
      statistics_.value_count += row_count;
      add_hash(hash_value(value));
    });
  } else {
    add_numbers(scan, is_named || is_typed);
    has_values = statistics_.has_numeric_values;
    if (has_values && !is_typed) add_type(ValueType::number);
  }
  if (has_values && is_typed) add_type(column.type);
  if (is_inferred && column.is_ordered && column.dictionary) add_category_order(*column.dictionary);
  statistics_.is_always_categorical = column_schema.is_categorical;
  statistics_.has_categorical_type = column.has_categorical_type;
  statistics_.has_numeric_values = has_values && !column_schema.is_categorical;
  statistics_.has_categories = has_values && column_schema.is_categorical;
  statistics_.has_unordered_categories = statistics_.has_categories && !column.is_ordered;
}

void ColumnProfile::add_numbers(const ColumnScan& scan, bool needs_magnitudes) {
  const Column numbers = scan.select_numbers();
  const IndexRange rows{0, scan.count_selected_rows()};
  // A MagnitudeRange depends only on the minimum and maximum exponent of the values.
  constexpr int32_t kNonFiniteExponent = 0x7FF;
  int32_t min_exponent = kNonFiniteExponent;
  int32_t max_exponent = -1;
  bool has_values = false;
  Block<double> values;
  for (size_t index = 0; index < ceil_div(rows.size(), kBlockRows); ++index) {
    if (has_values && !needs_magnitudes) break;
    const IndexRange block = rows.get_chunk(index, kBlockRows);
    numbers.read(block, values.data());
    const auto block_values = std::span(values).first(block.size());
    has_values = has_values ||
                 !std::ranges::all_of(block_values, [](double value) { return std::isnan(value); });
    for (const double value : block_values) {
      const auto exponent = static_cast<int32_t>(std::bit_cast<uint64_t>(value) >> 52 & 0x7FF);
      min_exponent = std::min(min_exponent, exponent);
      max_exponent = std::max(max_exponent, exponent != kNonFiniteExponent ? exponent : -1);
    }
  }
  statistics_.has_numeric_values = has_values;
  if (has_values) add_number(std::nan(""));
  if (max_exponent < 0) return;
  for (const uint64_t exponent : {min_exponent, max_exponent})
    add_number(std::bit_cast<double>(exponent << 52));
}

void ColumnProfile::add_number(double value) {
  extend_range(statistics_.magnitudes, value);
  statistics_.min_digit_count = 0;
  for (size_t format = 0; format < static_cast<size_t>(StringFormat::number); ++format)
    statistics_.formats[format].matches_all = false;
}

void ColumnProfile::add_string(std::string_view text, size_t row_count) {
  statistics_.half_word_count += count_half_words(text) * row_count;
  const bool is_all_digits = std::ranges::all_of(
      text, [](char character) { return character >= '0' && character <= '9'; });
  const uint64_t digit_count = is_all_digits ? text.size() : 0;
  statistics_.min_digit_count = std::min(statistics_.min_digit_count, digit_count);
  statistics_.max_digit_count = std::max(statistics_.max_digit_count, digit_count);
  if (text.ends_with('0')) statistics_.trailing_zero_count += row_count;
  for (size_t format = 0; format < kFormatCount; ++format) {
    FormatStatistics& format_statistics = statistics_.formats[format];
    if (!format_statistics.matches_all) continue;
    const std::optional<ParsedString> parsed =
        parse_string(text, static_cast<StringFormat>(format));
    format_statistics.matches_all = parsed && !parsed->is_identifier;
    if (!parsed) continue;
    extend_range(format_statistics.magnitudes, parsed->value);
    statistics_.min_utc_offset =
        std::min(statistics_.min_utc_offset, parsed->utc_offset.value_or(INT32_MAX));
  }
}

void ColumnProfile::add_category_order(const Dictionary& dictionary) {
  const Category* previous = nullptr;
  for (const std::optional<Category>& category : dictionary) {
    if (category) order_edges_.emplace(previous != nullptr ? *previous : *category, *category);
    previous = category ? &*category : nullptr;
  }
}

void ColumnProfile::add_hash(uint64_t hash) {
  if (smallest_hashes_.size() == kSketchSize && hash >= *smallest_hashes_.rbegin()) return;
  smallest_hashes_.insert(hash);
  if (smallest_hashes_.size() > kSketchSize) smallest_hashes_.erase(--smallest_hashes_.end());
}

double ColumnProfile::estimate_distinct_count() const {
  if (smallest_hashes_.size() < kSketchSize) return static_cast<double>(smallest_hashes_.size());
  return (kSketchSize - 1) * 0x1p64 / static_cast<double>(*smallest_hashes_.rbegin());
}

void ColumnProfile::merge(const ColumnProfile& other) {
  Statistics& total = statistics_;
  const Statistics& added = other.statistics_;
  total.type_mask |= added.type_mask;
  total.is_always_categorical &= added.is_always_categorical;
  total.has_categorical_type |= added.has_categorical_type;
  total.has_numeric_values |= added.has_numeric_values;
  total.has_categories |= added.has_categories;
  total.has_unordered_categories |= added.has_unordered_categories;
  total.value_count += added.value_count;
  total.trailing_zero_count += added.trailing_zero_count;
  total.half_word_count += added.half_word_count;
  total.min_digit_count = std::min(total.min_digit_count, added.min_digit_count);
  total.max_digit_count = std::max(total.max_digit_count, added.max_digit_count);
  total.min_utc_offset = std::min(total.min_utc_offset, added.min_utc_offset);
  extend_range(total.magnitudes, added.magnitudes);
  for (size_t format = 0; format < kFormatCount; ++format) {
    total.formats[format].matches_all &= added.formats[format].matches_all;
    extend_range(total.formats[format].magnitudes, added.formats[format].magnitudes);
  }
  time_zone_ = std::max(time_zone_, other.time_zone_);
  for (const uint64_t hash : other.smallest_hashes_) add_hash(hash);
  order_edges_.insert(other.order_edges_.begin(), other.order_edges_.end());
}

void ColumnProfile::serialize(MessageWriter& writer) const {
  writer.write(statistics_);
  writer.write(time_zone_);
  writer.write(std::vector(smallest_hashes_.begin(), smallest_hashes_.end()));
  writer.write(order_edges_.size());
  for (const auto& [lower, upper] : order_edges_) {
    write_category(lower, writer);
    write_category(upper, writer);
  }
}

ColumnProfile ColumnProfile::deserialize(MessageReader& reader) {
  ColumnProfile profile;
  profile.statistics_ = reader.read<Statistics>();
  profile.time_zone_ = reader.read<std::string>();
  for (const uint64_t hash : reader.read<std::vector<uint64_t>>()) profile.add_hash(hash);
  for (auto remaining_count = reader.read<size_t>(); remaining_count > 0; --remaining_count) {
    Category lower = read_category(reader);
    profile.order_edges_.emplace(std::move(lower), read_category(reader));
  }
  return profile;
}

}  // namespace gbdt
