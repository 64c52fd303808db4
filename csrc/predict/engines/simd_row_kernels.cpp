#include <cmath>

#include "predict/engines/simd_row_engine.hpp"

#include "simd/begin.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

constexpr size_t kVectorWidth = kLanes<uint8_t>;
constexpr size_t kVectorCount = std::min<size_t>(SimdRowEngine::kTreesPerGroup / kVectorWidth, 4);

void compute_bins(std::span<const SimdRowEngine::Feature> features, const double* slots,
                  BinIndex* bins) {
  for (const SimdRowEngine::Feature& feature : features) {
    const double value = slots[feature.slot];
    const size_t first_bin = 16 * count_below(feature.segment_maxima.data(), value);
    const size_t bin = first_bin + count_below(&feature.thresholds[first_bin], value);
    *bins++ = std::isnan(value) ? feature.missing_bin : bin;
  }
}

// Tests each lane's bin against that lane's bitset. A bin beyond kMaxSetBytes bytes occurs only in
// a lane with a threshold split, whose bytes are all ones.
ByteMask test_lane_bitsets(const SimdRowEngine::LaneBitsets& bitsets, size_t first_lane,
                           Bytes bins) {
  static constexpr std::array<uint8_t, 64> kBitMasks{1, 2, 4, 8, 16, 32, 64, 128};
  Bytes byte = load(&bitsets[0][first_lane]);
#pragma GCC unroll 8
  for (uint8_t index = 1; index < SimdRowEngine::kMaxSetBytes; ++index)
    byte = bins >= static_cast<uint8_t>(8 * index) ? load(&bitsets[index][first_lane]) : byte;
  return (byte & lookup_byte_table<16>(kBitMasks.data(), bins & 7)) != 0;
}

template <size_t TableBytes, bool HasBitsets>
void execute_instructions(const SimdRowEngine::TreeGroup& group,
                          const BinIndex* __restrict bin_table, uint8_t* __restrict out) {
  for (size_t lane = 0; lane < SimdRowEngine::kTreesPerGroup; lane += kVectorCount * kVectorWidth) {
    Bytes leaves[kVectorCount] = {};
    Bytes right_leaf{};
    for (size_t i = 0; i < group.instructions.size(); ++i) {
      const SimdRowEngine::Instruction& instruction = group.instructions[i];
      right_leaf += 1;
#pragma GCC unroll 4
      for (size_t v = 0; v < kVectorCount; ++v) {
        const size_t first_lane = lane + v * kVectorWidth;
        const Bytes bins =
            lookup_byte_table<TableBytes>(bin_table, load(&instruction.features[first_lane]));
        const auto shifted = reinterpret<ByteMask>(bins + load(&instruction.shifts[first_lane]));
        auto limits = reinterpret<ByteMask>(load(&instruction.limits[first_lane]));
        if constexpr (HasBitsets)
          limits = test_lane_bitsets(group.bitsets[i], first_lane, bins) ? limits
                                                                         : splat<ByteMask>(-128);
        leaves[v] = update_leaf_indices(leaves[v], load(&instruction.leaves[first_lane]), shifted,
                                        limits, right_leaf);
      }
    }
    for (size_t v = 0; v < kVectorCount; ++v) store(out + lane + v * kVectorWidth, leaves[v]);
  }
}

// Dispatches to the smallest lookup table that holds `feature_count` bins.
template <size_t MaxFeatureCount = 16>
void find_leaves(const SimdRowEngine::TreeGroup& group, const BinIndex* bins, size_t feature_count,
                 uint8_t* leaves) {
  if constexpr (MaxFeatureCount < SimdRowEngine::kMaxFeatureCount) {
    if (feature_count > MaxFeatureCount) {
      find_leaves<2 * MaxFeatureCount>(group, bins, feature_count, leaves);
      return;
    }
  }
  constexpr size_t kTableBytes = kPermuteTableBytes == 0
                                     ? SimdRowEngine::kMaxFeatureCount
                                     : std::max(MaxFeatureCount, kPermuteTableBytes);
  if (group.bitsets.empty()) {
    execute_instructions<kTableBytes, false>(group, bins, leaves);
  } else {
    execute_instructions<kTableBytes, true>(group, bins, leaves);
  }
}

constexpr SimdRowKernels kTable{.compute_bins = compute_bins,
                                .find_leaves = find_leaves<>,
                                .lane_count = kVectorWidth,
                                .shuffle_table_bytes = kPermuteTableBytes};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(SimdRowKernels)
