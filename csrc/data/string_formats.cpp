#include "data/string_formats.hpp"

#include <algorithm>
#include <charconv>
#include <chrono>

#include "runtime/number_parsing.hpp"

namespace gbdt {
namespace {

bool is_ascii_digit(char character) { return character >= '0' && character <= '9'; }

bool equals_ignoring_case(std::string_view text, std::string_view lower_case) {
  return std::ranges::equal(text, lower_case, [](char actual, char expected) {
    return (actual >= 'A' && actual <= 'Z' ? actual + ('a' - 'A') : actual) == expected;
  });
}

std::string_view trim_whitespace(std::string_view text) {
  constexpr std::string_view kWhitespace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kWhitespace), text.size()));
  return text.substr(0, text.find_last_not_of(kWhitespace) + 1);
}

// Each `consume` method advances only if it matches.
struct StringScanner {
  std::string_view remainder;

  bool consume_any(std::string_view characters) {
    if (remainder.empty() || characters.find(remainder[0]) == std::string_view::npos) return false;
    remainder.remove_prefix(1);
    return true;
  }

  bool consume_word(std::string_view lower_case) {
    if (!equals_ignoring_case(remainder.substr(0, lower_case.size()), lower_case)) return false;
    remainder.remove_prefix(lower_case.size());
    return true;
  }

  size_t count_digits() const {
    return std::ranges::find_if_not(remainder, is_ascii_digit) - remainder.begin();
  }

  bool consume_integer(size_t min_digit_count, size_t max_digit_count, int& value) {
    const size_t digit_count = std::min(count_digits(), max_digit_count);
    if (digit_count < min_digit_count) return false;
    const std::string_view digits = remainder.substr(0, digit_count);
    std::from_chars(digits.data(), digits.data() + digits.size(), value);
    remainder.remove_prefix(digit_count);
    return true;
  }

  bool consume_month_name(int& month) {
    static constexpr std::array<std::string_view, 12> kMonthNames{
        "january", "february", "march",     "april",   "may",      "june",
        "july",    "august",   "september", "october", "november", "december"};
    for (int index = 0; index < 12; ++index) {
      if (consume_word(kMonthNames[index]) || consume_word(kMonthNames[index].substr(0, 3))) {
        month = index + 1;
        return true;
      }
    }
    return false;
  }
};

std::optional<ParsedString> parse_number(std::string_view text, char decimal_separator) {
  const char group_separator = decimal_separator == '.' ? ',' : '.';
  StringScanner scanner{text};
  const double sign = text.starts_with('-') ? -1 : 1;
  scanner.consume_any("+-");
  if (!scanner.consume_any("$") && scanner.remainder.ends_with('%'))
    scanner.remainder.remove_suffix(1);
  text = scanner.remainder;
  if (equals_ignoring_case(text, "inf") || equals_ignoring_case(text, "infinity"))
    return ParsedString{sign * std::numeric_limits<double>::infinity()};
  FormatBuffer buffer;
  const size_t leading_digit_count = scanner.count_digits();
  if (text.empty() || text.size() > buffer.size() ||
      (leading_digit_count == 0 && text[0] != decimal_separator))
    return std::nullopt;
  char* end = std::copy_n(text.begin(), leading_digit_count, buffer.data());
  scanner.remainder.remove_prefix(leading_digit_count);
  while (leading_digit_count <= 3 && text[0] != '0' && scanner.consume_any({&group_separator, 1})) {
    if (scanner.count_digits() != 3) return std::nullopt;
    end = std::copy_n(scanner.remainder.begin(), 3, end);
    scanner.remainder.remove_prefix(3);
  }
  if (scanner.remainder.find(group_separator) != std::string_view::npos) return std::nullopt;
  end = std::ranges::replace_copy(scanner.remainder, end, decimal_separator, '.').out;
  double magnitude = 0;
  const auto [parsed_end, status] = parse_chars(buffer.data(), end, magnitude);
  if (status != std::errc() || parsed_end != end) return std::nullopt;
  const bool has_leading_zero = leading_digit_count > 1 && text[0] == '0';
  return ParsedString{sign * magnitude,
                      has_leading_zero || (scanner.remainder.empty() && magnitude >= 0x1p53)};
}

struct CalendarDate {
  int year = 0;
  int month = 1;
  int day = 1;
  bool has_day = false;
};

bool consume_year_first_date(StringScanner& scanner, CalendarDate& date) {
  const bool is_compact = scanner.count_digits() >= 8;
  scanner.consume_integer(4, 4, date.year);
  if (is_compact) {  // a narrow range of years keeps 8-digit identifiers from matching
    date.has_day = true;
    return scanner.consume_integer(2, 2, date.month) && scanner.consume_integer(2, 2, date.day) &&
           date.year >= 1800 && date.year < 2200;
  }
  if (int quarter = 0; scanner.consume_word("q") || scanner.consume_word("-q")) {
    scanner.consume_integer(1, 1, quarter);
    date.month = 3 * quarter - 2;
    return true;
  }
  const std::string_view separator = scanner.remainder.substr(0, 1);
  if (!scanner.consume_any("-/.")) return false;
  const size_t month_digit_count = scanner.count_digits();
  if (!scanner.consume_integer(1, 2, date.month) && !scanner.consume_month_name(date.month))
    return false;
  date.has_day = scanner.consume_any(separator);
  if (date.has_day) return scanner.consume_integer(1, 2, date.day);
  return separator != "." && month_digit_count != 1;  // 2014.10 is a number
}

bool consume_year_last_date(StringScanner& scanner, StringFormat format, CalendarDate& date) {
  constexpr std::string_view kSeparators = "-/. ";
  if (scanner.consume_month_name(date.month)) {
    if (!scanner.consume_any(kSeparators)) return false;
    date.has_day = scanner.count_digits() <= 2 && scanner.consume_integer(1, 2, date.day);
    if (date.has_day) scanner.consume_any(",");
  } else {
    date.has_day = true;
    if (!scanner.consume_integer(1, 2, date.day) || !scanner.consume_any(kSeparators)) return false;
    if (!scanner.consume_month_name(date.month)) {
      if (format == StringFormat::date || !scanner.consume_integer(1, 2, date.month)) return false;
      if (format == StringFormat::month_first_date) std::swap(date.day, date.month);
    }
  }
  return (!date.has_day || scanner.consume_any(kSeparators)) &&
         scanner.consume_integer(4, 4, date.year);
}

constexpr int64_t kNanosecondsPerSecond = 1'000'000'000;

// Returns nanoseconds since midnight.
std::optional<int64_t> consume_time(StringScanner& scanner, bool allows_compact) {
  int hour = 0;
  int minute = 0;
  int second = 0;
  const bool is_compact = allows_compact && scanner.count_digits() >= 4;
  if (!scanner.consume_integer(1, 2, hour) || !(is_compact || scanner.consume_any(":")) ||
      !scanner.consume_integer(2, 2, minute))
    return std::nullopt;
  if ((is_compact ? scanner.count_digits() > 0 : scanner.consume_any(":")) &&
      !scanner.consume_integer(2, 2, second))
    return std::nullopt;
  int64_t nanoseconds = 0;
  if (scanner.consume_any(".,")) {
    int digit = 0;
    for (int64_t unit = kNanosecondsPerSecond / 10; scanner.consume_integer(1, 1, digit);
         unit /= 10)
      nanoseconds += digit * unit;
  }
  const bool is_pm = scanner.consume_word(" pm") || scanner.consume_word("pm");
  if (is_pm || scanner.consume_word(" am") || scanner.consume_word("am")) {
    if (hour > 12) return std::nullopt;
    hour = hour % 12 + (is_pm ? 12 : 0);
  }
  if (hour > 24 || minute > 59 || second > 60) return std::nullopt;
  return ((hour * 60 + minute) * 60 + second) * kNanosecondsPerSecond + nanoseconds;
}

std::optional<int32_t> consume_utc_offset(StringScanner& scanner) {
  StringScanner lookahead = scanner;
  lookahead.consume_any(" ");
  const int sign = lookahead.remainder.starts_with('-') ? -1 : 1;
  int hours = 0;
  int minutes = 0;
  if (lookahead.consume_any("+-")) {
    if (!lookahead.consume_integer(2, 2, hours) || hours > 23) return std::nullopt;
    lookahead.consume_any(":");
    lookahead.consume_integer(2, 2, minutes);
  } else if (!lookahead.consume_any("Zz") && !lookahead.consume_word("utc") &&
             !lookahead.consume_word("gmt")) {
    return std::nullopt;
  }
  scanner = lookahead;
  return sign * (hours * 60 + minutes) * 60;
}

std::optional<ParsedString> parse_timestamp(std::string_view text, StringFormat format) {
  namespace chrono = std::chrono;
  StringScanner scanner{text};
  CalendarDate date;
  if (!(scanner.count_digits() >= 4 ? consume_year_first_date(scanner, date)
                                    : consume_year_last_date(scanner, format, date)))
    return std::nullopt;
  const auto day = chrono::year(date.year) / date.month / date.day;
  if (!day.ok()) return std::nullopt;
  ParsedString parsed;
  int64_t nanoseconds = 0;
  if (date.has_day && scanner.consume_any("T ")) {
    const std::optional<int64_t> time = consume_time(scanner, true);
    if (!time) return std::nullopt;
    nanoseconds = *time;
    parsed.utc_offset = consume_utc_offset(scanner);
  }
  if (!scanner.remainder.empty()) return std::nullopt;
  int64_t seconds = chrono::sys_seconds(chrono::sys_days(day)).time_since_epoch().count() +
                    nanoseconds / kNanosecondsPerSecond - parsed.utc_offset.value_or(0);
  nanoseconds %= kNanosecondsPerSecond;
  if (seconds < 0) {  // truncates toward zero, so that the sum rounds as in convert_to_seconds
    ++seconds;
    nanoseconds -= kNanosecondsPerSecond;
  }
  parsed.value =
      static_cast<double>(seconds) + convert_to_seconds(nanoseconds, kNanosecondsPerSecond);
  return parsed;
}

std::optional<ParsedString> parse_time_of_day(std::string_view text) {
  StringScanner scanner{text};
  const std::optional<int64_t> nanoseconds = consume_time(scanner, false);
  if (!nanoseconds || !scanner.remainder.empty()) return std::nullopt;
  return ParsedString{convert_to_seconds(*nanoseconds, kNanosecondsPerSecond)};
}

std::optional<ParsedString> parse_interval_bound(std::string_view text) {
  const std::optional<ParsedString> number = parse_string(text, StringFormat::number);
  return number ? number : parse_string(text, StringFormat::date);
}

}  // namespace

std::optional<ParsedString> parse_string(std::string_view text, StringFormat format) {
  text = trim_whitespace(text);
  switch (format) {
    case StringFormat::none:
      return std::nullopt;
    case StringFormat::number:
      return parse_number(text, '.');
    case StringFormat::decimal_comma_number:
      return parse_number(text, ',');
    case StringFormat::time_of_day:
      return parse_time_of_day(text);
    default:
      return parse_timestamp(text, format);
  }
}

bool is_missing_value_string(std::string_view text) {
  static constexpr auto kMissingMarkers = std::to_array<std::string_view>(
      {"", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "missing",
       "unknown", "\\n", "?", "-", "--", "."});
  text = trim_whitespace(text);
  if (!text.empty() && is_ascii_digit(text[0])) return false;
  return std::ranges::any_of(
      kMissingMarkers, [&](std::string_view marker) { return equals_ignoring_case(text, marker); });
}

std::string_view format_interval(double left, double right, std::string_view brackets,
                                 FormatBuffer& buffer) {
  constexpr size_t kMaxDoubleLength = 24;
  buffer[0] = brackets[0];
  char* end = buffer.data() + 1;
  end = std::copy_n(", ", 2, std::to_chars(end, end + kMaxDoubleLength, left + 0.0).ptr);
  end = std::to_chars(end, end + kMaxDoubleLength, right + 0.0).ptr;
  *end++ = brackets[1];
  return {buffer.data(), end};
}

std::string_view normalize_interval(std::string_view text, FormatBuffer& buffer) {
  const size_t comma_index = text.find(", ");
  if (comma_index == std::string_view::npos || !(text.starts_with('(') || text.starts_with('[')) ||
      !(text.ends_with(')') || text.ends_with(']')))
    return text;
  const auto left = parse_interval_bound(text.substr(1, comma_index - 1));
  const auto right =
      parse_interval_bound(text.substr(comma_index + 2, text.size() - comma_index - 3));
  if (!left || !right) return text;
  const std::array brackets{text.front(), text.back()};
  return format_interval(left->value, right->value, {brackets.data(), 2}, buffer);
}

std::string_view format_category(const CategoryView& value, FormatBuffer& buffer) {
  return std::visit(
      [&]<class T>(T alternative) -> std::string_view {
        if constexpr (std::is_arithmetic_v<T>) {
          return {buffer.data(), std::to_chars(buffer.begin(), buffer.end(), alternative).ptr};
        } else {
          return alternative;
        }
      },
      value);
}

}  // namespace gbdt
