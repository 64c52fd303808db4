#include "backend/cpu/quantized_gradients.hpp"
#include "tree/packed_gradient.hpp"

#include "simd/begin.hpp"
// Must follow begin.hpp.
#include "tree/packed_gradient_inl.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

bool pack_gradients(const double* gradients, const double* hessians, QuantizationScale scale,
                    const float* uniforms, size_t row_count, uint64_t* packed_gradients) {
  const double inverse_gradient_scale = 1 / scale.gradient;
  const double inverse_hessian_scale = 1 / scale.hessian;
  UnsignedLongs combined_bits{};
  for (size_t i = 0; i < row_count; i += kLanes<double>) {
    const Doubles uniform = load_widened(uniforms + i);
    const Doubles scaled_gradient = load(gradients + i) * inverse_gradient_scale;
    const Doubles scaled_hessian = load(hessians + i) * inverse_hessian_scale;
    const UnsignedLongs packed = pack_gradient(scaled_gradient, scaled_hessian, uniform);
    store(packed_gradients + i, packed);
    combined_bits |= packed;
  }
  return any_lane((combined_bits & packing::kOutlierFlag) != 0);
}

// T is unsigned, because the bins past the end of a run are uninitialized and may overflow.
template <bool Overwrite, class T, class Field>
void store_or_add_field(T* sums, Field field) {
  if constexpr (sizeof(T) == sizeof(int32_t) || kLanes<T> == 1) {
    const auto addend = convert<T>(field);
    store(sums, Overwrite ? addend : load(sums) + addend);
  } else {
    const auto low = reinterpret<UnsignedLongs>(widen_half<0>(field));
    const auto high = reinterpret<UnsignedLongs>(widen_half<1>(field));
    store(sums, Overwrite ? low : load(sums) + low);
    store(sums + kLanes<T>, Overwrite ? high : load(sums + kLanes<T>) + high);
  }
}

// Deinterleaves the packed bins into their low and high halves, so that each field fills a vector
// of 32-bit lanes. Runs are in ascending order, so the next run rewrites any bins written past the
// end of a run.
template <bool Overwrite, class T>
void flush_packed_bins_as(const FeatureGroup& group, uint64_t* packed_bins,
                          const Histogram& histogram, size_t output) {
  constexpr size_t kVectorWidth = kLanes<uint32_t>;
  for (const FeatureGroup::BinRun run : group.bin_runs) {
    T* counts = histogram.channel_data<T>(kCountChannel) + run.first_bin;
    T* hessians = histogram.channel_data<T>(get_hessian_channel(output)) + run.first_bin;
    T* gradients = histogram.channel_data<T>(get_gradient_channel(output)) + run.first_bin;
    for (size_t bin = 0; bin < run.bin_count; bin += kVectorWidth) {
      auto* halves = reinterpret_cast<uint32_t*>(packed_bins + run.first_packed_bin + bin);
      const auto first = load(halves);
      const auto second = load(halves + kVectorWidth);
      store(halves, Vec<uint32_t>{});
      store(halves + kVectorWidth, Vec<uint32_t>{});
      const auto low = shuffle_lanes<0, 2>(first, second);
      const auto high = shuffle_lanes<1, 2>(first, second);
      const auto row_counts =
          (low >> packing::kCountShift | high << (32 - packing::kCountShift)) & 4095;
      const auto gradient =
          (high >> (packing::kGradientShift - 32)) - row_counts * uint32_t{packing::kGradientBias};
      if (output == 0) store_or_add_field<Overwrite>(counts + bin, reinterpret<Ints>(row_counts));
      store_or_add_field<Overwrite>(
          hessians + bin, reinterpret<Ints>(low & uint32_t{packing::kCountIncrement - 1}));
      store_or_add_field<Overwrite>(gradients + bin, reinterpret<Ints>(gradient));
    }
  }
}

void flush_packed_bins(const FeatureGroup& group, uint64_t* packed_bins, const Histogram& histogram,
                       size_t output, bool should_overwrite) {
  static constexpr std::array kVariants{
      flush_packed_bins_as<false, uint32_t>, flush_packed_bins_as<true, uint32_t>,
      flush_packed_bins_as<false, uint64_t>, flush_packed_bins_as<true, uint64_t>};
  kVariants[2 * size_t{histogram.is_wide} + size_t{should_overwrite}](group, packed_bins, histogram,
                                                                      output);
}

bool is_any_bin_full(std::span<const uint64_t> packed_bins) {
  static_assert(std::has_single_bit(kMaxPackedBinRows - QuantizedGradients::kMaxBlockRows + 1));
  constexpr uint64_t kHighCountBits = QuantizedGradients::kMaxBlockRows * packing::kCountIncrement;
  UnsignedLongs combined_bits{};
#pragma GCC unroll 4
  for (size_t i = 0; i + kLanes<uint64_t> <= packed_bins.size(); i += kLanes<uint64_t>) {
    combined_bits |= load(&packed_bins[i]);
  }
  return any_lane((combined_bits & kHighCountBits) != 0);
}

constexpr GradientKernels kTable{pack_gradients, flush_packed_bins, is_any_bin_full};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(GradientKernels)
