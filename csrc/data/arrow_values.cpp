#include "data/arrow_values.hpp"

#include <algorithm>
#include <charconv>

#include "data/input_table.hpp"
#include "runtime/error.hpp"
#include "runtime/number_parsing.hpp"

namespace gbdt {
namespace {

using UnsignedInt256 = std::array<uint64_t, 4>;  // least significant first

// Formats `magnitude` as decimal digits and parses them, because from_chars rounds correctly.
double round_decimal(UnsignedInt256 magnitude, int scale) {
  std::array<char, 96> text{};
  char* const digits_end = text.data() + 80;
  char* first_digit = digits_end;
  do {
    constexpr uint64_t kDivisor = 10'000'000'000'000'000;  // 16 digits at a time
    __uint128_t remainder = 0;
    for (auto limb = magnitude.rbegin(); limb != magnitude.rend(); ++limb) {
      remainder = remainder << 64 | *limb;
      *limb = static_cast<uint64_t>(remainder / kDivisor);
      remainder %= kDivisor;
    }
    auto digits = static_cast<uint64_t>(remainder);
    for (int i = 0; i < 16; ++i, digits /= 10)
      *--first_digit = static_cast<char>('0' + digits % 10);
  } while (magnitude != UnsignedInt256{});
  *digits_end = 'e';
  const char* end = std::to_chars(digits_end + 1, text.end(), -int64_t{scale}).ptr;
  double value = scale < 0 ? std::numeric_limits<double>::infinity() : 0;  // if out of range
  parse_chars(first_digit, end, value);
  return value;
}

}  // namespace

double read_decimal(const void* buffer, size_t index, int bit_width, int scale) {
  const size_t size = bit_width / 8;
  const auto* bytes = static_cast<const int8_t*>(buffer) + index * size;
  const bool is_negative = bytes[size - 1] < 0;
  UnsignedInt256 limbs;
  limbs.fill(is_negative ? ~uint64_t{0} : 0);
  std::memcpy(limbs.data(), bytes, size);
  if (is_negative) {
    bool has_carry = true;
    for (uint64_t& limb : limbs) {
      limb = ~limb + (has_carry ? 1 : 0);
      has_carry = has_carry && limb == 0;
    }
  }
  const double sign = is_negative ? -1 : 1;
  if ((limbs[0] >> 53 | limbs[1] | limbs[2] | limbs[3]) != 0 || scale < 0 || scale > 22)
    return sign * round_decimal(limbs, scale);
  double divisor = 1;  // both operands are exact, so the quotient is correctly rounded
  for (int i = 0; i < scale; ++i) divisor *= 10;
  return sign * static_cast<double>(limbs[0]) / divisor;
}

double read_calendar_interval(const void* buffer, size_t index, char unit) {
  constexpr int64_t kNanosecondsPerSecond = 1'000'000'000;
  int64_t day_count = 0;
  int64_t nanoseconds = 0;
  if (unit == 'M') {
    day_count = int64_t{30} * read_element<int32_t>(buffer, index);
  } else if (unit == 'D') {
    day_count = read_element<int32_t>(buffer, 2 * index);
    nanoseconds = int64_t{1'000'000} * read_element<int32_t>(buffer, 2 * index + 1);
  } else {
    day_count = int64_t{30} * read_element<int32_t>(buffer, 4 * index) +
                read_element<int32_t>(buffer, 4 * index + 1);
    nanoseconds = read_element<int64_t>(buffer, 2 * index + 1);
  }
  const __int128_t total_nanoseconds =
      __int128_t{day_count} * 86'400 * kNanosecondsPerSecond + nanoseconds;
  const auto integer_seconds = static_cast<int64_t>(total_nanoseconds / kNanosecondsPerSecond);
  return static_cast<double>(integer_seconds) +
         convert_to_seconds(static_cast<int64_t>(total_nanoseconds % kNanosecondsPerSecond),
                            kNanosecondsPerSecond);
}

std::array<char, 36> format_uuid(std::string_view bytes) {
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  std::array<char, 36> text{};
  char* cursor = text.data();
  for (size_t i = 0; i < 16; ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) *cursor++ = '-';
    *cursor++ = kHexDigits[static_cast<uint8_t>(bytes[i]) / 16];
    *cursor++ = kHexDigits[static_cast<uint8_t>(bytes[i]) % 16];
  }
  return text;
}

std::string_view find_metadata(const ArrowSchema& type, std::string_view key) {
  if (type.metadata == nullptr) return "";
  const char* cursor = type.metadata + sizeof(int32_t);
  const auto read_string = [&] {
    const std::string_view text(cursor + sizeof(int32_t), read_element<int32_t>(cursor, 0));
    cursor += sizeof(int32_t) + text.size();
    return text;
  };
  for (auto remaining_count = read_element<int32_t>(type.metadata, 0); remaining_count > 0;
       --remaining_count) {
    const bool is_match = read_string() == key;
    const std::string_view value = read_string();
    if (is_match) return value;
  }
  return "";
}

std::string_view find_extension_parameter(const ArrowSchema& type, std::string_view name) {
  std::string_view json = find_metadata(type, "ARROW:extension:metadata");
  const std::string key = concat('"', name, '"');
  const size_t key_offset = json.find(key);
  if (key_offset == std::string_view::npos) return "";
  json.remove_prefix(json.find('"', key_offset + key.size()) + 1);
  return json.substr(0, json.find('"'));
}

}  // namespace gbdt
