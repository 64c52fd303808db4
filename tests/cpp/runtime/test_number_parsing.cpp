#include <doctest/doctest.h>

#include <bit>
#include <cmath>
#include <string>

#include "runtime/error.hpp"
#include "runtime/number_parsing.hpp"
#include "runtime/random.hpp"

namespace gbdt::testing {
namespace {

TEST_CASE("parse_double_with_strtod inverts the shortest formatting of random doubles") {
  for (uint64_t index = 0; index < 2000; ++index) {
    const auto expected = std::bit_cast<double>(derive_seed(1, index));
    if (std::isnan(expected)) continue;
    const std::string text = format_shortest(expected);
    double actual = 0;
    parse_double_with_strtod(text.data(), text.data() + text.size(), actual);
    CHECK(actual == expected);
  }
}

#ifdef GBDT_HAS_DOUBLE_FROM_CHARS
TEST_CASE("parse_double_with_strtod has the syntax and errors of std::from_chars") {
  for (const std::string_view text : {"",
                                      "-",
                                      ".",
                                      "+1",
                                      " 1",
                                      "e5",
                                      "0",
                                      "-0.0",
                                      "1.",
                                      ".5",
                                      "-.5e1",
                                      "1,5",
                                      "1e",
                                      "1e+",
                                      "1E+2x",
                                      "1e-2",
                                      "0x10",
                                      "007",
                                      "1.2.3",
                                      "9007199254740993",
                                      "9007199254740993.0000000000000000001",
                                      "4.9e-324",
                                      "1e-400",
                                      "1e309",
                                      "0e999999999999999999999",
                                      "1e999999999999999999999",
                                      "inf",
                                      "-INFINITY",
                                      "infinite",
                                      "in",
                                      "NaN",
                                      "nan(a_1)",
                                      "nan(",
                                      "nan(-)"}) {
    CAPTURE(std::string(text));
    const char* end = text.data() + text.size();
    double actual = 7;
    double expected = 7;
    const auto actual_result = parse_double_with_strtod(text.data(), end, actual);
    const auto expected_result = std::from_chars(text.data(), end, expected);
    CHECK(actual_result.ptr - text.data() == expected_result.ptr - text.data());
    CHECK(actual_result.ec == expected_result.ec);
    if (expected_result.ec == std::errc())
      CHECK(format_shortest(actual) == format_shortest(expected));
  }
}
#endif

}  // namespace
}  // namespace gbdt::testing
