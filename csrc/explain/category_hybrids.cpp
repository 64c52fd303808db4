#include "explain/category_hybrids.hpp"

#include <algorithm>
#include <cmath>

namespace gbdt {

CategoryIndex::CategoryIndex(std::span<const double> category_ids) {
  for (const double category_id : category_ids) {
    const uint32_t digit = std::isnan(category_id) ? 0 : static_cast<uint32_t>(category_id) + 1;
    if (digit >= digit_indices.size()) digit_indices.resize(size_t{digit} + 1, kAbsent);
    if (digit_indices[digit] == kAbsent) {
      digit_indices[digit] = digits.size();
      digits.push_back(digit);
      row_counts.push_back(0);
    }
    row_indices.push_back(digit_indices[digit]);
    ++row_counts[digit_indices[digit]];
  }
}

// The keys that share their first digit are consecutive.
SeenHybridLists find_seen_hybrids(const CategoryCombinationNode& combination, size_t explained_side,
                                  const CategoryIndex& explained, const CategoryIndex& background) {
  const CategoryIndex& first = explained_side == 0 ? explained : background;
  const CategoryIndex& second = explained_side == 0 ? background : explained;
  const std::vector<double>& keys = combination.keys;
  const auto digit_count =
      static_cast<double>(std::min<size_t>(second.digit_indices.size(), combination.radices[1]));
  SeenHybridLists lists(background.digits.size());
  for (uint32_t first_index = 0; first_index < first.digits.size(); ++first_index) {
    const double base_key = static_cast<double>(first.digits[first_index]) * combination.radices[1];
    for (auto key = std::ranges::lower_bound(keys, base_key); key != keys.end(); ++key) {
      const double digit = *key - base_key;
      if (!(digit >= 0 && digit < digit_count)) break;
      const std::array indices{first_index, second.digit_indices[static_cast<size_t>(digit)]};
      if (indices[1] == CategoryIndex::kAbsent) continue;
      lists[indices[1 - explained_side]].push_back(
          {indices[explained_side], static_cast<uint32_t>(key - keys.begin())});
    }
  }
  return lists;
}

}  // namespace gbdt
