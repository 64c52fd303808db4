#include "explain/subcube.hpp"

#include "simd/begin.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

// Lane i has only bit first + i set.
UnsignedLongs make_lane_bits(size_t first) {
  return splat<UnsignedLongs>(uint64_t{1} << first) << iota<UnsignedLongs>();
}

ChunkMask compute_left_mask(const Tree::Split& split, const double* values, size_t count) {
  const double threshold = split.threshold;
  ChunkMask opposite_to_missing = 0;
  for (size_t first = 0; first < count; first += 64) {
    UnsignedLongs bits{};
    UnsignedLongs lane_bits = make_lane_bits(0);
    for (size_t i = first; i < std::min(first + 64, count); i += kLanes<double>) {
      const Doubles value = load(values + i);
      const Longs is_opposite = split.missing_left ? value > threshold : value <= threshold;
      bits |= reinterpret<UnsignedLongs>(is_opposite) & lane_bits;
      lane_bits <<= kLanes<double>;
    }
    uint64_t word = 0;
    for (size_t lane = 0; lane < kLanes<double>; ++lane) word |= bits[lane];
    opposite_to_missing |= ChunkMask{word} << first;
  }
  return split.missing_left ? ~opposite_to_missing : opposite_to_missing;
}

// Each lane is a feature, so that the loop over subcubes has no unpredictable branch.
void compute_leaf_values(const SubcubeSpan& subcubes, const BetaTable& beta,
                         std::span<double> shap_values) {
  constexpr size_t kVectorCount = 8 / kLanes<double>;
  const uint64_t* end = subcubes.words + subcubes.count * subcubes.stride;
  for (size_t first = 0; first < shap_values.size(); first += 8) {
    const size_t word = kChunkMaskWordCount + first / 64 * 2;
    Doubles sums[kVectorCount]{};
    UnsignedLongs lane_bits[kVectorCount];
    for (size_t v = 0; v < kVectorCount; ++v)
      lane_bits[v] = make_lane_bits(first % 64 + v * kLanes<double>);
    for (const uint64_t* subcube = subcubes.words; subcube < end; subcube += subcubes.stride) {
      ptrdiff_t explained_count = 0;
      ptrdiff_t background_count = 0;
      for (size_t w = kChunkMaskWordCount; w < subcubes.stride; w += 2) {
        explained_count += __builtin_popcountll(subcube[w]);
        background_count += __builtin_popcountll(subcube[w + 1]);
      }
      const double row_count = __builtin_popcountll(subcube[0]) + __builtin_popcountll(subcube[1]);
      const auto explained_value =
          splat<Doubles>(row_count * beta.get(explained_count - 1, background_count));
      const auto background_value =
          splat<Doubles>(row_count * beta.get(explained_count, background_count - 1));
#pragma GCC unroll 8
      for (size_t v = 0; v < kVectorCount; ++v)
        sums[v] += ((subcube[word] & lane_bits[v]) == 0 ? Doubles{} : explained_value) -
                   ((subcube[word + 1] & lane_bits[v]) == 0 ? Doubles{} : background_value);
    }
    for (size_t v = 0; v < kVectorCount; ++v)
      store(&shap_values[first + v * kLanes<double>], sums[v]);
  }
}

constexpr SubcubeKernels kTable{.compute_left_mask = compute_left_mask,
                                .compute_leaf_values = compute_leaf_values};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(SubcubeKernels)
