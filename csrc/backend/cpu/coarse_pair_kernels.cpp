#include "backend/cpu/coarse_pair.hpp"

#include "simd/begin.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

// A coarse bin is the number of last bins below the bin. Flipping the sign bits allows signed
// comparisons, which are the only ones in SSE2 and AVX2.
template <bool IsSecond>
void encode_column(CoarseColumn column, size_t row_count, BinIndex* out) {
  constexpr uint8_t kSignBit = 128;
  std::array<ByteMask, kCoarseBinCount - 1> last_bins;
  for (size_t i = 0; i < last_bins.size(); ++i) {
    last_bins[i] = reinterpret<ByteMask>(splat<Bytes>(column.coarse_bins->last_bins[i]) ^ kSignBit);
  }
  for (size_t row = 0; row < row_count; row += kLanes<BinIndex>) {
    const auto bins = reinterpret<ByteMask>(load(column.bins + row) ^ kSignBit);
    ByteMask negated_count{};
#pragma GCC unroll 15
    for (const ByteMask last_bin : last_bins) negated_count += bins > last_bin;
    const auto coarse_bins = reinterpret<Bytes>(-negated_count);
    store(out + row, IsSecond ? load(out + row) | coarse_bins << 4 : coarse_bins);
  }
}

void encode_pair(CoarseColumn first, CoarseColumn second, size_t row_count, BinIndex* out) {
  encode_column<false>(first, row_count, out);
  if (second.bins != nullptr) encode_column<true>(second, row_count, out);
}

// The joint bins are a matrix with a row for each bin of the second feature.
void unpack_pair(uint64_t* joint_bins, uint64_t* first_bins, uint64_t* second_bins) {
  constexpr size_t kVectorWidth = kLanes<uint64_t>;
  constexpr size_t kVectorsPerRow = kCoarseBinCount / kVectorWidth;
  std::array<UnsignedLongs, kVectorsPerRow> column_sums{};
  std::array<UnsignedLongs, kCoarseBinCount> row_sums;
#pragma GCC unroll 16
  for (size_t row = 0; row < kCoarseBinCount; ++row) {
    UnsignedLongs row_sum{};
#pragma GCC unroll 8
    for (size_t i = 0; i < kVectorsPerRow; ++i) {
      uint64_t* address = joint_bins + row * kCoarseBinCount + i * kVectorWidth;
      const UnsignedLongs sums = load(address);
      store(address, UnsignedLongs{});
      column_sums[i] += sums;
      row_sum += sums;
    }
    row_sums[row] = row_sum;
  }
  // Adds adjacent lanes until each row has one.
#pragma GCC unroll 3
  for (size_t count = kCoarseBinCount / 2; count >= kVectorsPerRow; count /= 2) {
#pragma GCC unroll 8
    for (size_t i = 0; i < count; ++i) {
      row_sums[i] = shuffle_lanes<0, 2>(row_sums[2 * i], row_sums[2 * i + 1]) +
                    shuffle_lanes<1, 2>(row_sums[2 * i], row_sums[2 * i + 1]);
    }
  }
  for (size_t i = 0; i < kVectorsPerRow; ++i) {
    store(first_bins + i * kVectorWidth, column_sums[i]);
    store(second_bins + i * kVectorWidth, row_sums[i]);
  }
}

constexpr CoarsePairKernels kTable{encode_pair, unpack_pair};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(CoarsePairKernels)
