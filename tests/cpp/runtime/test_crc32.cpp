#include <doctest/doctest.h>

#include <string>

#include "runtime/crc32.hpp"
#include "runtime/random.hpp"

namespace gbdt::testing {
namespace {

uint32_t compute_bitwise_crc32(std::string_view bytes) {
  uint32_t crc = 0xFFFFFFFF;
  for (const char byte : bytes) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc % 2 == 1 ? 0xEDB88320 : 0);
  }
  return ~crc;
}

TEST_CASE("compute_crc32 matches the standard check value") {
  CHECK(compute_crc32("123456789") == 0xCBF43926);
}

TEST_CASE("compute_crc32 matches the bitwise definition at every length") {
  std::string bytes;
  for (size_t size = 0; size < 70; ++size) {
    CHECK(compute_crc32(bytes) == compute_bitwise_crc32(bytes));
    bytes += static_cast<char>(sample_integer(2, size, 256));
  }
}

}  // namespace
}  // namespace gbdt::testing
