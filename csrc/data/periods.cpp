#include "data/periods.hpp"

#include <chrono>
#include <functional>

#include "runtime/error.hpp"

namespace gbdt {
namespace {

// Maps an ordinal to seconds since 1970.
using PeriodConverter = std::function<double(int64_t)>;

double convert_days_to_seconds(double day_count) { return day_count * 86'400; }

// `month_count` is from January 1970. The Gregorian calendar repeats every 4,800 months.
double convert_months_to_seconds(__int128_t month_count) {
  namespace chrono = std::chrono;
  const auto cycle_count = static_cast<int64_t>(month_count / 4800);
  const auto month = chrono::year(1970) / 1 + chrono::months(static_cast<int>(month_count % 4800));
  return convert_days_to_seconds(
      static_cast<double>(cycle_count) * 146'097 +
      static_cast<double>(chrono::sys_days(month / 1).time_since_epoch().count()));
}

// Returns the index of `anchor` among concatenated three-letter `names`.
// The last name is the default.
int find_anchor(std::string_view names, std::string_view anchor) {
  return static_cast<int>(std::min(names.rfind(anchor), names.size() - 3) / 3);
}

PeriodConverter make_period_converter(const InputColumn& column) {
  std::string_view unit = column.period_frequency;
  unit.remove_prefix(std::min(unit.find_first_not_of("0123456789"), unit.size()));
  const size_t dash_index = unit.find('-');
  // The month or weekday on which a period ends.
  const std::string_view anchor =
      dash_index != std::string_view::npos ? unit.substr(dash_index + 1) : "";
  unit = unit.substr(0, dash_index);
  if (unit == "Y" || unit == "A" || unit == "Q" || unit == "M") {
    int month_count = 12;
    if (unit == "Q") month_count = 3;
    if (unit == "M") month_count = 1;
    const int shift = find_anchor("JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC", anchor) - 11;
    return [=](int64_t ordinal) {
      return convert_months_to_seconds(__int128_t{ordinal} * month_count + shift);
    };
  }
  if (unit == "W") {  // week 1 of "W-SUN" starts on 29 December 1969
    const int shift = (find_anchor("MONTUEWEDTHUFRISATSUN", anchor) + 1) % 7 - 10;
    return [=](int64_t ordinal) {
      return convert_days_to_seconds(static_cast<double>(ordinal) * 7 + shift);
    };
  }
  if (unit == "B") {  // business day 0 is a Thursday
    return [](int64_t ordinal) {
      const auto day_count = static_cast<double>(ordinal);
      return convert_days_to_seconds(day_count + 2 * std::floor((day_count + 3) / 5));
    };
  }
  struct FixedUnit {
    std::string_view name;
    std::string_view name_before_pandas_2_2;
    double seconds_per_tick;
    int64_t ticks_per_second;
  };
  static constexpr std::array<FixedUnit, 7> kFixedUnits{{{"D", "D", 86'400, 1},
                                                         {"h", "H", 3600, 1},
                                                         {"min", "T", 60, 1},
                                                         {"s", "S", 1, 1},
                                                         {"ms", "L", 1, 1'000},
                                                         {"us", "U", 1, 1'000'000},
                                                         {"ns", "N", 1, 1'000'000'000}}};
  for (const FixedUnit& fixed_unit : kFixedUnits) {
    if (unit != fixed_unit.name && unit != fixed_unit.name_before_pandas_2_2) continue;
    return [=](int64_t ordinal) {
      return convert_to_seconds(ordinal, fixed_unit.ticks_per_second) * fixed_unit.seconds_per_tick;
    };
  }
  throw_input_error("column '", column.name, "' contains periods of the unknown frequency '",
                    column.period_frequency, "': convert them to timestamps");
}

}  // namespace

void convert_periods(InputColumn& column, size_t row_count, SharedOwners& owners) {
  const PeriodConverter convert_ordinal = make_period_converter(column);
  column.period_frequency.clear();
  if (column.dictionary) {
    const auto dictionary = std::make_shared<Dictionary>(*column.dictionary);
    for (std::optional<Category>& category : *dictionary) {
      if (const auto* ordinal = category ? std::get_if<int64_t>(&*category) : nullptr)
        category = make_category(convert_ordinal(*ordinal));
    }
    column.dictionary = dictionary;
    return;
  }
  double* seconds = keep_alive(owners, AlignedBuffer<double>(row_count)).data();
  for_each_value<int64_t>(column.values, row_count, [&](size_t row, int64_t ordinal) {
    seconds[row] = convert_ordinal(ordinal);
  });
  column.values = Column::from_values(seconds);
}

}  // namespace gbdt
