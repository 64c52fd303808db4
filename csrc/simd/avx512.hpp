// The primitives of scalar.hpp for AVX-512 with VBMI2. Included by begin.hpp.
#pragma once

namespace gbdt::GBDT_TARGET {

inline uint64_t to_bitmask(ByteMask mask) {
  return _mm512_movepi8_mask(reinterpret<__m512i>(mask));
}

template <class Mask>
inline bool any_lane(Mask mask) {
  return to_bitmask(reinterpret<ByteMask>(mask)) != 0;
}

// One permute reads two registers of `table`. For a larger table, an index bit selects the half.
template <size_t Size, class T>
inline Vec<T> lookup(const T* table, Vec<LaneIndex<T>> indices) {
  const auto raw_indices = reinterpret<__m512i>(indices);
  if constexpr (Size == 1) {
    return splat<Vec<T>>(*table);
  } else if constexpr (Size > 2 * kLanes<T>) {
    const Vec<T> low = lookup<Size / 2>(table, indices);
    const Vec<T> high = lookup<Size / 2>(table + Size / 2, indices);
    if constexpr (sizeof(T) == 4) {
      return _mm512_mask_blend_ps(_mm512_test_epi32_mask(raw_indices, _mm512_set1_epi32(Size / 2)),
                                  low, high);
    } else {
      return _mm512_mask_blend_pd(_mm512_test_epi64_mask(raw_indices, _mm512_set1_epi64(Size / 2)),
                                  low, high);
    }
  } else if constexpr (sizeof(T) == 4) {
    return _mm512_permutex2var_ps(load(table), raw_indices, load(table + kLanes<T>));
  } else {
    return _mm512_permutex2var_pd(load(table), raw_indices, load(table + kLanes<T>));
  }
}

inline constexpr size_t kPermuteTableBytes = 64;

inline Bytes permute_byte_table(const uint8_t* table, Bytes indices) {
  return reinterpret<Bytes>(_mm512_maskz_permutexvar_epi8(~0ULL, reinterpret<__m512i>(indices),
                                                          _mm512_loadu_si512(table)));
}

inline size_t count_below(const double* values, double limit) {
  const auto limits = splat<Doubles>(limit);
  return __builtin_popcount(
      _mm512_kunpackb(_mm512_cmp_pd_mask(load(values + 8), limits, _CMP_LT_OQ),
                      _mm512_cmp_pd_mask(load(values), limits, _CMP_LT_OQ)));
}

inline ByteMask test_bitset(Bytes bit_indices, const uint8_t* bitset) {
  const __m512i table = _mm512_maskz_loadu_epi8(0xFFFFFFFF, bitset);
  const __m512i bytes =
      _mm512_maskz_permutexvar_epi8(~0ULL, reinterpret<__m512i>(bit_indices >> 3), table);
  const __m512i mask_table = _mm512_set1_epi64(static_cast<int64_t>(0x8040201008040201));
  const __m512i bit_masks =
      _mm512_maskz_permutexvar_epi8(~0ULL, reinterpret<__m512i>(bit_indices), mask_table);
  return reinterpret<ByteMask>(bytes & bit_masks) != 0;
}

// Compresses in a register and stores all its lanes: compressing to memory is very slow on AMD.
inline void compress_store(uint16_t*& out, __m512i values, uint32_t mask) {
  _mm512_storeu_si512(out, _mm512_maskz_compress_epi16(mask, values));
  out += __builtin_popcount(mask);
}

inline void compress_partition(const uint16_t* source, uint64_t mask, uint16_t*& true_out,
                               uint16_t*& false_out) {
  for (size_t offset = 0; offset < 64; offset += 32) {
    const __m512i values = _mm512_loadu_si512(source + offset);
    compress_store(true_out, values, static_cast<uint32_t>(mask >> offset));
    compress_store(false_out, values, static_cast<uint32_t>(~mask >> offset));
  }
}

inline void compress_partition_tail(const uint16_t* source, uint64_t mask, size_t count,
                                    uint16_t*& true_out, uint16_t*& false_out) {
  for (size_t offset = 0; offset < count; offset += 32) {
    const uint32_t valid_mask = _bzhi_u32(~0U, count - offset);
    const __m512i values = _mm512_maskz_loadu_epi16(valid_mask, source + offset);
    const uint32_t true_mask = static_cast<uint32_t>(mask >> offset) & valid_mask;
    _mm512_mask_storeu_epi16(true_out, valid_mask, _mm512_maskz_compress_epi16(true_mask, values));
    true_out += __builtin_popcount(true_mask);
    // Equal to valid_mask ^ true_mask, on which Clang 19's instruction selection does not
    // terminate.
    const uint32_t false_mask = _bzhi_u32(static_cast<uint32_t>(~mask >> offset), count - offset);
    compress_store(false_out, values, false_mask);
  }
}

template <size_t Size>
inline Doubles lookup_by_byte_index(const double* table, const uint8_t* indices) {
  if constexpr (Size > 128) {
    return fallback::lookup_by_byte_index<Size>(table, indices);
  } else {
    const __m128i bytes = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(indices));
    return lookup<Size>(table, reinterpret<Longs>(_mm512_maskz_cvtepu8_epi64(0xFF, bytes)));
  }
}

inline Bytes update_leaf_indices(Bytes leaves, Bytes parent_leaf, ByteMask bins,
                                 ByteMask max_left_bin, Bytes new_leaf) {
  const auto raw_leaves = reinterpret<__m512i>(leaves);
  const __mmask64 goes_right =
      _mm512_cmpgt_epi8_mask(reinterpret<__m512i>(bins), reinterpret<__m512i>(max_left_bin));
  const __mmask64 should_update =
      _mm512_mask_cmpeq_epi8_mask(goes_right, raw_leaves, reinterpret<__m512i>(parent_leaf));
  return reinterpret<Bytes>(
      _mm512_mask_mov_epi8(raw_leaves, should_update, reinterpret<__m512i>(new_leaf)));
}

}  // namespace gbdt::GBDT_TARGET
