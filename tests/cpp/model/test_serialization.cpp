#include <doctest/doctest.h>

#include "model/serialization.hpp"
#include "runtime/crc32.hpp"
#include "support/example_model.hpp"

namespace gbdt::testing {
namespace {

// Appends the little-endian CRC-32 of `body`, as docs/format.md specifies.
std::string append_checksum(std::string body) {
  const uint32_t checksum = compute_crc32(body);
  for (int shift = 0; shift < 32; shift += 8) body += static_cast<char>(checksum >> shift);
  return body;
}

TEST_CASE("a deserialized model has the original fields and serializes to the same bytes") {
  Model model = make_single_tree_model();
  model.metadata = {{"loss", "squared_error"}};
  const std::string bytes = serialize_model(model);
  const Model loaded = deserialize_model(bytes);
  const Tree& expected = std::get<EnsembleNode>(model.nodes[0]).trees[0];
  const Tree& actual = std::get<EnsembleNode>(loaded.nodes[0]).trees.at(0);
  CHECK(actual.values == expected.values);
  CHECK(actual.covers == expected.covers);
  CHECK(actual.splits.at(1).threshold == 0.4);
  CHECK(actual.splits.at(1).missing_left);
  CHECK(loaded.metadata.at(0).value == "squared_error");
  CHECK(serialize_model(loaded) == bytes);
}

TEST_CASE("deserialize_model rejects every truncation and a bit flip in every byte") {
  const std::string bytes = serialize_model(make_single_tree_model());
  for (size_t i = 0; i < bytes.size(); ++i) {
    CHECK_THROWS_AS(deserialize_model(bytes.substr(0, i)), InputError);
    std::string corrupted = bytes;
    corrupted[i] = static_cast<char>(corrupted[i] ^ (1 << i % 8));
    CHECK_THROWS_AS(deserialize_model(corrupted), InputError);
  }
}

TEST_CASE("deserialize_model rejects a body of the wrong length despite a valid checksum") {
  const std::string bytes = serialize_model(make_single_tree_model());
  const std::string body = bytes.substr(0, bytes.size() - 4);
  REQUIRE(append_checksum(body) == bytes);
  for (size_t size = 0; size < body.size(); ++size)
    CHECK_THROWS_AS(deserialize_model(append_checksum(body.substr(0, size))), InputError);
  CHECK_THROWS_AS(deserialize_model(append_checksum(body + 'x')), InputError);
}

}  // namespace
}  // namespace gbdt::testing
