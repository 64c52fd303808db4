#include "runtime/crc32.hpp"

#include <array>
#include <cstring>

namespace gbdt {
namespace {

// Slicing-by-16: the table lookups for the bytes of one slice are independent of one another.
constexpr size_t kSliceBytes = 16;

// kCrcTables[n][byte] is the remainder of `byte` followed by n zero bytes.
constexpr auto kCrcTables = [] {
  std::array<std::array<uint32_t, 256>, kSliceBytes> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320U);
      table[byte] = crc;
    }
  }
  return tables;
}();

}  // namespace

uint32_t compute_crc32(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (; bytes.size() >= kSliceBytes; bytes.remove_prefix(kSliceBytes)) {
    uint32_t first_word = 0;
    std::memcpy(&first_word, bytes.data(), sizeof first_word);
    first_word ^= crc;
    crc = 0;
#pragma GCC unroll 16
    for (size_t i = kSliceBytes; i-- > 0;) {
      const auto byte = static_cast<uint8_t>(i < 4 ? first_word >> (8 * i) : bytes[i]);
      crc ^= kCrcTables[kSliceBytes - 1 - i][byte];
    }
  }
  for (const char byte : bytes) crc = (crc >> 8) ^ kCrcTables[0][static_cast<uint8_t>(crc ^ byte)];
  return ~crc;
}

}  // namespace gbdt
