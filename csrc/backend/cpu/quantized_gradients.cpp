#include "backend/cpu/quantized_gradients.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "backend/cpu/build_histogram.hpp"
#include "runtime/assert.hpp"
#include "tree/outlier_quantization.hpp"
#include "tree/packed_gradient.hpp"

namespace gbdt {
namespace {

struct OutlierTotals {
  double row_count = 0;
  GradientPair<double> max_magnitude;
  GradientPair<uint64_t> quantized_sum;  // overflows only if the scale is too small

  OutlierTotals& operator+=(const OutlierTotals& other) {
    row_count += other.row_count;
    max_magnitude = {std::max(max_magnitude.gradient, other.max_magnitude.gradient),
                     std::max(max_magnitude.hessian, other.max_magnitude.hessian)};
    quantized_sum += other.quantized_sum;
    return *this;
  }
};

}  // namespace

QuantizedGradients::QuantizedGradients(const RowPartitioner& partitioner,
                                       const RowDistribution& row_distribution, size_t output_count)
    : partitioner_(partitioner), row_distribution_(row_distribution), outputs_(output_count) {
  for (OutputGradients& storage : outputs_) {
    storage.packed_gradients = AlignedBuffer<uint64_t>(row_distribution.local_row_count());
    storage.outlier_tables.resize(partitioner.shard_count());
  }
}

void QuantizedGradients::clear_outliers(size_t shard) {
  for (OutputGradients& storage : outputs_) {
    storage.outlier_tables[shard].values.clear();
    storage.outlier_tables[shard].max_magnitude = {};
  }
}

void QuantizedGradients::quantize_block(size_t output, IndexRange block, const double* gradients,
                                        const double* hessians, uint64_t seed) {
  GBDT_ASSERT(block.size() <= kBlockRows);
  OutputGradients& storage = outputs_[output];
  const bool has_outliers = get_kernels<GradientKernels>().pack_gradients(
      gradients, hessians, storage.scale,
      row_distribution_.sample_uniform_block(seed, block).data(), block.size(),
      &storage.packed_gradients[block.begin]);
  if (!has_outliers) return;
  for (size_t i = 0; i < block.size(); ++i) {
    store_if_outlier(storage, block.begin + i, {gradients[i], hessians[i]});
  }
}

void QuantizedGradients::quantize_rows(size_t output, size_t first_row,
                                       std::span<const uint16_t> offsets, const double* gradients,
                                       const double* hessians, const float* uniforms) {
  GBDT_ASSERT(offsets.size() <= kBlockRows);
  OutputGradients& storage = outputs_[output];
  Block<uint64_t> packed_gradients;
  const bool has_outliers = get_kernels<GradientKernels>().pack_gradients(
      gradients, hessians, storage.scale, uniforms, offsets.size(), packed_gradients.data());
  uint64_t* destination = &storage.packed_gradients[first_row];
  for (size_t i = 0; i < offsets.size(); ++i) destination[offsets[i]] = packed_gradients[i];
  if (!has_outliers) return;
  for (size_t i = 0; i < offsets.size(); ++i) {
    store_if_outlier(storage, first_row + offsets[i], {gradients[i], hessians[i]});
  }
}

inline void QuantizedGradients::store_if_outlier(OutputGradients& storage, size_t row,
                                                 GradientPair<double> derivatives) {
  if ((storage.packed_gradients[row] & packing::kOutlierFlag) == 0) return;
  OutlierTable& outliers = storage.outlier_tables[partitioner_.get_shard_index(row)];
  storage.packed_gradients[row] = packing::pack_outlier(outliers.values.size());
  outliers.values.push_back(quantize_outlier(derivatives, storage.scale, row));
  outliers.max_magnitude = {
      std::max(outliers.max_magnitude.gradient, std::abs(derivatives.gradient)),
      std::max(outliers.max_magnitude.hessian, derivatives.hessian)};
}

bool QuantizedGradients::finalize_outliers() {
  bool fits = true;
  max_outlier_sum_ = 0;
  for (OutputGradients& storage : outputs_) {
    OutlierTotals local_totals;
    for (const OutlierTable& outliers : storage.outlier_tables) {
      local_totals += {static_cast<double>(outliers.values.size()), outliers.max_magnitude, {}};
      for (const FixedPointSum& value : outliers.values) {
        local_totals.quantized_sum += {static_cast<uint64_t>(std::abs(value.quantized.gradient)),
                                       static_cast<uint64_t>(value.quantized.hessian)};
      }
    }
    const auto [row_count, max_magnitude, quantized_sum] =
        row_distribution_.allreduce(local_totals);
    fits &= ensure_scale_fits_outliers(storage.scale, row_count, max_magnitude);
    max_outlier_sum_ =
        std::max(max_outlier_sum_,
                 static_cast<int64_t>(std::max(quantized_sum.gradient, quantized_sum.hessian)));
  }
  return fits;
}

void QuantizedGradients::reserve_sample(size_t row_count) {
  for (OutputGradients& storage : outputs_) {
    if (storage.sample_gradients.size() < row_count) {
      storage.sample_gradients = AlignedBuffer<uint64_t>(row_count);
    }
  }
}

void QuantizedGradients::gather_sample(size_t shard, std::span<const uint16_t> source_offsets) {
  for (OutputGradients& storage : outputs_) {
    const uint64_t* source = &storage.packed_gradients[partitioner_.get_shard_range(shard).begin];
    std::ranges::transform(source_offsets,
                           &storage.sample_gradients[partitioner_.get_storage_range(shard).begin],
                           [&](uint16_t offset) { return source[offset]; });
  }
}

void QuantizedGradients::preload_shard(size_t output, size_t shard) const {
  const IndexRange rows = partitioner_.get_storage_range(shard);
  preload_cache(outputs_[output].get_tree_gradients() + rows.begin, rows.size() * sizeof(uint64_t));
}

FixedPointSum QuantizedGradients::sum_rows(size_t output, size_t shard,
                                           std::span<const uint16_t> row_offsets) const {
  const OutputGradients& storage = outputs_[output];
  const uint64_t* packed_gradients =
      storage.get_tree_gradients() + partitioner_.get_storage_range(shard).begin;
  FixedPointSum sum;
  for (size_t first = 0; first < row_offsets.size(); first += kMaxBlockRows) {
    const auto block =
        row_offsets.subspan(first, std::min(kMaxBlockRows, row_offsets.size() - first));
    uint64_t inlier_count = block.size();
    // Sums all fields modulo 2^64. Subtracting the next two sums leaves the gradient remainders.
    uint64_t packed_sum = 0;
    uint64_t quantized_sum = 0;
    uint64_t hessian_remainder_sum = 0;
#pragma GCC unroll 4
    for (const uint16_t offset : block) {
      const uint64_t packed_gradient = packed_gradients[offset];
      if ((packed_gradient & packing::kOutlierFlag) != 0) [[unlikely]] {
        sum +=
            storage.outlier_tables[shard].values[packing::get_gradient_remainder(packed_gradient)];
        --inlier_count;
        continue;
      }
      packed_sum += packed_gradient;
      quantized_sum += packing::get_quantized_fields(packed_gradient);
      hessian_remainder_sum += packing::get_hessian_remainder(packed_gradient);
    }
    const uint64_t gradient_remainder_sum =
        (packed_sum - quantized_sum - (hessian_remainder_sum << packing::kHessianRemainderShift)) >>
        packing::kGradientRemainderShift;
    const uint64_t packed_bin = quantized_sum + inlier_count * packing::kCountIncrement;
    sum += {{packing::get_gradient_sum(packed_bin), packing::get_hessian_sum(packed_bin)},
            {static_cast<int64_t>(gradient_remainder_sum -
                                  inlier_count * packing::kGradientRemainderUnits),
             static_cast<int64_t>(hessian_remainder_sum -
                                  inlier_count * packing::kHessianRemainderUnits)}};
  }
  return sum;
}

bool QuantizedGradients::needs_wide_sums(int64_t row_count) const {
  return (row_count << packing::kQuantizedBits) + max_outlier_sum_ >
         std::numeric_limits<int32_t>::max();
}

void QuantizedGradients::accumulate_block(GroupRows group_rows, std::span<const RowIndex> rows,
                                          BlockPosition position, uint64_t* packed_bins,
                                          const Histogram& histogram) const {
  GBDT_ASSERT(rows.size() <= kMaxBlockRows);
  GBDT_ASSERT(histogram.channel_count == channel_count());
  if (histogram.is_wide) {
    accumulate_block_as<int64_t>(group_rows, rows, position, packed_bins, histogram);
  } else {
    accumulate_block_as<int32_t>(group_rows, rows, position, packed_bins, histogram);
  }
}

// A flush after every block is rarely needed. In a sparse group only `overflow_bins` can overflow.
// In a dense group, checking for a full packed bin is much faster than flushing. A dense group
// cannot defer the flush if several outputs share its packed bins, or if it unpacks bundles after
// each block.
template <class T>
void QuantizedGradients::accumulate_block_as(GroupRows group_rows, std::span<const RowIndex> rows,
                                             BlockPosition position, uint64_t* packed_bins,
                                             const Histogram& histogram) const {
  const FeatureGroup& group = group_rows.group;
  std::array<RowIndex, kMaxBlockRows> outlier_rows;
  const GradientKernels& kernels = get_kernels<GradientKernels>();
  const bool can_defer_flush =
      group.is_sparse || (output_count() == 1 && group.unpack_plans.empty());
  const bool should_overwrite = position.is_first && (position.is_last || !can_defer_flush);
  if (position.is_first && !should_overwrite) {
    std::memset(histogram.data, 0, histogram.byte_count());
  }
  for (size_t k = 0; k < output_count(); ++k) {
    uint64_t* output_bins = packed_bins + (group.is_sparse ? k * group.packed_bin_count : 0);
    const size_t outlier_count =
        accumulate_packed_bins(group_rows, rows, outputs_[k].get_tree_gradients(), output_bins,
                               outlier_rows.data(), position.is_root);
    if (!can_defer_flush || position.is_last ||
        (!group.is_sparse && kernels.is_any_bin_full({output_bins, group.packed_bin_count}))) {
      kernels.flush_packed_bins(group, output_bins, histogram, k, should_overwrite);
    } else {
      for (const uint32_t bin : group.overflow_bins) {
        const uint64_t packed_bin = std::exchange(output_bins[bin], 0);
        if (k == 0) {
          histogram.channel_data<T>(kCountChannel)[bin] += packing::get_row_count(packed_bin);
        }
        histogram.channel_data<T>(get_gradient_channel(k))[bin] +=
            packing::get_gradient_sum(packed_bin);
        histogram.channel_data<T>(get_hessian_channel(k))[bin] +=
            packing::get_hessian_sum(packed_bin);
      }
    }
    accumulate_outliers<T>(k, group_rows, {outlier_rows.data(), outlier_count}, histogram);
  }
}

template <class T>
void QuantizedGradients::accumulate_outliers(size_t output, GroupRows group_rows,
                                             std::span<const RowIndex> rows,
                                             const Histogram& histogram) const {
  const OutputGradients& storage = outputs_[output];
  const FeatureGroup& group = group_rows.group;
  T* gradients = histogram.channel_data<T>(get_gradient_channel(output));
  T* hessians = histogram.channel_data<T>(get_hessian_channel(output));
  for (const RowIndex row : rows) {
    const OutlierTable& outliers = storage.outlier_tables[partitioner_.find_storage_shard(row)];
    const size_t outlier_index = packing::get_gradient_remainder(storage.get_tree_gradients()[row]);
    const GradientPair<int64_t> quantized = outliers.values[outlier_index].quantized;
    const auto add_to_bin = [&](size_t bin) {
      gradients[bin] += static_cast<T>(quantized.gradient);
      hessians[bin] += static_cast<T>(quantized.hessian);
    };
    if (group.is_sparse) {
      add_to_bin(group.total_bin);
      std::ranges::for_each(group.get_row_entries(row), add_to_bin);
      continue;
    }
    const BinIndex* row_bins = group_rows.row_data + row * group.stride;
    for (size_t i = 0; i < group.features.size(); ++i) {
      const auto& [byte_offset, decode_table] = group.storage[i];
      add_to_bin(group.features[i].first_bin + decode_table[row_bins[byte_offset]]);
    }
  }
}

}  // namespace gbdt
