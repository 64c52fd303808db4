#include "backend/cpu/row_sampling_kernels.hpp"

#include "boosting/sampling_kernels.hpp"

#include "simd/begin.hpp"
// Must follow begin.hpp.
#include "boosting/sampling_inl.hpp"
#include "simd/row_hash_inl.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

void exclude_rows(const float* __restrict uniforms, double fraction, size_t row_count,
                  uint8_t* __restrict excluded_mask) {
  for (size_t i = 0; i < row_count; ++i) excluded_mask[i] = uniforms[i] >= fraction ? 1 : 0;
}

constexpr auto kBlockOffsets = [] {
  std::array<uint16_t, kBlockRows> offsets{};
  for (size_t i = 0; i < kBlockRows; ++i) offsets[i] = static_cast<uint16_t>(i);
  return offsets;
}();

// The rows of one call of compress_partition(), and the vectors of doubles that they fill.
constexpr size_t kStepRows = kLanes<uint8_t>;
constexpr size_t kStepVectorCount = kStepRows / kLanes<double>;

// Returns a bit for each of the kStepRows rows from `first_row`. Compares squares, because a square
// root would take longer than all other operations. The square of a float is exact in a double.
[[gnu::always_inline]] inline uint64_t find_candidate_bits(
    GradientBlock& block, std::span<const ImportanceFactors> importances, const float* uniforms,
    size_t first_row) {
  Doubles squares[kStepVectorCount];
  const auto add_output = [&](size_t k, bool is_first) {
#pragma GCC unroll 8
    for (size_t v = 0; v < kStepVectorCount; ++v) {
      const size_t row = first_row + v * kLanes<double>;
      squares[v] =
          add_squared_importance(is_first ? -Doubles{} : squares[v], load(block.gradients(k) + row),
                                 load(block.hessians(k) + row), importances[k]);
    }
  };
  add_output(0, true);  // the compiler omits an addition to -0, unlike one to 0
  for (size_t k = 1; k < importances.size(); ++k) add_output(k, false);
  const UnsignedLongs lane_bits = splat<UnsignedLongs>(1) << iota<UnsignedLongs>();
  UnsignedLongs bits{};
#pragma GCC unroll 8
  for (size_t v = 0; v < kStepVectorCount; ++v) {
    const Doubles uniform = load_widened(uniforms + first_row + v * kLanes<double>);
    // A NaN is a candidate, so that its quantization raises an error.
    const auto is_excluded = reinterpret<UnsignedLongs>(uniform * uniform >= squares[v]);
    bits |= ~is_excluded & (lane_bits << (v * kLanes<double>));
  }
  uint64_t combined_bits = 0;
  for (size_t lane = 0; lane < kLanes<uint64_t>; ++lane) combined_bits |= bits[lane];
  return combined_bits;
}

size_t select_candidates(GradientBlock& block, std::span<const ImportanceFactors> importances,
                         const float* uniforms, size_t row_count, uint16_t* offsets) {
  uint16_t* end = offsets;
  for (size_t first_row = 0; first_row < row_count; first_row += kStepRows) {
    uint16_t other_offsets[2 * kStepRows];
    uint16_t* other_end = other_offsets;
    compress_partition(&kBlockOffsets[first_row],
                       find_candidate_bits(block, importances, uniforms, first_row), end,
                       other_end);
  }
  while (end > offsets && end[-1] >= row_count) --end;  // the last step may exceed the block
  return end - offsets;
}

template <class T>
void gather_values(const T* values, std::span<const uint16_t> offsets, T* __restrict out) {
  const size_t row_count = offsets.size();
#pragma GCC unroll 4
  for (size_t i = 0; i < row_count; ++i) out[i] = values[offsets[i]];
}

void gather_sample(GradientBlock& block, std::span<const ImportanceFactors> importances,
                   const float* uniforms, std::span<const uint16_t> offsets, GradientBlock& sample,
                   double* weights) {
  const size_t row_count = offsets.size();
  for (size_t k = 0; k < importances.size(); ++k) {
    gather_values(block.gradients(k), offsets, sample.gradients(k));
    gather_values(block.hessians(k), offsets, sample.hessians(k));
  }
  alignas(64) float sample_uniforms[kBlockRows + kLanes<double>];
  gather_values(uniforms, offsets, sample_uniforms);
  std::fill_n(sample_uniforms + row_count, kLanes<double>, 1);  // gives the padding a weight of 0
  compute_sampling_probabilities(sample, importances, row_count, weights);
  for (size_t i = 0; i < row_count; i += kLanes<double>) {
    store(weights + i,
          compute_importance_weight(load(weights + i), load_widened(sample_uniforms + i)));
  }
  apply_row_weights(sample, importances.size(), weights, row_count);
}

void sample_uniforms(uint64_t seed, std::span<const uint32_t> global_rows, float* uniforms) {
  for (size_t i = 0; i < global_rows.size(); i += kLanes<uint32_t>) {
    store(uniforms + i, hash_to_uniform(load(&global_rows[i]) + static_cast<uint32_t>(seed), seed));
  }
}

constexpr RowSamplingKernels kTable{exclude_rows, select_candidates, gather_sample,
                                    sample_uniforms};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(RowSamplingKernels)
