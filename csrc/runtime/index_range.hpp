// Half-open ranges of indices, and iteration over them in cache-sized blocks.
#pragma once

#include <algorithm>
#include <cstddef>

#include "runtime/assert.hpp"
#include "runtime/types.hpp"

namespace gbdt {

// The rows in a block, which is the unit of one kernel call. A few arrays of this many doubles fit
// in the L1 cache.
inline constexpr size_t kBlockRows = 512;

constexpr size_t ceil_div(size_t value, size_t divisor) { return (value + divisor - 1) / divisor; }
constexpr size_t round_up(size_t value, size_t unit) { return ceil_div(value, unit) * unit; }

struct IndexRange {
  size_t begin = 0;
  size_t end = 0;

  size_t size() const {
    GBDT_ASSERT(begin <= end);
    return end - begin;
  }

  // Divides the range into consecutive chunks of `chunk_size`, of which the last may be shorter.
  IndexRange get_chunk(size_t chunk_index, size_t chunk_size) const {
    const size_t chunk_begin = begin + chunk_index * chunk_size;
    return {chunk_begin, std::min(chunk_begin + chunk_size, end)};
  }
};

// Calls body(block) for consecutive blocks of at most kBlockRows indices.
template <class Body>
void for_each_block(IndexRange range, const Body& body) {
  for (size_t begin = range.begin; begin < range.end; begin += kBlockRows) {
    body(IndexRange{begin, std::min(begin + kBlockRows, range.end)});
  }
}

}  // namespace gbdt
