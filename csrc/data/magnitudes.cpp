#include "data/magnitudes.hpp"

#include <algorithm>
#include <bit>

#include "runtime/error.hpp"

namespace gbdt {
namespace {

// Bit widths of epoch seconds.
constexpr int kFirstYearBits = 25;  // up to January 1971: also day counts, and dates as 20230101
constexpr int kFourthYearBits = 27;
constexpr int kMaxEpochBits = 38;  // after the year 9999

uint8_t count_magnitude_bits(double value) {
  return std::bit_width(static_cast<uint64_t>(std::min(std::abs(value), 0x1p63)));
}

// Milliseconds, the next smaller unit, have 10 bits more than seconds.
bool is_plausible_timestamp(MagnitudeRange training_range, int bit_count) {
  const int max_bits = std::max({training_range.max_bits + 1, kFourthYearBits,
                                 std::min(training_range.max_bits + 5, kMaxEpochBits)});
  return bit_count <= max_bits &&
         (bit_count > kFirstYearBits || training_range.min_bits <= kFourthYearBits);
}

bool is_plausible_in_seconds(const ColumnSchema& column_schema, double value, ValueType type) {
  const MagnitudeRange training_range = column_schema.magnitudes;
  if (training_range.is_empty() || value == 0 || std::isinf(value)) return true;
  const int bit_count = count_magnitude_bits(value);
  if (column_schema.type == ValueType::timestamp)
    return is_plausible_timestamp(training_range, bit_count);
  if (type == ValueType::timestamp)
    return training_range.max_bits <= kMaxEpochBits && bit_count <= training_range.max_bits + 5;
  return bit_count <= training_range.max_bits + 8;
}

}  // namespace

void extend_range(MagnitudeRange& range, double value) {
  if (!std::isfinite(value)) return;
  const uint8_t bit_count = count_magnitude_bits(value);
  extend_range(range, {bit_count, bit_count});
}

void extend_range(MagnitudeRange& range, MagnitudeRange other) {
  range = {std::min(range.min_bits, other.min_bits), std::max(range.max_bits, other.max_bits)};
}

void check_unit(const Schema& schema, size_t column, double value, ValueType type, size_t row) {
  if (std::isnan(value)) return;
  const ColumnSchema& column_schema = schema.columns[column];
  const bool is_incompatible_type =
      is_temporal(column_schema.type) && is_temporal(type) &&
      (column_schema.type == ValueType::timestamp || type == ValueType::timestamp);
  if (!is_incompatible_type && is_plausible_in_seconds(column_schema, value, type)) return;
  const ErrorColumn error_column = schema.make_error_column(column);
  const std::string prefix =
      concat(" contained ", describe_values(column_schema.type), " in training, but has ");
  if (is_incompatible_type) throw_input_error(error_column, prefix, describe_values(type));
  if (is_temporal(type)) {
    throw_input_error(
        error_column, prefix, describe_values(type), ", and row ", ErrorRow{row}, " is ",
        format_shortest(value),
        " seconds, far from the training values: convert the column to the unit of training");
  }
  throw_input_error(error_column, prefix, "the number ", format_shortest(value), " in row ",
                    ErrorRow{row}, ", which as seconds is far from the training values: pass ",
                    describe_values(column_schema.type), ", or numbers in seconds");
}

std::string_view describe_values(ValueType type) {
  static constexpr auto kDescriptions =
      std::to_array<std::string_view>({"numbers", "numbers", "strings", "numbers and strings",
                                       "intervals", "timestamps", "durations", "times of day"});
  return kDescriptions[static_cast<size_t>(type)];
}

}  // namespace gbdt
