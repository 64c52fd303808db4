// A tree compiled for BitmaskKernels::find_leaf_numbers().
#pragma once

#include <span>
#include <vector>

#include "predict/engines/bitmask_kernels.hpp"
#include "predict/engines/leaf_value_table.hpp"

namespace gbdt {

struct MaskTree {
  MaskTree() = default;
  // conditions[i] is that of tree.splits[i].
  MaskTree(const Tree& tree, std::span<const MaskCondition> conditions);

  // Writes the encoded leaf of each row.
  void decode_leaves(const LeafNumberBytes& leaf_numbers, size_t row_count, ChildIndex* out) const;

  std::vector<MaskInstruction> instructions;
  std::vector<ChildIndex> leaves;  // the encoded leaves, from left to right
  LeafValueTable leaf_values;
};

}  // namespace gbdt
