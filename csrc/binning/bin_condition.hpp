// The condition of a split on binned data: which bins go to the left child.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/types.hpp"

namespace gbdt {

struct BinBitset {
  std::array<uint8_t, 32> bits{};

  constexpr bool contains(size_t bin) const { return ((bits[bin / 8] >> (bin % 8)) & 1) != 0; }
  void insert(size_t bin) { bits[bin / 8] |= 1 << (bin % 8); }
};

struct BinCondition {
  // A bin goes left if (bin + shift) mod 256 <= max_left_bin. The missing bin follows the value
  // bins, so a `shift` that wraps it to 0 sends missing values left at no extra cost.
  uint8_t shift = 0;
  BinIndex max_left_bin = 0;
  bool uses_bitset = false;  // if true, a bin goes left if it is in `left_bins`
  BinBitset left_bins{};

  // Sends bins 0 to `last_left_bin` left, and `missing_bin` too if `missing_left`.
  static BinCondition from_threshold(size_t last_left_bin, size_t missing_bin, bool missing_left) {
    const size_t bin_shift = missing_left ? 256 - missing_bin : 0;
    return {.shift = static_cast<uint8_t>(bin_shift),
            .max_left_bin = static_cast<BinIndex>(last_left_bin + bin_shift)};
  }

  static BinCondition from_bitset(const BinBitset& bins) {
    return {.uses_bitset = true, .left_bins = bins};
  }

  constexpr bool goes_left(BinIndex bin) const {
    return uses_bitset ? left_bins.contains(bin)
                       : static_cast<BinIndex>(bin + shift) <= max_left_bin;
  }
};

}  // namespace gbdt
