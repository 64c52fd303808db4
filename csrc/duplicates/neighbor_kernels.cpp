// Computes the distances from one anchor to a block of sketch rows.
#include "duplicates/neighbors.hpp"

#include "simd/begin.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

// Distances have 16 bits but stay in byte lanes, as a low and a high byte, so that each instruction
// handles twice as many rows.
size_t find_rows_within_limit(std::span<const DistanceTerm> terms, size_t row_count, uint16_t limit,
                              Neighbor* output) {
  constexpr size_t kTermsPerByte = 255 / kMaxColumnDistance;
  const auto limit_low = static_cast<uint8_t>(limit);
  const auto limit_high = static_cast<uint8_t>(limit >> 8);
  size_t neighbor_count = 0;
  for (size_t first_row = 0; first_row < row_count; first_row += kLanes<uint8_t>) {
    Bytes low_bytes{};
    Bytes high_bytes{};
    for (size_t first_term = 0; first_term < terms.size(); first_term += kTermsPerByte) {
      Bytes sum{};
      for (size_t term_index = first_term;
           term_index < std::min(first_term + kTermsPerByte, terms.size()); ++term_index) {
        const Bytes values = load(terms[term_index].values + first_row);
        const auto anchor = splat<Bytes>(terms[term_index].anchor_value);
        if (terms[term_index].mismatch_cost > 0) {
          sum += reinterpret<Bytes>(values != anchor) & terms[term_index].mismatch_cost;
        } else {
          sum += min(max(values, anchor) - min(values, anchor), splat<Bytes>(kMaxColumnDistance));
        }
      }
      low_bytes += sum;
      high_bytes -= reinterpret<Bytes>(low_bytes < sum);
    }
    // distance < limit: the high byte, plus 1 unless the low byte is below `limit_low`, is at most
    // `limit_high`.
    uint64_t lane_mask =
        to_bitmask(high_bytes - reinterpret<Bytes>(low_bytes >= limit_low) <= limit_high);
    for (; lane_mask != 0; lane_mask &= lane_mask - 1) {
      const size_t lane = std::countr_zero(lane_mask);
      if (first_row + lane >= row_count) break;
      output[neighbor_count++] = {static_cast<uint32_t>(high_bytes[lane] << 8 | low_bytes[lane]),
                                  static_cast<RowIndex>(first_row + lane)};
    }
  }
  return neighbor_count;
}

constexpr NeighborKernels kTable{find_rows_within_limit};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(NeighborKernels)
