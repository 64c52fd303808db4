// A tree compiled to a branch-free sequence of instructions on bins.
//
// Every row starts in leaf 0 of the sequence. Instruction i splits one leaf: the rows in it that go
// right move to leaf i + 1. With one byte per row for the leaf index, that takes a few machine
// instructions per vector of rows. The cost is linear in the instruction count, so a large tree
// has instructions only for the splits that many rows reach, and a BlockedTree for the remainder.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "predict/engines/blocked_tree.hpp"
#include "predict/engines/leaf_value_table.hpp"
#include "runtime/index_range.hpp"
#include "simd/isa.hpp"

namespace gbdt {

class SplitSequence {
 public:
  static constexpr size_t kMaxLeafCount = 256;

  // A BinnedSplit, with its bitset stored separately.
  struct Instruction {
    FeatureIndex feature;
    int32_t bitset_index;  // negative for a threshold split
    uint8_t shift;
    uint8_t limit;  // BinCondition::max_left_bin
    uint8_t leaf;   // the sequence leaf to split
  };

  // splits[i] is the binned form of tree.splits[i]. `tree` must outlive this object.
  // `has_row_major` states that every BinnedBlock will include row-major bins.
  SplitSequence(const Tree& tree, std::span<const BinnedSplit> splits, bool has_row_major = false);

  // Adds the leaf values of row i to scores[output * stride + i]. Writes may extend to the end of a
  // SIMD vector.
  void add_leaf_values(BinnedBlock bins, size_t row_count, double* scores, size_t stride) const;
  // Writes the encoded tree leaf of each row.
  void find_leaves(BinnedBlock bins, size_t row_count, ChildIndex* leaves) const;

  std::span<const Instruction> instructions() const { return instructions_; }
  std::span<const BinBitset> bitsets() const { return bitsets_; }
  std::span<const ChildIndex> exits() const { return exits_; }

 private:
  void add_instructions(std::span<const BinnedSplit> splits, std::span<const double> covers);

  const Tree* tree_;
  std::vector<Instruction> instructions_;
  std::vector<BinBitset> bitsets_;
  // By sequence leaf: the start node in blocked_tree_ if that is set, or else the encoded tree
  // leaf.
  std::vector<ChildIndex> exits_;
  std::optional<BlockedTree> blocked_tree_;
  LeafValueTable leaf_values_;  // empty if blocked_tree_ is set or the tree's leaves are sparse
};

struct SplitSequenceKernels {
  // Writes the sequence leaf of each row.
  void (*find_leaves)(std::span<const SplitSequence::Instruction> instructions,
                      const BinBitset* bitsets, BinnedBlock bins, size_t row_count,
                      uint8_t* leaves);
  // scores[i] += values[leaves[i]]. `value_count` is a power of two, at least 16.
  void (*add_leaf_values)(const double* values, size_t value_count, const uint8_t* leaves,
                          size_t row_count, double* scores);
  // The rows that one instruction processes in the time that BlockedTree takes to advance one row.
  size_t rows_per_traversal_step;
};
GBDT_DECLARE_KERNELS(SplitSequenceKernels);

}  // namespace gbdt
