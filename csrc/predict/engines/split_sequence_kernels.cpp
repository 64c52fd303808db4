#include "predict/engines/split_sequence.hpp"

#include "simd/begin.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

constexpr size_t kVectorWidth = kLanes<uint8_t>;

// The leaf indices of VectorCount vectors of rows stay in registers for the entire tree, which
// amortizes the decoding of each instruction.
template <size_t VectorCount>
void execute_instructions(size_t first_row,
                          std::span<const SplitSequence::Instruction> instructions,
                          const BinBitset* bitsets, BinnedBlock bins, uint8_t* out) {
  Bytes leaves[VectorCount] = {};
  Bytes right_leaf{};
  for (const SplitSequence::Instruction& instruction : instructions) {
    const BinIndex* column = bins.columns[instruction.feature] + first_row;
    const auto parent = splat<Bytes>(instruction.leaf);
    right_leaf += 1;
    if (instruction.bitset_index >= 0) [[unlikely]] {
#pragma GCC unroll 8
      for (size_t v = 0; v < VectorCount; ++v) {
        const ByteMask is_in_set = test_bitset(load(column + v * kVectorWidth),
                                               bitsets[instruction.bitset_index].bits.data());
        leaves[v] =
            update_leaf_indices(leaves[v], parent, is_in_set, splat<ByteMask>(-1), right_leaf);
      }
      continue;
    }
    // Biased by 128, because x86 has only a signed byte comparison before AVX-512.
    const auto shift = splat<Bytes>(instruction.shift) ^ 128;
    const auto limit = reinterpret<ByteMask>(splat<Bytes>(instruction.limit) ^ 128);
#pragma GCC unroll 8
    for (size_t v = 0; v < VectorCount; ++v) {
      const auto shifted = reinterpret<ByteMask>(load(column + v * kVectorWidth) + shift);
      leaves[v] = update_leaf_indices(leaves[v], parent, shifted, limit, right_leaf);
    }
  }
#pragma GCC unroll 8
  for (size_t v = 0; v < VectorCount; ++v) store(out + first_row + v * kVectorWidth, leaves[v]);
}

void find_leaves(std::span<const SplitSequence::Instruction> instructions, const BinBitset* bitsets,
                 BinnedBlock bins, size_t row_count, uint8_t* leaves) {
  static constexpr std::array kKernelsBySize{execute_instructions<1>, execute_instructions<2>,
                                             execute_instructions<4>, execute_instructions<8>};
  for (size_t first_row = 0; first_row < row_count; first_row += 8 * kVectorWidth) {
    const size_t vector_count = std::min<size_t>(ceil_div(row_count - first_row, kVectorWidth), 8);
    kKernelsBySize[std::bit_width(vector_count - 1)](first_row, instructions, bitsets, bins,
                                                     leaves);
  }
}

template <size_t ValueCount>
void add_table_values(const double* __restrict values, const uint8_t* __restrict leaves,
                      size_t row_count, double* __restrict scores) {
  for (size_t i = 0; i < row_count; i += kLanes<double>) {
    store(scores + i, load(scores + i) + lookup_by_byte_index<ValueCount>(values, leaves + i));
  }
}

void add_leaf_values(const double* values, size_t value_count, const uint8_t* leaves,
                     size_t row_count, double* scores) {
  static constexpr std::array kKernelsBySize{add_table_values<16>, add_table_values<32>,
                                             add_table_values<64>, add_table_values<128>,
                                             add_table_values<256>};
  kKernelsBySize[std::countr_zero(value_count / 16)](values, leaves, row_count, scores);
}

constexpr SplitSequenceKernels kTable{.find_leaves = find_leaves,
                                      .add_leaf_values = add_leaf_values,
                                      .rows_per_traversal_step = 2 * kVectorWidth};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(SplitSequenceKernels)
