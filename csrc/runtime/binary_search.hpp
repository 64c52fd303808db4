// A branchless binary search, for keys that would make the branches of std::upper_bound
// unpredictable.
#pragma once

#include <cstddef>

namespace gbdt {

// Returns the last index in [1, count) for which predicate(index) is true, or 0 if there is none.
// `predicate` must be true for a prefix of those indices, and is never called with 0.
template <class Predicate>
[[gnu::always_inline]] constexpr size_t find_last_true(size_t count, const Predicate& predicate) {
  size_t index = 0;
  for (size_t length = count; length > 1; length -= length / 2)
    index += predicate(index + length / 2) ? length / 2 : 0;
  return index;
}

}  // namespace gbdt
