// The primitives of scalar.hpp for AVX2. Included by begin.hpp.
#pragma once

namespace gbdt::GBDT_TARGET {

inline uint64_t to_bitmask(ByteMask mask) {
  return static_cast<uint32_t>(_mm256_movemask_epi8(reinterpret<__m256i>(mask)));
}

template <class Mask>
inline bool any_lane(Mask mask) {
  return to_bitmask(reinterpret<ByteMask>(mask)) != 0;
}

template <size_t Size, class T>
inline Vec<T> lookup(const T* table, Vec<LaneIndex<T>> indices) {
  if constexpr (Size == 1) {
    return splat<Vec<T>>(*table);
  } else if constexpr (sizeof(T) == 8 || Size > 64) {
    return fallback::lookup(table, indices);
  } else if constexpr (Size <= 8) {
    return _mm256_permutevar8x32_ps(load(table), reinterpret<__m256i>(indices));
  } else {
    // Moves the index bit that selects a half of the table to the sign bit, which blendv tests.
    constexpr int kSignShift = 32 - std::countr_zero(Size);
    return _mm256_blendv_ps(lookup<Size / 2>(table, indices),
                            lookup<Size / 2>(table + Size / 2, indices),
                            reinterpret<__m256>(indices << kSignShift));
  }
}

// Returns table[indices[lane]], for indices below 16.
inline Bytes shuffle_bytes(const uint8_t* table, Bytes indices) {
  const __m256i broadcast = _mm256_broadcastsi128_si256(reinterpret<__m128i>(load<16>(table)));
  return reinterpret<Bytes>(_mm256_shuffle_epi8(broadcast, reinterpret<__m256i>(indices)));
}

inline constexpr size_t kPermuteTableBytes = 16;

inline Bytes permute_byte_table(const uint8_t* table, Bytes indices) {
  return shuffle_bytes(table, indices & 15);
}

inline size_t count_below(const double* values, double limit) {
  size_t count = 0;
  for (size_t i = 0; i < 16; i += 4)
    count += __builtin_popcount(_mm256_movemask_pd(reinterpret<__m256d>(load(values + i) < limit)));
  return count;
}

inline ByteMask test_bitset(Bytes bit_indices, const uint8_t* bitset) {
  static constexpr uint8_t kBitMasks[16] = {1, 2, 4, 8, 16, 32, 64, 128};
  const Bytes byte_indices = (bit_indices >> 3) & 15;
  const Bytes bytes = reinterpret<ByteMask>(bit_indices) < 0
                          ? shuffle_bytes(bitset + 16, byte_indices)
                          : shuffle_bytes(bitset, byte_indices);
  return (bytes & shuffle_bytes(kBitMasks, bit_indices & 7)) != 0;
}

inline void compress_store(uint16_t*& out, Vec<uint16_t, 8> values, uint8_t mask) {
  const auto order = reinterpret<__m128i>(load<16>(kCompressShuffles[mask].data()));
  store(out, reinterpret<Vec<uint16_t, 8>>(_mm_shuffle_epi8(reinterpret<__m128i>(values), order)));
  out += __builtin_popcount(mask);
}

inline void compress_partition(const uint16_t* source, uint64_t mask, uint16_t*& true_out,
                               uint16_t*& false_out) {
#pragma GCC unroll 4
  for (size_t offset = 0; offset < 32; offset += 8) {
    const auto values = load<8>(source + offset);
    compress_store(true_out, values, static_cast<uint8_t>(mask >> offset));
    compress_store(false_out, values, static_cast<uint8_t>(~mask >> offset));
  }
}

// Overloads the version in algorithms.hpp. A shuffle across the 128-bit halves is slow, so this
// version has only one.
inline Vec<uint32_t> compute_prefix_sum(Vec<uint32_t> vector) {
  auto sums = reinterpret<__m256i>(vector);
  sums = _mm256_add_epi32(sums, _mm256_slli_si256(sums, 4));
  sums = _mm256_add_epi32(sums, _mm256_slli_si256(sums, 8));
  const __m256i totals = _mm256_shuffle_epi32(sums, 0xFF);
  const __m256i carry = _mm256_permute2x128_si256(totals, totals, 0x08);
  return reinterpret<Vec<uint32_t>>(_mm256_add_epi32(sums, carry));
}

using fallback::compress_partition_tail;
using fallback::lookup_by_byte_index;
using fallback::update_leaf_indices;

}  // namespace gbdt::GBDT_TARGET
