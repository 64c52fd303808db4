#include "backend/cpu/build_histogram.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "backend/cpu/coarse_pair.hpp"
#include "backend/cpu/quantized_gradients.hpp"
#include "tree/packed_gradient.hpp"

namespace gbdt {
namespace {

// A core commits one bin update per cycle, and no SIMD instruction is faster, so the aim is to
// avoid every other stall. `Width` is a constant so that the loop unrolls, and bins are loaded
// eight at a time to reduce pressure on the load ports.
template <size_t Width>
[[gnu::always_inline]] inline void accumulate_row(const BinIndex* bins, uint64_t increment,
                                                  uint64_t* __restrict packed_bins) {
  constexpr size_t kLoadBytes = std::min<size_t>(std::bit_ceil(Width), 8);
  uint64_t loaded_bins = 0;
#pragma GCC unroll 32
  for (size_t byte = 0; byte < Width; ++byte) {
    if (byte % 8 == 0) std::memcpy(&loaded_bins, bins + byte, kLoadBytes);  // buffers are padded
    packed_bins[byte * kPackedBinStride + static_cast<BinIndex>(loaded_bins >> byte % 8 * 8)] +=
        increment;
  }
}

// The row-major bins of a dense feature group, and the rows' packed gradients.
struct RowSource {
  const BinIndex* bins;
  size_t stride;
  const uint8_t* packed_gradients;
  size_t gradient_stride;     // in bytes
  uint8_t* inline_gradients;  // if not null, receives a copy of each packed gradient that is loaded

  const BinIndex* get_row_bins(size_t row) const { return bins + row * stride; }

  // An unpadded row, or its last 8-byte load, may extend into a second cache line.
  [[gnu::always_inline]] void prefetch_row(size_t row) const {
    __builtin_prefetch(get_row_bins(row));
    if ((stride & (stride - 1)) != 0) __builtin_prefetch(get_row_bins(row) + ((stride - 1) | 7));
    __builtin_prefetch(packed_gradients + row * gradient_stride);
  }

  // Returns the row's contribution to a packed bin. Appends an outlier to `outlier_rows`.
  [[gnu::always_inline]] uint64_t load_increment(RowIndex row, RowIndex*& outlier_rows) const {
    uint64_t packed_gradient = 0;
    std::memcpy(&packed_gradient, packed_gradients + row * gradient_stride, sizeof(uint64_t));
    if (inline_gradients != nullptr) {
      std::memcpy(inline_gradients + row * stride, &packed_gradient, sizeof(uint64_t));
    }
    if ((packed_gradient & packing::kOutlierFlag) != 0) [[unlikely]] {
      *outlier_rows++ = row;
    }
    return packing::to_packed_bin(packed_gradient);
  }
};

RowSource make_row_source(GroupRows group_rows, const uint64_t* packed_gradients, bool is_root) {
  const FeatureGroup& group = group_rows.group;
  RowSource source{.bins = group_rows.row_data,
                   .stride = group.stride,
                   .packed_gradients = reinterpret_cast<const uint8_t*>(packed_gradients),
                   .gradient_stride = sizeof(uint64_t),
                   .inline_gradients = nullptr};
  if (!group.has_inline_gradients) return source;
  uint8_t* inline_gradients = &group.row_data[group.stride - sizeof(uint64_t)];
  if (is_root) {
    source.inline_gradients = inline_gradients;
  } else {
    source.packed_gradients = inline_gradients;
    source.gradient_stride = group.stride;
  }
  return source;
}

// Prefetches each row about 700 bin updates before its use. Returns the end of `outlier_rows`.
template <size_t Width>
RowIndex* accumulate_dense_rows(RowSource source, std::span<const RowIndex> rows,
                                uint64_t* __restrict packed_bins, RowIndex* outlier_rows) {
  constexpr size_t kPrefetchDistance = std::min(QuantizedGradients::kMinLookahead, 768 / Width);
  for (size_t i = 0; i < kPrefetchDistance; ++i) source.prefetch_row(rows.data()[i]);
  for (const RowIndex& row : rows) {
    source.prefetch_row((&row)[kPrefetchDistance]);
    accumulate_row<Width>(source.get_row_bins(row), source.load_increment(row, outlier_rows),
                          packed_bins);
  }
  return outlier_rows;
}

// A contiguous copy of a chunk of rows, followed by four rows of zeros.
struct StagingBuffer {
  static constexpr size_t kMaxRows = QuantizedGradients::kMaxLookahead;
  alignas(64) std::array<std::array<BinIndex, kMaxGroupWidth>, kMaxRows + 4> bins;
  std::array<uint64_t, kMaxRows + 4> increments;
  size_t row_count;
};

// One pass over `Width` bytes of each staged row. Prefetches one of `next_rows` for every
// `PassCount` staged rows.
template <size_t Width, size_t PassCount>
void accumulate_staged_rows(const StagingBuffer& staging, size_t first_byte,
                            uint64_t* __restrict packed_bins, RowSource source,
                            const RowIndex* next_rows) {
  const size_t row_count = staging.row_count;
  for (size_t first = 0; first < row_count; first += PassCount) {
    source.prefetch_row(*next_rows++);
#pragma GCC unroll 4
    for (size_t i = first; i < first + PassCount; ++i) {
      accumulate_row<Width>(&staging.bins[i][first_byte], staging.increments[i], packed_bins);
    }
  }
}

// For a group whose packed bins exceed the L1 cache. The packed bins of eight bytes fit, so each
// pass covers at most eight bytes, while the next chunk of rows is prefetched.
template <size_t PassCount>
RowIndex* accumulate_in_passes(RowSource source, size_t width, std::span<const RowIndex> rows,
                               uint64_t* packed_bins, RowIndex* outlier_rows) {
  // A group with two or more passes is wider than eight bytes, so each pass has at least four.
  static constexpr std::array kKernelsByWidth{
      accumulate_staged_rows<4, PassCount>, accumulate_staged_rows<5, PassCount>,
      accumulate_staged_rows<6, PassCount>, accumulate_staged_rows<7, PassCount>,
      accumulate_staged_rows<8, PassCount>};
  StagingBuffer staging;
  for (; !rows.empty(); rows = rows.subspan(staging.row_count)) {
    const size_t row_count = std::min(rows.size(), StagingBuffer::kMaxRows);
    staging.row_count = row_count;
    for (size_t i = 0; i < row_count; ++i) {
      std::memcpy(&staging.bins[i], source.get_row_bins(rows[i]), 8 * PassCount);
      staging.increments[i] = source.load_increment(rows[i], outlier_rows);
    }
    std::memset(&staging.bins[row_count], 0, 4 * kMaxGroupWidth);
    std::fill_n(&staging.increments[row_count], 4, 0);
    for (size_t pass = 0; pass < PassCount; ++pass) {
      const size_t first_byte = pass * width / PassCount;
      const size_t pass_width = (pass + 1) * width / PassCount - first_byte;
      kKernelsByWidth[pass_width - 4](staging, first_byte,
                                      packed_bins + first_byte * kPackedBinStride, source,
                                      rows.data() + row_count + pass * row_count / PassCount);
    }
  }
  return outlier_rows;
}

// A row's entries are addressed through its offset, so offsets are prefetched twice as far ahead.
// Row lengths defeat branch prediction, so the last unrolled step always runs in full: it reads
// entries of the following rows and adds zero to their bins. Returns the outlier count.
size_t accumulate_sparse_rows(const FeatureGroup& group, std::span<const RowIndex> rows,
                              const uint64_t* packed_gradients, uint64_t* __restrict packed_bins,
                              RowIndex* __restrict outlier_rows) {
  constexpr size_t kPrefetchDistance = 16;
  constexpr int64_t kUnroll = 4;
  const uint64_t* offsets = group.row_offsets.data();
  const uint32_t* entries = group.entries.data();
  uint64_t total = 0;
  size_t outlier_count = 0;
  for (const RowIndex& row : rows) {
    __builtin_prefetch(offsets + (&row)[2 * kPrefetchDistance]);
    __builtin_prefetch(packed_gradients + (&row)[2 * kPrefetchDistance]);
    __builtin_prefetch(entries + offsets[(&row)[kPrefetchDistance]]);
    __builtin_prefetch(entries + offsets[(&row)[kPrefetchDistance] + 1]);
    const uint64_t packed_gradient = packed_gradients[row];
    if ((packed_gradient & packing::kOutlierFlag) != 0) [[unlikely]] {
      outlier_rows[outlier_count++] = row;
    }
    const uint64_t increment = packing::to_packed_bin(packed_gradient);
    total += increment;
    const uint32_t* entry = entries + offsets[row];
    auto remaining_count = static_cast<int64_t>(offsets[row + 1] - offsets[row]);
    for (; remaining_count > kUnroll; remaining_count -= kUnroll, entry += kUnroll) {
      for (int64_t i = 0; i < kUnroll; ++i) packed_bins[entry[i]] += increment;
    }
    for (int64_t i = 0; i < kUnroll; ++i) {
      packed_bins[entry[i]] += increment & ((i - remaining_count) >> 63);
    }
  }
  packed_bins[group.total_bin] += total;
  return outlier_count;
}

// Element i of the result handles a width of i + 1 bytes.
template <size_t... Indices>
constexpr auto make_dense_kernel_table(std::index_sequence<Indices...> /*indices*/) {
  return std::array{accumulate_dense_rows<Indices + 1>...};
}

// The packed bins of two passes nearly fit the L1 cache, so staging pays only if the rows are too
// scattered for the hardware prefetcher, and each costs two cache misses.
bool should_use_passes(const FeatureGroup& group, std::span<const RowIndex> rows) {
  constexpr size_t kMinScatteredRowGap = 8;
  if (group.pass_count != 2) return group.pass_count > 2;
  return !group.has_inline_gradients && !rows.empty() &&
         rows.back() - rows.front() >= kMinScatteredRowGap * rows.size();
}

// Moves the sums of a bundle's joint bins to the packed bins of its features.
void unpack_bundle(const FeatureGroup::UnpackPlan& plan, uint64_t* packed_bins) {
  if (!plan.pair_destinations.empty()) {
    get_kernels<CoarsePairKernels>().unpack_pair(packed_bins + plan.first_packed_bin,
                                                 packed_bins + plan.pair_destinations[0],
                                                 packed_bins + plan.pair_destinations[1]);
    return;
  }
  for (const auto [source, destination] : plan.transfers) {
    packed_bins[destination] += packed_bins[source];
  }
  uint64_t total = 0;
  for (uint64_t& packed_bin :
       std::span(packed_bins + plan.first_packed_bin, plan.joint_bin_count)) {
    total += std::exchange(packed_bin, 0);
  }
  for (const auto [first_packed_bin, bin_count, most_frequent_bin] : plan.implicit_bins) {
    uint64_t explicit_sum = 0;
    for (const uint64_t packed_bin : std::span(packed_bins + first_packed_bin, bin_count)) {
      explicit_sum += packed_bin;
    }
    packed_bins[first_packed_bin + most_frequent_bin] = total - explicit_sum;
  }
}

}  // namespace

size_t accumulate_packed_bins(GroupRows group_rows, std::span<const RowIndex> rows,
                              const uint64_t* packed_gradients, uint64_t* packed_bins,
                              RowIndex* outlier_rows, bool is_root) {
  const FeatureGroup& group = group_rows.group;
  if (group.is_sparse) {
    return accumulate_sparse_rows(group, rows, packed_gradients, packed_bins, outlier_rows);
  }
  static constexpr auto kKernelsByWidth =
      make_dense_kernel_table(std::make_index_sequence<kMaxGroupWidth>());
  static constexpr std::array kKernelsByPassCount{accumulate_in_passes<2>, accumulate_in_passes<3>,
                                                  accumulate_in_passes<4>};
  const RowSource source = make_row_source(group_rows, packed_gradients, is_root);
  const RowIndex* outliers_end =
      should_use_passes(group, rows)
          ? kKernelsByPassCount[group.pass_count - 2](source, group.width, rows, packed_bins,
                                                      outlier_rows)
          : kKernelsByWidth[group.width - 1](source, rows, packed_bins, outlier_rows);
  for (const FeatureGroup::UnpackPlan& plan : group.unpack_plans) unpack_bundle(plan, packed_bins);
  return outliers_end - outlier_rows;
}

}  // namespace gbdt
