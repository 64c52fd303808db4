// The data layout and the kernels of BitmaskEngine.
//
// A RowMask has one bit for each row of a block, so one AVX2 instruction processes 256 rows. The
// order of the bits depends on the instruction set, and only the kernels interpret it.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "data/column.hpp"
#include "simd/isa.hpp"

namespace gbdt {

struct alignas(64) RowMask {
  static constexpr size_t kWordCount = kBlockRows / 64;
  std::array<uint64_t, kWordCount> words;
};

// The rows that a split sends right are masks[high + 1] | (masks[high] & masks[low]).
struct MaskCondition {
  uint32_t high = 0;
  uint32_t low = 0;
};

// The masks of a feature with `threshold_count` thresholds. Its bin is two base-16 digits, so at
// most 50 masks express `bin > rank` for every rank and either direction of missing values:
//   low_count() masks    low digit > i
//   high_count() masks   high digit >= i
//   high_count() masks   high digit >= i, and the value is not missing
struct ThresholdMaskLayout {
  uint32_t first_mask = 0;
  uint32_t threshold_count = 0;

  uint32_t low_count() const { return std::min(threshold_count + 1, 16U); }
  uint32_t high_count() const { return threshold_count / 16 + 2; }
  uint32_t end_mask() const { return first_mask + low_count() + 2 * high_count(); }

  MaskCondition make_condition(uint32_t rank, bool missing_left) const {
    return {.high = first_mask + low_count() + high_count() * uint32_t{missing_left} + rank / 16,
            .low = first_mask + rank % 16};
  }
};

// One split of a tree whose leaves are numbered from left to right. Boundary i is the mask of the
// rows whose leaf number is at least i. The subtree of the split has the leaves from `begin` up to
// `end`, and its right child starts at `middle`:
//   boundary[middle] = boundary[end] | (boundary[begin] & condition)
// The three are stored as word offsets (index times RowMask::kWordCount), which need no shift.
struct MaskInstruction {
  MaskCondition condition;
  uint16_t begin = 0;
  uint16_t middle = 0;
  uint16_t end = 0;
};

// The leaf number of each row, least significant byte first.
using LeafNumberBytes = std::array<Block<uint8_t>, 2>;

struct BitmaskKernels {
  // Fills the masks of `layout`. kBlockRows `bins` must be readable.
  void (*compute_threshold_masks)(ThresholdMaskLayout layout, const BinIndex* bins,
                                  size_t row_count, RowMask* masks);
  // Sets masks[i] to bit i of table[min(indices[row], table.size() - 1)], for every i below
  // `mask_count`, which is at most 64 and a multiple of 8. `indices` has kBlockRows elements.
  void (*compute_lookup_masks)(std::span<const uint64_t> table, const uint32_t* indices,
                               size_t row_count, size_t mask_count, RowMask* masks);
  // `instructions` lists parents before their children. `boundaries` is scratch memory for
  // instructions.size() + 2 masks. leaves[1] is written only if there are more than 256 leaves.
  void (*find_leaf_numbers)(std::span<const MaskInstruction> instructions, const RowMask* masks,
                            size_t row_count, RowMask* boundaries, LeafNumberBytes& leaves);
};
GBDT_DECLARE_KERNELS(BitmaskKernels);

}  // namespace gbdt
