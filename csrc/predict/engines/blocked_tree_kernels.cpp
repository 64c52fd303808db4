#include "predict/engines/blocked_tree.hpp"
#include "predict/engines/tree_traversal.hpp"

#include "simd/begin.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

// The exit of a NodeBlock, indexed by a mask whose bit i is set if split i sends the row right.
constexpr auto kExitByMask = [] {
  std::array<uint8_t, 256> exits{};
  for (size_t mask = 0; mask < exits.size(); ++mask) {
    size_t node = 0;
    while (node < 7) node = 2 * node + 1 + ((mask >> node) & 1);
    exits[mask] = node - 7;
  }
  return exits;
}();

// Evaluates all seven splits at once, so a row has one dependent load per three depths.
template <size_t MaxFeatureCount>
void evaluate_blocks(const BlockedTree::NodeBlock* blocks, const BinIndex* __restrict bins,
                     size_t feature_count, const RowIndex* __restrict rows, size_t row_count,
                     ChildIndex* __restrict row_nodes) {
  for (size_t i = 0; i < row_count; ++i) {
    const size_t row = rows[i];
    const BlockedTree::NodeBlock& block = blocks[row_nodes[row]];
    const Bytes gathered = lookup_byte_table<MaxFeatureCount>(
        bins + row * feature_count, load(reinterpret_cast<const uint8_t*>(&block)));
    Vec<uint8_t, 16> split_bins{};
    std::memcpy(&split_bins, &gathered, std::min(sizeof split_bins, sizeof gathered));
    const auto shifted = reinterpret<Vec<int8_t, 16>>(split_bins + load<16>(block.shifts.data()));
    const auto goes_right = reinterpret<Vec<uint64_t, 2>>(shifted > load<16>(block.limits.data()));
    // Byte i keeps only bit i, and the multiplication sums the eight bytes into the top byte.
    const uint64_t mask = ((goes_right[0] & 0x8040201008040201) * 0x0101010101010101) >> 56;
    row_nodes[row] = block.exits[kExitByMask[mask]];
    prefetch_child(blocks, row_nodes[row]);
  }
}

// Dispatches to the smallest lookup table that holds `feature_count` bins. On a target without byte
// permutes kPermuteTableBytes is 0: the body is then empty, and the kernel is never called.
template <size_t MaxFeatureCount = kPermuteTableBytes>
void advance_rows(const BlockedTree::NodeBlock* blocks, const BinIndex* bins, size_t feature_count,
                  const RowIndex* rows, size_t row_count, ChildIndex* row_nodes) {
  if constexpr (kPermuteTableBytes > 0 && MaxFeatureCount <= 4 * kPermuteTableBytes) {
    const auto kernel = feature_count <= MaxFeatureCount ? evaluate_blocks<MaxFeatureCount>
                                                         : advance_rows<2 * MaxFeatureCount>;
    kernel(blocks, bins, feature_count, rows, row_count, row_nodes);
  }
}

constexpr BlockedTreeKernels kTable{.advance_rows = advance_rows<>,
                                    .max_feature_count = 4 * kPermuteTableBytes};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(BlockedTreeKernels)
