#include "predict/engines/bitmask_kernels.hpp"

#include "simd/begin.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

// Bit k of byte j of a vector is row k * kVectorBytes + j of the rows that the vector covers.
using MaskVector = UnsignedLongs;
constexpr size_t kVectorBytes = sizeof(MaskVector);
constexpr size_t kVectorWords = kLanes<uint64_t>;
constexpr size_t kVectorRows = 64 * kVectorWords;
constexpr size_t kVectorsPerMask = kBlockRows / kVectorRows;

MaskVector load_mask(const RowMask& mask, size_t vector_index) {
  return load(mask.words.data() + vector_index * kVectorWords);
}

void store_mask(RowMask& mask, size_t vector_index, MaskVector vector) {
  store(mask.words.data() + vector_index * kVectorWords, vector);
}

// Transposes each 8 x 8 matrix of ElementBits-wide elements whose rows are in the eight `vectors`.
template <size_t ElementBits, size_t Distance = 4>
[[gnu::always_inline]] inline void transpose_elements(MaskVector* vectors) {
  constexpr size_t kShift = ElementBits * Distance;
  constexpr uint64_t kLowHalves = ~uint64_t{0} / ((uint64_t{1} << kShift) + 1);
#pragma GCC unroll 8
  for (size_t i = 0; i < 8; ++i) {
    if ((i & Distance) != 0) continue;
    const MaskVector difference = ((vectors[i] >> kShift) ^ vectors[i + Distance]) & kLowHalves;
    vectors[i + Distance] ^= difference;
    vectors[i] ^= difference << kShift;
  }
  if constexpr (Distance > 1) transpose_elements<ElementBits, Distance / 2>(vectors);
}

// Stores the mask of `digit >= First + i` in masks[i]. `bits` are the four bits of the digit.
template <size_t First>
[[gnu::always_inline]] inline void store_digit_masks(const MaskVector* bits, size_t mask_count,
                                                     size_t vector_index, RowMask* masks) {
  const MaskVector none{};
  const MaskVector low[] = {~none, bits[1] | bits[0], bits[1], bits[1] & bits[0]};
  const MaskVector high[] = {~none, bits[3] | bits[2], bits[3], bits[3] & bits[2], none, none};
#pragma GCC unroll 17
  for (size_t digit = First; digit <= 16; ++digit) {
    if (digit - First == mask_count) break;
    store_mask(masks[digit - First], vector_index,
               high[digit / 4 + 1] | (high[digit / 4] & low[digit % 4]));
  }
}

[[gnu::always_inline]] inline MaskVector evaluate_condition(MaskCondition condition,
                                                            const RowMask* masks,
                                                            size_t vector_index) {
  const RowMask* high = masks + condition.high;
  return load_mask(high[1], vector_index) |
         (load_mask(high[0], vector_index) & load_mask(masks[condition.low], vector_index));
}

void compute_threshold_masks(ThresholdMaskLayout layout, const BinIndex* bins, size_t row_count,
                             RowMask* masks) {
  const size_t high_count = layout.high_count();
  RowMask* low_masks = masks + layout.first_mask;
  RowMask* high_masks = low_masks + layout.low_count();
  for (size_t v = 0; v * kVectorRows < row_count; ++v) {
    MaskVector bits[8];
#pragma GCC unroll 8
    for (size_t k = 0; k < 8; ++k)
      bits[k] =
          reinterpret<MaskVector>(load<kVectorBytes>(bins + v * kVectorRows + k * kVectorBytes));
    transpose_elements<1>(bits);
    store_digit_masks<1>(bits, layout.low_count(), v, low_masks);
    store_digit_masks<0>(bits + 4, high_count, v, high_masks);
    const MaskVector is_missing =
        evaluate_condition(layout.make_condition(layout.threshold_count, false), masks, v);
    for (size_t i = 0; i < high_count; ++i)
      store_mask(high_masks[high_count + i], v, load_mask(high_masks[i], v) & ~is_missing);
  }
}

template <size_t... Lane>
[[gnu::always_inline]] inline MaskVector gather_entries(std::span<const uint64_t> table,
                                                        const uint32_t* indices,
                                                        std::index_sequence<Lane...> /*lanes*/) {
  return MaskVector{table[std::min<size_t>(indices[8 * Lane], table.size() - 1)]...};
}

// Transposes the 64 x 64 bit matrix of each lane: first its bytes, then the bits of each byte.
void compute_lookup_masks(std::span<const uint64_t> table, const uint32_t* indices,
                          size_t row_count, size_t mask_count, RowMask* masks) {
  for (size_t v = 0; v * kVectorRows < row_count; ++v) {
    MaskVector bytes[8][8];  // by byte of a table entry, then by eighth of the vector's rows
    for (size_t k = 0; k < 8; ++k, indices += kVectorBytes) {
      MaskVector entries[8];
#pragma GCC unroll 8
      for (size_t i = 0; i < 8; ++i)
        entries[i] = gather_entries(table, indices + i, std::make_index_sequence<kVectorWords>());
      transpose_elements<8>(entries);
#pragma GCC unroll 8
      for (size_t byte = 0; byte < 8; ++byte) bytes[byte][k] = entries[byte];
    }
    for (size_t byte = 0; 8 * byte < mask_count; ++byte) {
      transpose_elements<1>(bytes[byte]);
#pragma GCC unroll 8
      for (size_t bit = 0; bit < 8; ++bit) store_mask(masks[8 * byte + bit], v, bytes[byte][bit]);
    }
  }
}

template <size_t VectorCount>
void compute_boundaries(std::span<const MaskInstruction> instructions, const RowMask* masks,
                        RowMask* boundaries) {
  boundaries[0].words.fill(~uint64_t{0});
  boundaries[instructions.size() + 1].words.fill(0);
  auto* words = reinterpret_cast<uint64_t*>(boundaries);
  for (const MaskInstruction& instruction : instructions) {
    const MaskCondition condition = instruction.condition;
    const uint64_t* begin = words + instruction.begin;
    uint64_t* middle = words + instruction.middle;
    const uint64_t* end = words + instruction.end;
#pragma GCC unroll 8
    for (size_t v = 0; v < VectorCount; ++v) {
      const size_t word = v * kVectorWords;
      store(middle + word,
            load(end + word) | (load(begin + word) & evaluate_condition(condition, masks, v)));
    }
  }
}

// Bit b of a row's leaf number is the parity of its boundaries at the multiples of 2^b.
template <size_t VectorCount>
void encode_leaf_numbers(const RowMask* boundaries, size_t leaf_count, LeafNumberBytes& leaves) {
  MaskVector parities[VectorCount] = {};
  for (size_t byte = leaf_count > 256 ? 2 : 1; byte-- > 0;) {
    MaskVector bits[VectorCount][8];
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) {
      const size_t step = size_t{128} << (8 * byte) >> i;
      for (size_t boundary = step; boundary < leaf_count; boundary += 2 * step) {
#pragma GCC unroll 8
        for (size_t v = 0; v < VectorCount; ++v) parities[v] ^= load_mask(boundaries[boundary], v);
      }
#pragma GCC unroll 8
      for (size_t v = 0; v < VectorCount; ++v) bits[v][7 - i] = parities[v];
    }
    for (size_t v = 0; v < VectorCount; ++v) {
      transpose_elements<1>(bits[v]);
#pragma GCC unroll 8
      for (size_t k = 0; k < 8; ++k)
        store(&leaves[byte][v * kVectorRows + k * kVectorBytes],
              reinterpret<Vec<uint8_t, kVectorBytes>>(bits[v][k]));
    }
  }
}

// Dispatches to the smallest power of two of vectors that covers `row_count` rows.
template <size_t VectorCount = 1>
void find_leaf_numbers(std::span<const MaskInstruction> instructions, const RowMask* masks,
                       size_t row_count, RowMask* boundaries, LeafNumberBytes& leaves) {
  if constexpr (VectorCount < kVectorsPerMask) {
    if (row_count > VectorCount * kVectorRows) {
      find_leaf_numbers<2 * VectorCount>(instructions, masks, row_count, boundaries, leaves);
      return;
    }
  }
  compute_boundaries<VectorCount>(instructions, masks, boundaries);
  encode_leaf_numbers<VectorCount>(boundaries, instructions.size() + 1, leaves);
}

constexpr BitmaskKernels kTable{.compute_threshold_masks = compute_threshold_masks,
                                .compute_lookup_masks = compute_lookup_masks,
                                .find_leaf_numbers = find_leaf_numbers<>};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(BitmaskKernels)
