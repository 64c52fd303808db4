// The primitives on one-lane vectors. This file is the reference and the documentation for the
// other instruction sets. Included by begin.hpp.
#pragma once

namespace gbdt::GBDT_TARGET {

// Returns one bit for each lane of `mask`.
inline uint64_t to_bitmask(ByteMask mask) { return mask[0] & 1; }

// Returns whether any lane of `mask` is set.
template <class Mask>
inline bool any_lane(Mask mask) {
  return mask[0] != 0;
}

// Returns table[indices[lane]], for indices below Size. At least 128 bytes of `table` must be
// readable.
template <size_t Size, class T>
inline Vec<T> lookup(const T* table, Vec<LaneIndex<T>> indices) {
  return fallback::lookup(table, indices);
}

// Returns the mask of the lanes whose bit is set in a 256-bit `bitset`.
using fallback::test_bitset;

// A stable partition of kLanes<uint8_t> values: appends each to `true_out` or `false_out` by its
// bit in `mask`. Either output may be overwritten for that many values past its new end, and may
// point into the same array as `source`, at or before it.
inline void compress_partition(const uint16_t* source, uint64_t mask, uint16_t*& true_out,
                               uint16_t*& false_out) {
  fallback::compress_partition_tail(source, mask, 1, true_out, false_out);
}

// compress_partition for `count` < kLanes<uint8_t> values. Overwrites at most `count` values at
// `true_out`.
using fallback::compress_partition_tail;

// Returns table[indices[lane]], for byte indices below Size.
using fallback::lookup_by_byte_index;

// Returns table[indices[lane] % kPermuteTableBytes], in one instruction. If kPermuteTableBytes is
// 0, there is no such instruction and any index is valid.
inline constexpr size_t kPermuteTableBytes = 0;
using fallback::permute_byte_table;

// Returns how many of 16 `values` are less than `limit`.
using fallback::count_below;

// Returns `new_leaf` in the lanes where leaves == parent_leaf and bins > max_left_bin, and `leaves`
// in the others.
using fallback::update_leaf_indices;

}  // namespace gbdt::GBDT_TARGET
