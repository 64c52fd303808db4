#include "runtime/number_parsing.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <string>
#include <string_view>

namespace gbdt {
namespace {

// Removes a prefix of `text`. Each function leaves `text` unchanged if the prefix does not match.
struct NumberScanner {
  std::string_view text;

  bool consume_word(std::string_view lower_case_word) {
    const auto to_lower_case = [](char letter) { return letter | 0x20; };
    if (!std::ranges::equal(text.substr(0, lower_case_word.size()), lower_case_word, {},
                            to_lower_case))
      return false;
    text.remove_prefix(lower_case_word.size());
    return true;
  }

  bool consume_character(char character) {
    if (!text.starts_with(character)) return false;
    text.remove_prefix(1);
    return true;
  }

  std::string_view consume_digits() {
    const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
    text.remove_prefix(digits.size());
    return digits;
  }

  // The optional "(name)" after "nan".
  void consume_nan_payload() {
    const size_t end = text.find_first_not_of(
        "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", 1);
    if (text.starts_with('(') && end != std::string_view::npos && text[end] == ')')
      text.remove_prefix(end + 1);
  }

  // Returns 0 if there is no exponent, and saturates one that is far out of range.
  int64_t consume_exponent() {
    NumberScanner scanner = *this;
    if (!scanner.consume_word("e")) return 0;
    const bool is_negative = scanner.consume_character('-');
    if (!is_negative) scanner.consume_character('+');
    const std::string_view digits = scanner.consume_digits();
    if (digits.empty()) return 0;
    text = scanner.text;
    int64_t exponent = 0;
    for (const char digit : digits)
      exponent = std::min<int64_t>(10 * exponent + (digit - '0'), 1'000'000'000);
    return is_negative ? -exponent : exponent;
  }
};

}  // namespace

// strtod receives an integer and an exponent, because the locale defines its decimal separator.
std::from_chars_result parse_double_with_strtod(const char* begin, const char* end, double& value) {
  NumberScanner scanner{{begin, end}};
  const double sign = scanner.consume_character('-') ? -1 : 1;
  double magnitude = 0;
  if (scanner.consume_word("infinity") || scanner.consume_word("inf")) {
    magnitude = std::numeric_limits<double>::infinity();
  } else if (scanner.consume_word("nan")) {
    scanner.consume_nan_payload();
    magnitude = std::numeric_limits<double>::quiet_NaN();
  } else {
    std::string digits(scanner.consume_digits());
    const std::string_view fraction =
        scanner.consume_character('.') ? scanner.consume_digits() : "";
    digits += fraction;
    if (digits.empty()) return {begin, std::errc::invalid_argument};
    const bool is_zero = digits.find_first_not_of('0') == std::string::npos;
    digits += 'e' + std::to_string(scanner.consume_exponent() - std::ssize(fraction));
    magnitude = std::strtod(digits.c_str(), nullptr);
    if (std::isinf(magnitude) || (magnitude == 0 && !is_zero))
      return {end - scanner.text.size(), std::errc::result_out_of_range};
  }
  value = std::copysign(magnitude, sign);
  return {end - scanner.text.size(), std::errc()};
}

}  // namespace gbdt
