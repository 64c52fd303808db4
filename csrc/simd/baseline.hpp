// The primitives of scalar.hpp for 128-bit vectors: NEON or SSE2. Included by begin.hpp.
#pragma once

namespace gbdt::GBDT_TARGET {

template <class Mask>
inline bool any_lane(Mask mask) {
  const auto halves = reinterpret<UnsignedLongs>(mask);
  return (halves[0] | halves[1]) != 0;
}

template <size_t Size, class T>
inline Vec<T> lookup(const T* table, Vec<LaneIndex<T>> indices) {
  return fallback::lookup(table, indices);
}

inline uint64_t to_bitmask(ByteMask mask) {
#ifdef __x86_64__
  return _mm_movemask_epi8(reinterpret<__m128i>(mask));
#else
  // Byte i keeps only bit i, and the multiplication sums the bytes into the top byte.
  const UnsignedLongs bits = reinterpret<UnsignedLongs>(mask) & 0x8040201008040201;
  constexpr uint64_t kByteOnes = 0x0101010101010101;
  return ((bits[0] * kByteOnes) >> 56) | ((bits[1] * kByteOnes) >> 56 << 8);
#endif
}

#ifdef __aarch64__

inline ByteMask test_bitset(Bytes bit_indices, const uint8_t* bitset) {
  const uint8x16x2_t table{{vld1q_u8(bitset), vld1q_u8(bitset + 16)}};
  const auto bytes =
      reinterpret<Bytes>(vqtbl2q_u8(table, reinterpret<uint8x16_t>(bit_indices >> 3)));
  return ((bytes >> (bit_indices & 7)) & 1) != 0;
}

inline constexpr size_t kPermuteTableBytes = 32;

inline Bytes permute_byte_table(const uint8_t* table, Bytes indices) {
  const uint8x16x2_t registers{{vld1q_u8(table), vld1q_u8(table + 16)}};
  return reinterpret<Bytes>(vqtbl2q_u8(registers, reinterpret<uint8x16_t>(indices & 31)));
}

inline void compress_partition(const uint16_t* source, uint64_t mask, uint16_t*& true_out,
                               uint16_t*& false_out) {
  for (size_t offset = 0; offset < 16; offset += 8) {
    const auto values = reinterpret<uint8x16_t>(load(source + offset));
    const auto true_mask = static_cast<uint8_t>(mask >> offset);
    const auto compress_lanes = [&](uint8_t lane_mask) {
      return reinterpret<Vec<uint16_t>>(
          vqtbl1q_u8(values, vld1q_u8(kCompressShuffles[lane_mask].data())));
    };
    store(true_out, compress_lanes(true_mask));
    store(false_out, compress_lanes(255 - true_mask));
    true_out += std::popcount(true_mask);
    false_out += 8 - std::popcount(true_mask);
  }
}

#else  // SSE2 has no variable shuffle

inline constexpr size_t kPermuteTableBytes = 0;
using fallback::permute_byte_table;
using fallback::test_bitset;

inline void compress_partition(const uint16_t* source, uint64_t mask, uint16_t*& true_out,
                               uint16_t*& false_out) {
  fallback::compress_partition_tail(source, mask, 16, true_out, false_out);
}

#endif

using fallback::compress_partition_tail;
using fallback::count_below;
using fallback::lookup_by_byte_index;
using fallback::update_leaf_indices;

}  // namespace gbdt::GBDT_TARGET
