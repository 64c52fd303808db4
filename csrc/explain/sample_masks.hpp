// Sample masks: one byte for each explained row, with one bit for each of the 8 samples of a group
// (see permutation_explainer.hpp).
//
// A tile of 64 rows occupies 8 words. Byte i of its word j belongs to row 8 * i + j, so consecutive
// words line up with consecutive doubles, and kernels convert between the two with a shift.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "model/model.hpp"
#include "runtime/index_range.hpp"
#include "simd/isa.hpp"

namespace gbdt {

inline constexpr size_t kGroupSampleCount = 8;
inline constexpr size_t kTileRowCount = 64;
// A group adds up to 2 * kGroupSampleCount to a one-byte counter.
inline constexpr size_t kMaxCountedGroupCount = 15;

using SampleMask = uint8_t;
inline constexpr SampleMask kAllSamples = 0xFF;

constexpr size_t get_mask_word_count(size_t row_count) {
  return round_up(row_count, kTileRowCount) / 8;
}

// Writes get_mask(row) for each row. `row_count` is a multiple of 8.
template <class GetMask>
void pack_sample_masks(size_t row_count, const GetMask& get_mask, uint64_t* words) {
  for (size_t word = 0; word < get_mask_word_count(row_count); ++word) {
    uint64_t bits = 0;
    for (size_t row = word / 8 * kTileRowCount + word % 8, shift = 0; shift < 64 && row < row_count;
         row += 8, shift += 8)
      bits |= uint64_t{get_mask(row)} << shift;
    words[word] = bits;
  }
}

// A split on an ArithmeticNode, one of whose inputs comes from the background in each sample.
struct ArithmeticHybrids {
  const ArithmeticNode& node;
  const Tree::Split& split;
  std::array<const double*, 2> explained_inputs;   // by row
  std::array<const double*, 2> background_inputs;  // by sample
  SampleMask is_left_explained;  // the other samples take the right input from the explained row
};

// The samples that go left at a split for one coalition. They are the union of
// explained_left & uses_explained, hybrid_left & uses_hybrid, and background_left.
struct BranchSelector {
  SampleMask uses_explained;
  SampleMask uses_hybrid;
  SampleMask background_left;
};

// Propagates through one split the samples that reach it without a feature, and those that reach
// it with that feature. The masks of a node are the former followed by the latter.
struct SplitStep {
  const uint64_t* node_masks;
  const uint64_t* explained_left;
  const uint64_t* hybrid_left;
  std::array<BranchSelector, 2> selectors;  // without the feature, then with it
  // By child: the masks of a split, the counters of a leaf, or null to skip the child. A counter
  // gains kGroupSampleCount, plus the samples that arrive with the feature, minus those without it.
  std::array<uint64_t*, 2> outputs;
  std::array<bool, 2> is_counted;
};

// Each `row_count` is a multiple of 8.
struct SampleMaskKernels {
  // Sets all bits of the rows that the threshold split sends left.
  void (*compare_values)(const Tree::Split& split, const double* values, size_t row_count,
                         uint64_t* left_masks);
  void (*compare_hybrids)(const ArithmeticHybrids& hybrids, size_t row_count, uint64_t* left_masks);
  void (*run_steps)(std::span<const SplitStep> steps, size_t row_count);
  // Adds (counter + offset) * scale to the sum of each row.
  void (*add_counters)(const uint64_t* counters, double offset, double scale, size_t row_count,
                       double* sums);
};
GBDT_DECLARE_KERNELS(SampleMaskKernels);

}  // namespace gbdt
