// Decodes single values from the buffer layouts of the Arrow specification.
#pragma once

#include <array>
#include <cstring>
#include <string>
#include <string_view>

#include "gbdt/arrow.h"

namespace gbdt {

inline bool read_bit(const void* bits, size_t index) {
  return ((static_cast<const uint8_t*>(bits)[index / 8] >> (index % 8)) & 1) != 0;
}

template <class T>
T read_element(const void* buffer, size_t index) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(buffer) + index * sizeof(T), sizeof(T));
  return value;
}

// Returns the double nearest to a decimal of `bit_width` bits.
double read_decimal(const void* buffer, size_t index, int bit_width, int scale);

// Returns seconds, counting a month as 30 days as DuckDB does. `unit` is M, D or n, as in the
// format string.
double read_calendar_interval(const void* buffer, size_t index, char unit);

// Returns the canonical form of 16 `bytes`, as Python's uuid module prints it.
std::array<char, 36> format_uuid(std::string_view bytes);

// Returns the value of `key` in the metadata of `type`, or "".
std::string_view find_metadata(const ArrowSchema& type, std::string_view key);

// Returns the string member `name` of an extension type's JSON metadata, or "".
std::string_view find_extension_parameter(const ArrowSchema& type, std::string_view name);

}  // namespace gbdt
