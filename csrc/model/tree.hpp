// One decision tree. Its thresholds are in the units of the input values, not bin indices.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/assert.hpp"
#include "runtime/types.hpp"

namespace gbdt {

// The index of a later split or, if negative, the bitwise complement of a leaf index.
using ChildIndex = int32_t;

constexpr bool is_leaf(ChildIndex child) { return child < 0; }
constexpr ChildIndex encode_leaf(size_t leaf) { return ~static_cast<ChildIndex>(leaf); }
constexpr size_t decode_leaf(ChildIndex child) { return ~static_cast<uint32_t>(child); }

// One bit for each category id, least significant first. Ids past the end are not in the set.
using CategoryBitset = std::vector<uint8_t>;

constexpr bool contains_category(std::span<const uint8_t> bitset, size_t category_id) {
  return category_id / 8 < bitset.size() &&
         ((bitset[category_id / 8] >> (category_id % 8)) & 1) != 0;
}

struct Tree {
  struct Split {
    SlotIndex slot = 0;  // the value to test (see Model)
    ChildIndex left = 0;
    ChildIndex right = 0;
    bool missing_left = false;
    double threshold = 0;  // a value goes left if value <= threshold
    double gain = 0;
    // If not negative, the categories in this element of `category_sets` go left instead.
    int32_t category_set_index = -1;
  };

  std::vector<Split> splits;  // the root first
  std::vector<CategoryBitset> category_sets;
  std::vector<double> covers;  // for each leaf, the total weight of its training rows
  std::vector<double> values;  // for each leaf, `output_count` values
  uint32_t first_output = 0;   // the tree adds to `output_count` consecutive outputs from this one
  uint32_t output_count = 1;
  // If these are not empty, `values` has only the nonzero values, in CSR layout. `value_starts` has
  // the offset of each leaf and the total. `value_outputs` is relative to `first_output`.
  std::vector<uint32_t> value_starts{};
  std::vector<uint32_t> value_outputs{};

  bool has_sparse_leaves() const { return !value_starts.empty(); }
  size_t leaf_count() const { return splits.size() + 1; }
  ChildIndex root() const { return splits.empty() ? encode_leaf(0) : 0; }

  // Calls visit(output, value) for each stored value of `leaf`. `output` is relative to
  // `first_output`.
  template <class Visit>
  void for_each_leaf_value(size_t leaf, const Visit& visit) const {
    GBDT_ASSERT(leaf < leaf_count());
    if (has_sparse_leaves()) {
      for (size_t entry = value_starts[leaf]; entry < value_starts[leaf + 1]; ++entry)
        visit(value_outputs[entry], values[entry]);
    } else {
      for (size_t output = 0; output < output_count; ++output)
        visit(output, values[leaf * output_count + output]);
    }
  }

  // Adds the values of leaf row_leaves[row] to scores[output * stride + row].
  void add_leaf_values(std::span<const ChildIndex> row_leaves, double* __restrict scores,
                       size_t stride) const {
    scores += first_output * stride;
    if (has_sparse_leaves()) {
      for (size_t row = 0; row < row_leaves.size(); ++row) {
        for_each_leaf_value(decode_leaf(row_leaves[row]), [&](size_t output, double value) {
          scores[output * stride + row] += value;
        });
      }
      return;
    }
    for (size_t output = 0; output < output_count; ++output) {
      for (size_t row = 0; row < row_leaves.size(); ++row)
        scores[output * stride + row] +=
            values[decode_leaf(row_leaves[row]) * output_count + output];
    }
  }

  // Returns, for each split, the total weight of its training rows.
  std::vector<double> compute_split_covers() const {
    std::vector<double> split_covers(splits.size());
    for (size_t i = splits.size(); i-- > 0;) {
      split_covers[i] =
          get_cover(splits[i].left, split_covers) + get_cover(splits[i].right, split_covers);
    }
    return split_covers;
  }

  double get_cover(ChildIndex child, std::span<const double> split_covers) const {
    return is_leaf(child) ? covers[decode_leaf(child)] : split_covers[child];
  }
};

}  // namespace gbdt
