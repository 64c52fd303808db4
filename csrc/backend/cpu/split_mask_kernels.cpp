#include "backend/cpu/split_mask_kernels.hpp"

#include "simd/begin.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

// In a RowMask, the eight bits of a byte are rows at this distance from each other.
constexpr size_t kBitStrideRows = sizeof(UnsignedLongs);
// Processors do not prefetch as many columns as a tree reads.
constexpr size_t kPrefetchRows = 4 * kBlockRows;

// Returns the bytes in which bit k is the result of compute_mask(k).
template <class ComputeMask>
[[gnu::always_inline]] inline Bytes pack_masks(const ComputeMask& compute_mask) {
  Bytes bits{};
#pragma GCC unroll 8
  for (size_t k = 0; k < 8; ++k) {
    const auto mask = reinterpret<Bytes>(compute_mask(k));
#ifdef GBDT_TARGET_avx2
    // The rounded average with 0 or 255 shifts a bit in from the top, in one instruction.
    bits =
        reinterpret<Bytes>(_mm256_avg_epu8(reinterpret<__m256i>(bits), reinterpret<__m256i>(mask)));
#else
    bits |= mask & static_cast<uint8_t>(1 << k);
#endif
  }
  return bits;
}

// Writes one vector of each of the run's masks, the first of which is at `out`.
[[gnu::always_inline]] inline void evaluate_run(const ConditionRun& run,
                                                const BinIndex* max_left_bins, const BinIndex* bins,
                                                uint8_t* out) {
  if (run.left_bins != nullptr) [[unlikely]] {
    store(out, ~pack_masks([&](size_t k) {
            return test_bitset(load(bins + k * kBitStrideRows), run.left_bins->bits.data());
          }));
    return;
  }
  // Biased by 128, because x86 has only a signed byte comparison before AVX-512.
  const Bytes shift = splat<Bytes>(run.shift) ^ 128;
  ByteMask shifted_bins[8];
#pragma GCC unroll 8
  for (size_t k = 0; k < 8; ++k) {
    shifted_bins[k] = reinterpret<ByteMask>(load(bins + k * kBitStrideRows) + shift);
  }
  const size_t threshold_count = run.threshold_count;
  for (size_t i = 0; i < threshold_count; ++i) {
    const auto limit = reinterpret<ByteMask>(splat<Bytes>(max_left_bins[i]) ^ 128);
    store(out + i * sizeof(RowMask), pack_masks([&](size_t k) { return shifted_bins[k] > limit; }));
  }
}

void compute_split_masks(std::span<const ConditionRun> runs, const BinIndex* max_left_bins,
                         const BinIndex* const* columns, size_t first_row, RowMask* masks) {
  for (const ConditionRun& run : runs) {
    const BinIndex* bins = columns[run.column] + first_row;
    for (size_t byte = 0; byte < sizeof(RowMask); byte += kLanes<uint8_t>) {
      const size_t row = byte / kBitStrideRows * 8 * kBitStrideRows + byte % kBitStrideRows;
#pragma GCC unroll 8
      for (size_t offset = 0; offset < 8 * kLanes<uint8_t>; offset += 64) {
        __builtin_prefetch(bins + row + kPrefetchRows + offset, 0, 2);
      }
      evaluate_run(run, max_left_bins, bins + row, reinterpret_cast<uint8_t*>(masks) + byte);
    }
    max_left_bins += run.threshold_count;
    masks += run.left_bins != nullptr ? 1 : run.threshold_count;
  }
}

constexpr SplitMaskKernels kTable{compute_split_masks};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(SplitMaskKernels)
