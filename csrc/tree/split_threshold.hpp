// Chooses a split's threshold. Bins that are empty in a node make several thresholds equivalent on
// the training rows, but not on new rows.
#pragma once

#include <cstddef>

namespace gbdt {

// Returns the middle of the equivalent thresholds, from `last_left_bin` to `first_right_bin` - 1.
constexpr size_t get_middle_threshold_bin(size_t last_left_bin, size_t first_right_bin) {
  return (last_left_bin + first_right_bin - 1) / 2;
}

// Returns the highest bin that a numeric split sends left. `first_right_bin` is the lowest bin of
// the right child's rows. If it is `missing_bin`, the split is on missingness alone, and sends
// every non-missing value left, including unseen extremes.
constexpr size_t choose_threshold_bin(size_t last_left_bin, size_t first_right_bin,
                                      size_t missing_bin) {
  if (first_right_bin == missing_bin) return missing_bin - 1;
  return get_middle_threshold_bin(last_left_bin, first_right_bin);
}

}  // namespace gbdt
