// Each row's gradient and hessian for each of the tree's outputs,
// quantized to integers (see packed_gradient.hpp).
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "backend/cpu/feature_group.hpp"
#include "backend/cpu/row_partitioner.hpp"
#include "tree/fixed_point_sum.hpp"

namespace gbdt {

// For each tree, call set_scale(), then quantize the rows of each shard, then finalize_outliers().
class QuantizedGradients {
 public:
  // The row limit of accumulate_block(). Earlier calls may have left 255 rows in a packed bin.
  static constexpr size_t kMaxBlockRows = kMaxPackedBinRows - 255;
  static constexpr size_t kMinLookahead = 96;
  static constexpr size_t kMaxLookahead = 1024;
  // Returns how many valid row indices must follow a block of `row_count` rows, for prefetching.
  static size_t get_lookahead(size_t row_count) {
    return std::clamp<size_t>(row_count, kMinLookahead, kMaxLookahead);
  }

  struct BlockPosition {
    bool is_first;
    bool is_last;
    bool is_root = false;  // whether the rows are those of the root node
  };

  QuantizedGradients(const RowPartitioner& partitioner, const RowDistribution& row_distribution,
                     size_t output_count);

  size_t output_count() const { return outputs_.size(); }
  QuantizationScale scale(size_t output) const { return outputs_[output].scale; }

  void set_scale(size_t output, QuantizationScale scale) { outputs_[output].scale = scale; }
  // One thread must make this call and then quantize the shard's rows.
  void clear_outliers(size_t shard);
  void quantize_block(size_t output, IndexRange block, const double* gradients,
                      const double* hessians, uint64_t seed);
  // Quantizes only the rows first_row + offsets[i], which lie in one block. The other arrays are
  // parallel to `offsets`.
  void quantize_rows(size_t output, size_t first_row, std::span<const uint16_t> offsets,
                     const double* gradients, const double* hessians, const float* uniforms);
  // Returns false if the outliers' sums would overflow. The scales have then been increased, and
  // the caller must quantize every block again.
  bool finalize_outliers();

  // For a CompactSample. After reserve_sample(), every tree must call gather_sample() for each
  // shard, and the functions below read the copy.
  void reserve_sample(size_t row_count);
  void gather_sample(size_t shard, std::span<const uint16_t> source_offsets);

  void preload_shard(size_t output, size_t shard) const;
  // Returns the sum over the rows at `row_offsets` within `shard`.
  FixedPointSum sum_rows(size_t output, size_t shard, std::span<const uint16_t> row_offsets) const;

  size_t channel_count() const { return count_channels(output_count()); }
  // Returns whether sums over `row_count` rows may exceed 32 bits.
  bool needs_wide_sums(int64_t row_count) const;
  // Returns the required length of `packed_bins`.
  size_t get_packed_bin_count(const FeatureGroup& group) const {
    return group.packed_bin_count * (group.is_sparse ? output_count() : 1);
  }
  // Accumulates one block of a sequence. After the last block, `histogram` contains the sums of the
  // sequence. `packed_bins` is all zeros before the first block and after the last.
  void accumulate_block(GroupRows group_rows, std::span<const RowIndex> rows,
                        BlockPosition position, uint64_t* packed_bins,
                        const Histogram& histogram) const;

 private:
  struct alignas(64) OutlierTable {
    std::vector<FixedPointSum> values;
    GradientPair<double> max_magnitude;  // before quantization
  };

  struct OutputGradients {
    QuantizationScale scale;
    AlignedBuffer<uint64_t> packed_gradients;
    std::vector<OutlierTable> outlier_tables;  // by shard
    AlignedBuffer<uint64_t> sample_gradients;  // a compact copy of `packed_gradients`, or empty

    // Returns the array that the partitioner's storage ranges index.
    const uint64_t* get_tree_gradients() const {
      return sample_gradients.empty() ? packed_gradients.data() : sample_gradients.data();
    }
  };

  // Replaces the packed gradient of `row` with a reference to the outlier table, if it is flagged.
  void store_if_outlier(OutputGradients& storage, size_t row, GradientPair<double> derivatives);
  template <class T>
  void accumulate_block_as(GroupRows group_rows, std::span<const RowIndex> rows,
                           BlockPosition position, uint64_t* packed_bins,
                           const Histogram& histogram) const;
  template <class T>
  void accumulate_outliers(size_t output, GroupRows group_rows, std::span<const RowIndex> rows,
                           const Histogram& histogram) const;

  const RowPartitioner& partitioner_;
  const RowDistribution& row_distribution_;
  std::vector<OutputGradients> outputs_;
  int64_t max_outlier_sum_ = 0;  // bounds the quantized sum of the outliers in every channel
};

struct GradientKernels {
  // Writes a block's packed gradients, and returns whether any has the outlier flag. `uniforms`
  // are random numbers in (0, 1) for stochastic rounding.
  bool (*pack_gradients)(const double* gradients, const double* hessians, QuantizationScale scale,
                         const float* uniforms, size_t row_count, uint64_t* packed_gradients);
  // Moves `packed_bins` into the channels of `output`, and zeroes them. Output 0 also updates the
  // count channel. Adds to `histogram` unless `should_overwrite` is set.
  void (*flush_packed_bins)(const FeatureGroup& group, uint64_t* packed_bins,
                            const Histogram& histogram, size_t output, bool should_overwrite);
  // Returns whether another block could overflow a packed bin. `packed_bins` must end with at least
  // one vector of zero padding.
  bool (*is_any_bin_full)(std::span<const uint64_t> packed_bins);
};
GBDT_DECLARE_KERNELS(GradientKernels);

}  // namespace gbdt
