#include "backend/cpu/histogram_kernels.hpp"

#include "simd/begin.hpp"

// Sums are unsigned here, because the padding between channels is uninitialized and may overflow.
namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

template <class T>
void add_histogram_as(const Histogram& destination, const Histogram& source) {
  T* sums = destination.channel_data<T>(0);
  const T* addends = source.channel_data<T>(0);
  const size_t sum_count = destination.stride * destination.channel_count;
  for (size_t i = 0; i < sum_count; i += kLanes<T>) {
    store(sums + i, load(sums + i) + load(addends + i));
  }
}

void add_histogram(const Histogram& destination, const Histogram& source) {
  if (destination.is_wide) {
    add_histogram_as<uint64_t>(destination, source);
  } else {
    add_histogram_as<uint32_t>(destination, source);
  }
}

template <class T>
void write_prefix_sums(const T* sums, size_t bin_count, T* out) {
  Vec<T> carry{};
  for (size_t bin = 0; bin < bin_count; bin += kLanes<T>) {
    const Vec<T> prefix_sums = compute_prefix_sum(load(sums + bin));
    store(out + bin, prefix_sums + carry);
    carry += shuffle_lanes<kLanes<T> - 1, 0>(prefix_sums, prefix_sums);
  }
}

// Every feature's bins have the same total. Subtracting it from the first bin of each later feature
// lets one prefix sum cover the entire group, however few bins a feature has.
template <class T>
void cumulate_dense_channel(T* sums, const FeatureGroup& group) {
  T total = 0;
  for (size_t bin = 0; bin <= group.total_bin; ++bin) total += sums[bin];
  for (size_t i = 1; i < group.features.size(); ++i) sums[group.features[i].first_bin] -= total;
  write_prefix_sums(sums, group.bin_count, sums);
}

// Like cumulate_dense_channel(), but first sets each feature's default bin to the total minus the
// sum of its other bins. Those sums also come from prefix sums, in chunks that fit the L1 cache.
template <class T>
void cumulate_sparse_channel(T* sums, const FeatureGroup& group) {
  constexpr size_t kChunkBins = 2048;
  T prefix_sums[1 + kChunkBins + kVectorBins];
  prefix_sums[0] = 0;
  const T total = sums[0];
  const FeatureGroup::SparseExtent* sentinel = &group.sparse_extents.back();
  for (const FeatureGroup::SparseExtent* extent = group.sparse_extents.data(); extent < sentinel;) {
    const size_t begin = extent->first_bin;
    const size_t end = std::min<size_t>(begin + kChunkBins, sentinel->first_bin);
    write_prefix_sums(sums + begin, end - begin, prefix_sums + 1);
    for (T previous_sum = 0; extent < sentinel && extent[1].first_bin <= end; ++extent) {
      const T current_sum = prefix_sums[extent[1].first_bin - begin];
      sums[extent->first_bin] -= total;
      sums[extent->default_bin] += total - (current_sum - previous_sum);
      previous_sum = current_sum;
    }
  }
  write_prefix_sums(sums, group.bin_count, sums);
}

template <class T>
void compute_cumulative_sums_as(const Histogram& histogram, const FeatureGroup& group) {
  for (size_t channel = 0; channel < histogram.channel_count; ++channel) {
    if (group.is_sparse) {
      cumulate_sparse_channel(histogram.channel_data<T>(channel), group);
    } else {
      cumulate_dense_channel(histogram.channel_data<T>(channel), group);
    }
  }
}

void compute_cumulative_sums(const Histogram& histogram, const FeatureGroup& group) {
  if (histogram.is_wide) {
    compute_cumulative_sums_as<uint64_t>(histogram, group);
  } else {
    compute_cumulative_sums_as<uint32_t>(histogram, group);
  }
}

// ChildSum is signed, so that widening extends its sign.
template <class SiblingSum, class ParentSum, class ChildSum>
void subtract_histogram_as(const Histogram& sibling, const Histogram& parent,
                           const Histogram& child) {
  constexpr size_t kVectorWidth = kLanes<ParentSum>;
  SiblingSum* sibling_sums = sibling.channel_data<SiblingSum>(0);
  const ParentSum* parent_sums = parent.channel_data<ParentSum>(0);
  const ChildSum* child_sums = child.channel_data<ChildSum>(0);
  const size_t sum_count = sibling.stride * sibling.channel_count;
  for (size_t i = 0; i < sum_count; i += kVectorWidth) {
    store(sibling_sums + i,
          convert<SiblingSum>(load(parent_sums + i) -
                              convert<ParentSum>(load<kVectorWidth>(child_sums + i))));
  }
}

void subtract_histogram(const Histogram& sibling, const Histogram& parent, const Histogram& child) {
  static constexpr std::array kVariantsByWideCount{
      subtract_histogram_as<uint32_t, uint32_t, int32_t>,
      subtract_histogram_as<uint32_t, uint64_t, int32_t>,
      subtract_histogram_as<uint64_t, uint64_t, int32_t>,
      subtract_histogram_as<uint64_t, uint64_t, int64_t>};
  const size_t wide_count =
      size_t{parent.is_wide} + size_t{sibling.is_wide} + size_t{child.is_wide};
  kVariantsByWideCount[wide_count](sibling, parent, child);
}

constexpr HistogramKernels kTable{add_histogram, compute_cumulative_sums, subtract_histogram};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(HistogramKernels)
