#include <doctest/doctest.h>

#include <algorithm>

#include "runtime/aligned_buffer.hpp"
#include "support/temporary_directory.hpp"

namespace gbdt::testing {
namespace {

void check_alignment_and_padding(AlignedBuffer<uint8_t> buffer, size_t size) {
  CHECK(buffer.size() == size);
  CHECK(reinterpret_cast<uintptr_t>(buffer.data()) % 64 == 0);
  std::ranges::fill(buffer.span(), 0xFF);
  const std::vector<uint8_t> padding(&buffer[size], &buffer[size + kBufferPaddingBytes]);
  CHECK(padding == std::vector<uint8_t>(kBufferPaddingBytes));
}

TEST_CASE("AlignedBuffer is cache-line aligned and zero-padded in every kind of storage") {
  const TemporaryDirectory directory;
  for (const size_t size : {0, 1, 1000, 2 << 20}) {
    CAPTURE(size);
    check_alignment_and_padding(AlignedBuffer<uint8_t>(size), size);
    check_alignment_and_padding(AlignedBuffer<uint8_t>(size, directory.path()), size);
  }
  CHECK(directory.count_entries() == 0);
}

}  // namespace
}  // namespace gbdt::testing
