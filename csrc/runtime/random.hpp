// Counter-based random numbers. Each is a pure function of a seed and a counter, so no result
// depends on the order of execution.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace gbdt {

// The output function of SplitMix64.
constexpr uint64_t derive_seed(uint64_t seed, uint64_t counter) {
  uint64_t bits = seed + (counter + 1) * 0x9E3779B97F4A7C15ULL;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL;
  return bits ^ (bits >> 31);
}

// Returns a uniform integer in [0, bound).
constexpr uint64_t sample_integer(uint64_t seed, uint64_t counter, uint64_t bound) {
  return static_cast<uint64_t>((static_cast<__uint128_t>(derive_seed(seed, counter)) * bound) >>
                               64);
}

// Returns a uniform number in [0, 1).
constexpr double sample_uniform(uint64_t seed, uint64_t counter) {
  return static_cast<double>(derive_seed(seed, counter) >> 11) * 0x1p-53;
}

// Divides [0, population_size) into `stratum_count` equal ranges, and samples an index from range
// `stratum`. The results ascend with `stratum`.
constexpr uint64_t sample_stratified_index(uint64_t seed, uint64_t stratum, uint64_t stratum_count,
                                           uint64_t population_size) {
  const uint64_t begin = stratum * population_size / stratum_count;
  const uint64_t end = (stratum + 1) * population_size / stratum_count;
  return begin + sample_integer(seed, stratum, end - begin);
}

// Applies a random permutation of [0, count) to `index`, without materializing the permutation.
// Uses cycle walking: a bijection on `bit_count` bits is repeated until the result is in range.
constexpr uint64_t permute_index(uint64_t seed, uint64_t index, uint64_t count) {
  const int bit_count = std::bit_width(count - 1);
  const uint64_t mask = (uint64_t{1} << bit_count) - 1;
  do {
    for (int round = 0; round < 4; ++round) {
      index = (index * 0x9E3779B97F4A7C15ULL + std::rotr(seed, 16 * round)) & mask;
      index ^= index >> (bit_count / 2 + 1);
    }
  } while (index >= count);
  return index;
}

// Returns a random permutation of [0, count), by the inside-out Fisher-Yates shuffle.
inline std::vector<uint32_t> sample_permutation(uint64_t seed, size_t count) {
  std::vector<uint32_t> permutation(count);
  for (size_t i = 0; i < count; ++i) {
    const size_t swap_index = sample_integer(seed, i, i + 1);
    permutation[i] = permutation[swap_index];
    permutation[swap_index] = i;
  }
  return permutation;
}

}  // namespace gbdt
