// Vector types of the target's width, built on the GCC and Clang vector extensions. The compiler
// provides arithmetic, comparison and `mask ? a : b`. Included by begin.hpp.
#pragma once

namespace gbdt::GBDT_TARGET {

template <class T>
inline constexpr size_t kLanes = std::max<size_t>(GBDT_VECTOR_BYTES / sizeof(T), 1);

template <class T, size_t N>
struct VectorType {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from a dependent alias
  typedef T Type __attribute__((vector_size(N * sizeof(T))));
};

template <class T, size_t N = kLanes<T>>
using Vec = typename VectorType<T, N>::Type;

template <class V>
using LaneType = std::remove_cvref_t<decltype(std::declval<V>()[0])>;

template <class V>
inline constexpr size_t kLaneCountOf = sizeof(V) / sizeof(LaneType<V>);

// The signed integer as wide as T: the lane type of a comparison, or of indices into a table of T.
template <class T>
using LaneIndex = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;

using Bytes = Vec<uint8_t>;
using ByteMask = Vec<int8_t>;
using Ints = Vec<int32_t>;
using UnsignedInts = Vec<uint32_t>;
using Floats = Vec<float>;
using Longs = Vec<int64_t>;
using UnsignedLongs = Vec<uint64_t>;
using Doubles = Vec<double>;

// Loads N lanes, or a full vector if N is 0. `source` need not be aligned.
template <size_t N = 0, class T>
inline auto load(const T* source) {
  Vec<T, N == 0 ? kLanes<T> : N> vector;
  __builtin_memcpy(&vector, source, sizeof vector);
  return vector;
}

template <class V>
inline void store(LaneType<V>* destination, V vector) {
  __builtin_memcpy(destination, &vector, sizeof vector);
}

template <class V>
inline V splat(LaneType<V> value) {
  return value - V{};  // subtracting zero, unlike adding it, compiles to no instruction
}

// Converts the value of each lane to T.
template <class T, class V>
inline Vec<T, kLaneCountOf<V>> convert(V vector) {
  return __builtin_convertvector(vector, Vec<T, kLaneCountOf<V>>);
}

// Bit-casts to another vector type of the same size.
template <class To, class From>
inline To reinterpret(From vector) {
  return __builtin_bit_cast(To, vector);
}

template <class V>
inline V iota() {
  V vector{};
  for (size_t lane = 0; lane < kLaneCountOf<V>; ++lane)
    vector[lane] = static_cast<LaneType<V>>(lane);
  return vector;
}

template <class V>
inline V min(V a, V b) {
  return a < b ? a : b;
}

template <class V>
inline V max(V a, V b) {
  return a > b ? a : b;
}

template <class V>
inline V clamp(V value, LaneType<V> low, LaneType<V> high) {
  return min(splat<V>(high), max(splat<V>(low), value));  // this operand order propagates NaN
}

inline Doubles abs(Doubles value) {
  return reinterpret<Doubles>(reinterpret<UnsignedLongs>(value) & (~uint64_t{0} >> 1));
}

// Portable versions of the primitives in scalar.hpp, for targets that lack the instruction.
namespace fallback {

template <class T>
inline Vec<T> lookup(const T* table, Vec<LaneIndex<T>> indices) {
  Vec<T> result{};
  for (size_t lane = 0; lane < kLanes<T>; ++lane) result[lane] = table[indices[lane]];
  return result;
}

template <size_t Size>
inline Doubles lookup_by_byte_index(const double* table, const uint8_t* indices) {
  Doubles result{};
  for (size_t lane = 0; lane < kLanes<double>; ++lane) result[lane] = table[indices[lane]];
  return result;
}

inline Bytes permute_byte_table(const uint8_t* table, Bytes indices) {
  Bytes result{};
  for (size_t lane = 0; lane < kLanes<uint8_t>; ++lane) result[lane] = table[indices[lane]];
  return result;
}

inline size_t count_below(const double* values, double limit) {
  size_t count = 0;
  for (size_t i = 0; i < 16; ++i) count += values[i] < limit ? 1 : 0;
  return count;
}

// `new_leaf` exceeds every lane of `leaves`, so a maximum replaces a blend, which is slower.
inline Bytes update_leaf_indices(Bytes leaves, Bytes parent_leaf, ByteMask bins,
                                 ByteMask max_left_bin, Bytes new_leaf) {
  return max(leaves,
             reinterpret<Bytes>((leaves == parent_leaf) & (bins > max_left_bin)) & new_leaf);
}

inline ByteMask test_bitset(Bytes bit_indices, const uint8_t* bitset) {
  ByteMask result{};
  for (size_t lane = 0; lane < kLanes<uint8_t>; ++lane) {
    result[lane] =
        static_cast<int8_t>(-((bitset[bit_indices[lane] / 8] >> (bit_indices[lane] % 8)) & 1));
  }
  return result;
}

inline void compress_partition_tail(const uint16_t* source, uint64_t mask, size_t count,
                                    uint16_t*& true_out, uint16_t*& false_out) {
  for (size_t lane = 0; lane < count; ++lane) {
    const uint64_t bit = (mask >> lane) & 1;
    *true_out = *false_out = source[lane];
    true_out += bit;
    false_out += 1 - bit;
  }
}

}  // namespace fallback

// For each 8-bit mask, the byte shuffle that moves the selected 16-bit lanes to the front.
alignas(16) inline constexpr auto kCompressShuffles = [] {
  std::array<std::array<uint8_t, 16>, 256> shuffles{};
  for (size_t mask = 0; mask < 256; ++mask) {
    size_t byte_count = 0;
    for (uint8_t byte = 0; byte < 16; ++byte) {
      if ((mask >> (byte / 2)) & 1) shuffles[mask][byte_count++] = byte;
    }
  }
  return shuffles;
}();

}  // namespace gbdt::GBDT_TARGET
