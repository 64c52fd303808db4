#include "predict/date_part.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace gbdt {

double compute_date_part(const DatePartNode& node, double utc_seconds) {
  namespace chrono = std::chrono;
  constexpr double kMaxSeconds = 9e11;  // std::chrono::year has 16 bits
  constexpr double kSecondsPerDay = 86'400;
  const UtcOffsets& zone = node.utc_offsets;
  const auto next_transition = std::ranges::upper_bound(zone.transitions, utc_seconds);
  const double seconds =
      utc_seconds + zone.offset_seconds[next_transition - zone.transitions.begin()];
  if (!(std::abs(seconds) < kMaxSeconds)) return std::nan("");
  const double day_count = std::floor(seconds / kSecondsPerDay);
  if (node.part == DatePartNode::Part::hour) return (seconds - day_count * kSecondsPerDay) / 3600;
  const chrono::sys_days day{chrono::days(static_cast<int64_t>(day_count))};
  if (node.part == DatePartNode::Part::day_of_week) return chrono::weekday(day).iso_encoding() - 1;
  const chrono::year_month_day date(day);
  if (node.part == DatePartNode::Part::day_of_month) return static_cast<unsigned>(date.day());
  if (node.part == DatePartNode::Part::month) return static_cast<unsigned>(date.month());
  return static_cast<double>((day - chrono::sys_days(date.year() / 1 / 1)).count() + 1);
}

}  // namespace gbdt
