// Parses and formats numbers, dates and intervals that are stored as strings. No function allocates
// or depends on the locale.
//
//   date                  2014-10-13, 2014/10/13, 20141013, 1960-01, 2014Q4, 13 Oct 2014,
//                         October 13, 2014, Oct-2014; a full date may have a time and an offset
//   month_first_date      10/13/2014, or any `date`
//   day_first_date        13.10.2014, or any `date`
//   time_of_day           13:05, 13:05:59.25, 1:05 PM
//   number                -1234.5, 1e-3, inf, 1,234.5, $12, 12%
//   decimal_comma_number  -1234,5, 1.234,5
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "data/schema.hpp"

namespace gbdt {

struct ParsedString {
  double value = 0;  // times are in seconds
  // Set for a number with a leading zero, or an integer too large for a double to represent.
  bool is_identifier = false;
  std::optional<int32_t> utc_offset{};  // in seconds
};

// Ignores surrounding whitespace. Returns nullopt if `text` is not in `format`.
std::optional<ParsedString> parse_string(std::string_view text, StringFormat format);

// Whether `text` is blank, or a missing-value marker such as "NA", "null" or "?".
bool is_missing_value_string(std::string_view text);

using FormatBuffer = std::array<char, 64>;

// Formats an interval with the shortest digits for its bounds. `brackets` is "(]", for example.
std::string_view format_interval(double left, double right, std::string_view brackets,
                                 FormatBuffer& buffer);

// "(18.0, 35.0]" becomes "(18, 35]", and dates become seconds. Other strings are unchanged.
std::string_view normalize_interval(std::string_view text, FormatBuffer& buffer);

// Returns a number's shortest digits, or a string unchanged.
std::string_view format_category(const CategoryView& value, FormatBuffer& buffer);

}  // namespace gbdt
