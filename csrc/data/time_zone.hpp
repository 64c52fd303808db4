// The offsets from UTC of a time zone, which a model stores so that prediction needs no database.
#pragma once

#include <cstdint>
#include <vector>

#include "data/schema.hpp"

namespace gbdt {

struct UtcOffsets {
  std::vector<double> transitions;  // ascending, in seconds since 1970 in UTC
  std::vector<int32_t> offset_seconds{
      0};  // east of UTC: before the first transition, and from each
};

// Returns the offsets of `column_schema.time_zone` up to the year 2100. An IANA name is looked up
// in the TZif database, under $TZDIR or a system directory. Throws InputError if it is not found.
UtcOffsets load_utc_offsets(const ColumnSchema& column_schema);

}  // namespace gbdt
