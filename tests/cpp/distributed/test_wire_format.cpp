#include <doctest/doctest.h>

#include "distributed/wire_format.hpp"

namespace gbdt::testing {
namespace {

TEST_CASE("MessageReader returns the values that MessageWriter wrote") {
  const std::vector<std::string> strings{"", "abc", std::string(3, '\0')};
  MessageWriter writer;
  writer.write(int16_t{-7});
  writer.write(strings);
  writer.write(std::vector<double>());
  MessageReader reader(writer.bytes);
  CHECK(reader.read<int16_t>() == -7);
  CHECK(reader.read<std::vector<std::string>>() == strings);
  CHECK_FALSE(reader.is_at_end());
  CHECK(reader.read<std::vector<double>>().empty());
  CHECK(reader.is_at_end());
}

TEST_CASE("MessageReader rejects every truncation of a message") {
  MessageWriter writer;
  writer.write(std::vector<int32_t>{1, 2, 3});
  for (size_t size = 0; size < writer.bytes.size(); ++size) {
    MessageReader reader(std::string_view(writer.bytes).substr(0, size));
    CHECK_THROWS_AS(reader.read<std::vector<int32_t>>(), std::runtime_error);
  }
}

}  // namespace
}  // namespace gbdt::testing
