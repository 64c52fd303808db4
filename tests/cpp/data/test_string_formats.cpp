#include <doctest/doctest.h>

#include <string>

#include "data/string_formats.hpp"

namespace gbdt::testing {
namespace {

TEST_CASE("parse_string reads known dates, times and numbers") {
  struct Example {
    std::string text;
    StringFormat format;
    double expected;
  };
  constexpr double kOctober13In2014 = 1'413'158'400;
  for (const Example& example :
       std::vector<Example>{{"2014-10-13", StringFormat::date, kOctober13In2014},
                            {"October 13, 2014", StringFormat::date, kOctober13In2014},
                            {"10/13/2014", StringFormat::month_first_date, kOctober13In2014},
                            {"13.10.2014", StringFormat::day_first_date, kOctober13In2014},
                            {"1969-12-31", StringFormat::date, -86'400},
                            {"1:05 PM", StringFormat::time_of_day, 13 * 3600 + 5 * 60},
                            {" 1,234.5 ", StringFormat::number, 1234.5},
                            {"-1.234,5", StringFormat::decimal_comma_number, -1234.5}}) {
    CAPTURE(example.text);
    const std::optional<ParsedString> parsed = parse_string(example.text, example.format);
    REQUIRE(parsed.has_value());
    CHECK(parsed->value == example.expected);
  }
}

TEST_CASE("parse_string rejects nonexistent dates and trailing characters") {
  CHECK(parse_string("2000-02-29", StringFormat::date).has_value());
  CHECK_FALSE(parse_string("1900-02-29", StringFormat::date).has_value());
  CHECK_FALSE(parse_string("13/10/2014", StringFormat::month_first_date).has_value());
  CHECK_FALSE(parse_string("12abc", StringFormat::number).has_value());
}

}  // namespace
}  // namespace gbdt::testing
