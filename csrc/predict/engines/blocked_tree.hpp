// Traverses the lower subtrees of a large tree for a block of binned rows.
//
// The subtrees are stored as node blocks, each of which evaluates three depths at once. That needs
// row-major bins and no categorical split. Otherwise they are stored as flat nodes for
// traverse_nodes (see tree_traversal.hpp).
#pragma once

#include <array>
#include <span>
#include <vector>

#include "binning/bin_condition.hpp"
#include "model/tree.hpp"
#include "runtime/types.hpp"
#include "simd/isa.hpp"

namespace gbdt {

// A tree's split, expressed on the bins of a ThresholdBinner feature.
struct BinnedSplit {
  FeatureIndex feature = 0;
  BinCondition condition;
};

// The bins of one block of rows.
struct BinnedBlock {
  std::span<const BinIndex* const> columns;  // by feature; kBlockRows bins are readable in each
  const BinIndex* row_major = nullptr;       // the transposed bins, if a BlockedTree requires them
};

class BlockedTree {
 public:
  // A complete subtree of seven splits, in one cache line. Split i has children 2i + 1 and 2i + 2.
  // A padding split sends every row left. `shifts` and `limits` are BinCondition's shift and
  // max_left_bin, biased by 128 for a signed comparison.
  struct alignas(64) NodeBlock {
    std::array<uint8_t, 8> features;
    std::array<uint8_t, 8> shifts;
    std::array<int8_t, 16> limits;
    std::array<ChildIndex, 8> exits;  // the index of a later block, or an encoded leaf
  };

  // Whether this CPU can use node blocks with `feature_count` features.
  static bool prefers_row_major(size_t feature_count);

  // Stores the subtrees under `roots`, and replaces each root with its start node for find_leaves.
  // `has_row_major` states that every BinnedBlock will include row-major bins.
  BlockedTree(const Tree& tree, std::span<const BinnedSplit> splits, std::span<const double> covers,
              std::span<ChildIndex> roots, bool has_row_major);

  // row_nodes[i] is the start node of row i on entry, and its encoded leaf on return.
  void find_leaves(BinnedBlock bins, size_t row_count, ChildIndex* row_nodes) const;

 private:
  struct FlatNode {
    ChildIndex child;
    FeatureIndex feature;
    // shift | max_left_bin << 8 or, if negative, the complement of an index in bitsets_.
    int32_t condition;
  };

  void add_node_blocks(const Tree& tree, std::span<const BinnedSplit> splits,
                       std::span<ChildIndex> roots);
  void traverse_node_blocks(BinnedBlock bins, size_t row_count, ChildIndex* row_nodes) const;
  template <bool HasBitsets>
  void traverse_flat_nodes(BinnedBlock bins, size_t row_count, ChildIndex* row_nodes) const;

  std::vector<NodeBlock> node_blocks_;
  std::vector<FlatNode> flat_nodes_;
  std::vector<BinBitset> bitsets_;
};

struct BlockedTreeKernels {
  // For each row in `rows`, replaces the block index row_nodes[row] with the exit that the row
  // takes. `bins` is row-major, with `feature_count` bins per row.
  void (*advance_rows)(const BlockedTree::NodeBlock* blocks, const BinIndex* bins,
                       size_t feature_count, const RowIndex* rows, size_t row_count,
                       ChildIndex* row_nodes);
  size_t max_feature_count;  // that advance_rows supports
};
GBDT_DECLARE_KERNELS(BlockedTreeKernels);

}  // namespace gbdt
