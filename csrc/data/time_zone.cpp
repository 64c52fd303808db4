// Reads TZif files (RFC 9636), whose footer is a POSIX TZ rule for the years after their table.
#include "data/time_zone.hpp"

#include <algorithm>
#include <charconv>
#include <chrono>

#include "data/zone_database.hpp"
#include "runtime/error.hpp"
#include "runtime/file_io.hpp"

namespace gbdt {
namespace {

constexpr int kLastRuleYear = 2100;

void require_valid_zone(bool is_valid) {
  if (!is_valid) throw_input_error("its TZif file or offset is invalid");
}

// A POSIX TZ string, such as "CET-1CEST,M3.5.0,M10.5.0/3".
struct ZoneRuleParser {
  std::string_view remainder;

  bool consume(char character) {
    if (!remainder.starts_with(character)) return false;
    remainder.remove_prefix(1);
    return true;
  }

  int read_integer() {
    uint16_t value = 0;
    const auto [end, status] =
        std::from_chars(remainder.data(), remainder.data() + remainder.size(), value);
    require_valid_zone(status == std::errc());
    remainder.remove_prefix(end - remainder.data());
    return value;
  }

  void skip_abbreviation() {
    const size_t end =
        consume('<') ? remainder.find('>') + 1 : remainder.find_first_of("+-0123456789,");
    remainder.remove_prefix(std::min(end, remainder.size()));
  }

  // [+-]hh[:mm[:ss]], in seconds.
  int32_t read_time() {
    const int sign = consume('-') ? -1 : 1;
    consume('+');
    int32_t seconds = read_integer() * 3600;
    if (consume(':')) seconds += read_integer() * 60;
    if (consume(':')) seconds += read_integer();
    return sign * seconds;
  }

  // ",Mm.w.d[/time]", ",Jn[/time]" or ",n[/time]": a local time in `year`, in seconds since 1970.
  double read_transition(std::chrono::year year) {
    namespace chrono = std::chrono;
    require_valid_zone(consume(','));
    chrono::sys_days day = year / 1 / 1;
    if (consume('M')) {
      const chrono::year_month month = year / read_integer();
      consume('.');
      const int week = read_integer();
      consume('.');
      const chrono::weekday weekday(read_integer());
      require_valid_zone(month.ok() && week >= 1 && week <= 5 && weekday.ok());
      day = week == 5 ? chrono::sys_days(month / weekday[chrono::last])
                      : chrono::sys_days(month / weekday[week]);
    } else if (consume('J')) {  // counts from 1, and skips 29 February
      const int day_number = read_integer();
      day += chrono::days(day_number - (year.is_leap() && day_number >= 60 ? 0 : 1));
    } else {
      day += chrono::days(read_integer());
    }
    return 86'400.0 * static_cast<double>(day.time_since_epoch().count()) +
           (consume('/') ? read_time() : 7200);
  }
};

void append_transition(UtcOffsets& offsets, double time, int32_t offset) {
  if (offset == offsets.offset_seconds.back() ||
      (!offsets.transitions.empty() && time < offsets.transitions.back()))
    return;
  offsets.transitions.push_back(time);
  offsets.offset_seconds.push_back(offset);
}

// Appends the transitions of `rule` that are later than `table_end`.
void expand_zone_rule(std::string_view rule, double table_end, UtcOffsets& offsets) {
  ZoneRuleParser parser{rule};
  if (rule.empty()) return;
  parser.skip_abbreviation();
  const int32_t standard_offset = -parser.read_time();  // POSIX counts westward
  if (parser.remainder.empty()) return;
  parser.skip_abbreviation();
  const int32_t daylight_offset =
      parser.remainder.starts_with(',') ? standard_offset + 3600 : -parser.read_time();
  for (int year = 1970; year <= kLastRuleYear; ++year) {
    ZoneRuleParser year_parser = parser;
    std::array<std::pair<double, int32_t>, 2> transitions{
        {{year_parser.read_transition(std::chrono::year(year)) - standard_offset, daylight_offset},
         {year_parser.read_transition(std::chrono::year(year)) - daylight_offset,
          standard_offset}}};
    std::ranges::sort(transitions);
    for (const auto& [time, offset] : transitions) {
      if (time > table_end) append_transition(offsets, time, offset);
    }
  }
}

int64_t read_big_endian(std::string_view bytes, size_t offset, size_t size) {
  require_valid_zone(offset + size <= bytes.size());
  int64_t value = static_cast<uint8_t>(bytes[offset]);
  if (value >= 128) value -= 256;  // two's complement
  for (size_t i = 1; i < size; ++i) value = value * 256 + static_cast<uint8_t>(bytes[offset + i]);
  return value;
}

// The byte offsets of the sections of a data block, from the start of its header.
struct TzifLayout {
  TzifLayout(std::string_view bytes, size_t time_size) {
    require_valid_zone(bytes.starts_with("TZif"));
    const auto read_count = [&](size_t index) -> size_t {
      return static_cast<uint32_t>(read_big_endian(bytes, 20 + 4 * index, 4));
    };
    transition_count = read_count(3);
    type_indices_offset = kTimesOffset + transition_count * time_size;
    types_offset = type_indices_offset + transition_count;
    end = types_offset + read_count(4) * kTypeSize + read_count(5) +
          read_count(2) * (time_size + 4) + read_count(1) + read_count(0);
    require_valid_zone(end < bytes.size());
  }

  static constexpr size_t kTimesOffset = 44;
  static constexpr size_t kTypeSize = 6;
  size_t transition_count;
  size_t type_indices_offset;
  size_t types_offset;
  size_t end;
};

UtcOffsets parse_tzif(std::string_view bytes) {
  bytes.remove_prefix(TzifLayout(bytes, 4).end);  // the block with 32-bit times
  const TzifLayout layout(bytes, 8);
  const auto read_offset = [&](uint8_t type) {
    return static_cast<int32_t>(
        read_big_endian(bytes, layout.types_offset + type * TzifLayout::kTypeSize, 4));
  };
  UtcOffsets offsets{{}, {read_offset(0)}};
  double time = -std::numeric_limits<double>::infinity();
  for (size_t i = 0; i < layout.transition_count; ++i) {
    time = static_cast<double>(read_big_endian(bytes, TzifLayout::kTimesOffset + 8 * i, 8));
    append_transition(offsets, time, read_offset(bytes[layout.type_indices_offset + i]));
  }
  const std::string_view footer = bytes.substr(layout.end + 1);
  expand_zone_rule(footer.substr(0, footer.find('\n')), time, offsets);
  return offsets;
}

}  // namespace

UtcOffsets load_utc_offsets(const ColumnSchema& column_schema) {
  const std::string& name = column_schema.time_zone;
  if (name.empty()) return {};
  try {
    if (name[0] != '+' && name[0] != '-') return parse_tzif(read_file(find_tzif_file(name)));
    const bool lacks_colon = name.size() == 5 && name.find(':') == std::string::npos;
    const std::string offset = lacks_colon ? name.substr(0, 3) + ':' + name.substr(3) : name;
    return {{}, {ZoneRuleParser{offset}.read_time()}};
  } catch (const InputError& error) {
    throw_input_error("column '", column_schema.name, "' has the time zone '", name, "', but ",
                      error.what());
  }
}

}  // namespace gbdt
