// Vector algorithms that are written once for every instruction set. Included by begin.hpp.
#pragma once

namespace gbdt::GBDT_TARGET {

// Returns lanes First, First + Stride, ... of the concatenation of `a` and `b`.
template <size_t First, size_t Stride, class V, size_t... Lane>
inline auto shuffle_lanes(V a, V b, std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (First + Stride * Lane)...);
}

template <size_t First, size_t Stride, class V>
inline V shuffle_lanes(V a, V b) {
  return shuffle_lanes<First, Stride>(a, b, std::make_index_sequence<kLaneCountOf<V>>());
}

// Returns table[indices[lane]], for indices below Size. At least 64 bytes of `table` must be
// readable.
template <size_t Size>
inline Bytes lookup_byte_table(const uint8_t* table, Bytes indices) {
  if constexpr (kPermuteTableBytes == 0 || Size <= kPermuteTableBytes) {
    return permute_byte_table(table, indices);
  } else {
    const Bytes low = lookup_byte_table<Size / 2>(table, indices);
    const Bytes high = lookup_byte_table<Size / 2>(table + Size / 2, indices);
    return (indices & static_cast<uint8_t>(Size / 2)) == 0 ? low : high;
  }
}

// Converts the first (Half = 0) or second (Half = 1) half of the lanes to 64-bit integers.
template <size_t Half, class V>
inline auto widen_half(V vector) {
  constexpr size_t kCount = kLaneCountOf<V> / 2;
  return convert<int64_t>(
      shuffle_lanes<Half * kCount, 1>(vector, vector, std::make_index_sequence<kCount>()));
}

// Returns the inclusive prefix sum of the lanes.
template <size_t Distance = 1, class V>
inline V compute_prefix_sum(V vector) {
  if constexpr (Distance >= kLaneCountOf<V>) {
    return vector;
  } else {
    return compute_prefix_sum<2 * Distance>(
        vector + shuffle_lanes<kLaneCountOf<V> - Distance, 1>(V{}, vector));
  }
}

// Returns the maximum of the lanes, broadcast to every lane.
template <size_t Distance = 1, class V>
inline V reduce_max(V vector) {
  if constexpr (Distance >= kLaneCountOf<V>) {
    return vector;
  } else {
    return reduce_max<2 * Distance>(max(vector, shuffle_lanes<Distance, 1>(vector, vector)));
  }
}

inline Doubles load_widened(const float* source) {
  return convert<double>(load<kLanes<double>>(source));
}

}  // namespace gbdt::GBDT_TARGET
