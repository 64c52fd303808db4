// The leaf values of a small tree, indexed by an engine's one-byte leaf number.
#pragma once

#include <span>
#include <vector>

#include "model/tree.hpp"

namespace gbdt {

class LeafValueTable {
 public:
  LeafValueTable() = default;
  // leaves[i] is the encoded leaf with number i. The table is empty if `tree` has more than 256
  // leaves, or sparse leaves.
  LeafValueTable(const Tree& tree, std::span<const ChildIndex> leaves);

  bool empty() const { return values_.empty(); }
  // Adds the values of leaf_numbers[i] to scores[output * stride + i]. Reads and writes may extend
  // to the end of a SIMD vector.
  void add_to_scores(const uint8_t* leaf_numbers, size_t row_count, double* scores,
                     size_t stride) const;

 private:
  std::vector<double> values_;  // by output, then leaf number
  size_t values_per_output_ = 0;
  size_t first_output_ = 0;
};

}  // namespace gbdt
