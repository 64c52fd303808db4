#include <doctest/doctest.h>

#include <cmath>
#include <ctime>

#include "predict/date_part.hpp"
#include "runtime/random.hpp"

namespace gbdt::testing {
namespace {

using Part = DatePartNode::Part;

TEST_CASE("compute_date_part matches gmtime before and after 1970") {
  for (size_t i = 0; i < 300; ++i) {
    const auto seconds = static_cast<time_t>(sample_integer(1, i, 10'000'000'000)) - 5'000'000'000;
    CAPTURE(seconds);
    // Windows rejects times before 1970, and the calendar repeats every 400 years.
    const time_t shifted_seconds = seconds + time_t{146'097} * 86'400;
    const std::tm* calendar_time = std::gmtime(&shifted_seconds);
    REQUIRE(calendar_time != nullptr);
    const std::tm expected = *calendar_time;
    const auto compute_part = [&](Part part) {
      return compute_date_part({.part = part}, static_cast<double>(seconds));
    };
    CHECK(compute_part(Part::hour) ==
          doctest::Approx(expected.tm_hour + expected.tm_min / 60.0 + expected.tm_sec / 3600.0));
    CHECK(compute_part(Part::day_of_week) == (expected.tm_wday + 6) % 7);
    CHECK(compute_part(Part::day_of_month) == expected.tm_mday);
    CHECK(compute_part(Part::month) == expected.tm_mon + 1);
    CHECK(compute_part(Part::day_of_year) == expected.tm_yday + 1);
  }
}

TEST_CASE("compute_date_part applies a UTC offset from the instant of its transition") {
  const DatePartNode node{.part = Part::hour,
                          .utc_offsets = {.transitions = {3600}, .offset_seconds = {3600, 7200}}};
  CHECK(compute_date_part(node, 1800) == 1.5);
  CHECK(compute_date_part(node, 3600) == 3);
}

TEST_CASE("compute_date_part returns NaN outside the calendar's range") {
  for (const double seconds : {std::nan(""), HUGE_VAL, -1e15})
    CHECK(std::isnan(compute_date_part({.part = Part::month}, seconds)));
}

}  // namespace
}  // namespace gbdt::testing
