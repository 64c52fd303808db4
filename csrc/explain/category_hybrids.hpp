// The outputs of a CategoryCombinationNode of two columns in hybrid rows, which take one column
// from a block of explained rows and the other from a background row.
#pragma once

#include <span>
#include <vector>

#include "model/model.hpp"

namespace gbdt {

// Numbers the distinct categories of one column's rows from 0, in order of appearance.
struct CategoryIndex {
  static constexpr uint32_t kAbsent = ~0U;

  std::vector<uint32_t> row_indices;    // by row
  std::vector<uint32_t> digit_indices;  // by digit (see CategoryCombinationNode), or kAbsent
  std::vector<uint32_t> digits;         // by index
  std::vector<uint32_t> row_counts;     // by index

  explicit CategoryIndex(std::span<const double> category_ids);
};

// A hybrid whose key the combination has. Every other hybrid has the id keys.size().
struct SeenHybrid {
  uint32_t explained_index;
  uint32_t combination_id;
};

// By the category index of the background row.
using SeenHybridLists = std::vector<std::vector<SeenHybrid>>;

// The explained rows supply column `explained_side` (0 or 1) of `combination`.
SeenHybridLists find_seen_hybrids(const CategoryCombinationNode& combination, size_t explained_side,
                                  const CategoryIndex& explained, const CategoryIndex& background);

}  // namespace gbdt
