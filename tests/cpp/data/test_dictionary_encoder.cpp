#include <doctest/doctest.h>

#include <map>

#include "data/dictionary_encoder.hpp"

namespace gbdt::testing {
namespace {

TEST_CASE("DictionaryEncoder assigns the same indices as a std::map while its table grows") {
  DictionaryEncoder<uint64_t> encoder;
  std::map<uint64_t, int32_t> expected_indices;
  for (size_t i = 0; i < 2000; ++i) {
    const uint64_t key = sample_integer(1, i, 700) << 32;
    const auto next_index = static_cast<int32_t>(expected_indices.size());
    CHECK(encoder(key) == expected_indices.emplace(key, next_index).first->second);
  }
  CHECK(encoder.keys().size() == expected_indices.size());
}

}  // namespace
}  // namespace gbdt::testing
