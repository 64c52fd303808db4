// Feature groups: the row-major copy of the bins, from which histograms are built.
//
// A dense group stores up to 32 bytes per row, one for each feature bundle or coarse pair, so a row
// costs one cache line and the group's packed bins stay in cache. A group is also the unit of a
// histogram, which concatenates the bins of the group's features. The assignment of features to
// groups depends on the machine, and never affects the model.
//
// A sparse group instead lists, for each row, the bins that differ from their feature's default
// bin. Its bin 0 belongs to no feature and accumulates every row; the default bins are derived from
// that total.
//
// A block of rows is first accumulated in packed bins (see packed_gradient.hpp). A dense group has
// kPackedBinStride of them for each byte of a row, followed by the unpacked bins of the bundled
// features. A sparse group has one for each histogram bin.
#pragma once

#include <cstdint>
#include <vector>

#include "binning/binned_matrix.hpp"
#include "runtime/types.hpp"
#include "tree/histogram.hpp"

namespace gbdt {

inline constexpr size_t kMaxGroupWidth = 32;
inline constexpr size_t kMaxPackedBinRows = 4095;
// Not a power of two; otherwise the most frequent bin of every byte would map to one cache set.
inline constexpr size_t kPackedBinStride = 256 + kVectorBins + 8;

struct FeatureGroup : HistogramLayout {
  // Where a dense group's rows store one feature.
  struct FeatureStorage {
    uint32_t byte_offset;                // within a row
    std::vector<BinIndex> decode_table;  // maps that byte to the feature's bin
  };

  // Consecutive packed bins that map to consecutive histogram bins.
  struct BinRun {
    uint32_t first_packed_bin;
    uint32_t first_bin;
    uint32_t bin_count;
  };

  // How to distribute a bundle's joint bins to its features. Each feature's most frequent bin is
  // implicit: it has no transfers, and equals the total minus the feature's other bins.
  struct UnpackPlan {
    struct Transfer {
      uint32_t source;
      uint32_t destination;
    };
    struct ImplicitBin {
      uint32_t first_packed_bin;
      uint32_t bin_count;
      uint32_t most_frequent_bin;
    };
    uint32_t first_packed_bin;
    uint32_t joint_bin_count;
    std::vector<Transfer> transfers;
    std::vector<ImplicitBin> implicit_bins;
    // A coarse pair has only these: the first packed bin of each of its two features.
    std::vector<uint32_t> pair_destinations;
  };

  std::vector<FeatureStorage> storage;  // parallel to `features`; empty if sparse
  std::vector<BinRun> bin_runs;         // sorted by `first_bin`
  std::vector<UnpackPlan> unpack_plans;
  size_t packed_bin_count = 0;

  size_t width = 0;       // bytes used per row; if sparse, the equivalent cost of a row
  size_t stride = 0;      // bytes from one row to the next
  size_t pass_count = 1;  // passes in which a row's bytes are accumulated
  // If true, the last eight bytes of each row are a copy of its packed gradient, which the root's
  // histogram pass writes. A row of any other node then costs one cache miss instead of two.
  bool has_inline_gradients = false;
  mutable AlignedBuffer<BinIndex> row_data;  // only the inline gradients are mutable

  AlignedBuffer<uint64_t> row_offsets;  // CSR offsets into `entries`; empty unless sparse
  AlignedBuffer<uint32_t> entries;
  // A compact form of FeatureLayout, for loops over all features of a sparse group.
  struct SparseExtent {
    uint32_t first_bin;
    uint32_t default_bin;
  };
  std::vector<SparseExtent> sparse_extents;  // by feature, plus an end sentinel
  std::vector<uint32_t> overflow_bins;       // bins with more than kMaxPackedBinRows rows

  std::span<const uint32_t> get_row_entries(size_t row) const {
    return {&entries[row_offsets[row]], &entries[row_offsets[row + 1]]};
  }
};

// A group, and the row-major bins to read: its own, or those of a CompactSample.
struct GroupRows {
  const FeatureGroup& group;
  const BinIndex* row_data;
};

std::vector<FeatureGroup> make_sparse_feature_groups(const BinnedMatrix& matrix, ThreadPool& pool);

}  // namespace gbdt
