// Batcher's bitonic sorting network. It makes more comparisons than other sorts, but they are
// vectorized and branchless, so it is the fastest for a few thousand values.
#include "binning/value_counts.hpp"

#include "simd/begin.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

constexpr size_t kVectorWidth = kLanes<double>;

// Compares and exchanges each lane with the one Distance away, then halves Distance, down to 1.
template <size_t Distance, size_t... Lane>
Doubles merge_lanes(Doubles values, Longs is_descending, std::index_sequence<Lane...> lanes) {
  if constexpr (Distance == 0) {
    return values;
  } else {
    const Doubles partners = __builtin_shufflevector(values, values, (Lane ^ Distance)...);
    const Longs selects_max = Longs{((Lane & Distance) != 0 ? -1 : 0)...} ^ is_descending;
    return merge_lanes<Distance / 2>(
        selects_max < 0 ? max(values, partners) : min(values, partners), is_descending, lanes);
  }
}

// Sorts runs of RunLength lanes in alternating directions, then doubles RunLength, up to the vector
// width. `first_index` is the array index of lane 0.
template <size_t RunLength = 2>
Doubles sort_lanes(Doubles values, int64_t first_index) {
  if constexpr (RunLength > kVectorWidth) {
    return values;
  } else {
    const Longs is_descending = ((iota<Longs>() + first_index) & int64_t{RunLength}) != 0;
    return sort_lanes<2 * RunLength>(
        merge_lanes<RunLength / 2>(values, is_descending, std::make_index_sequence<kVectorWidth>()),
        first_index);
  }
}

// Sorts a bitonic run: one that ascends and then descends.
void merge_bitonic_run(double* values, size_t run_length, bool is_descending) {
  for (size_t distance = run_length / 2; distance >= kVectorWidth; distance /= 2) {
    double* minima = values + (is_descending ? distance : 0);
    double* maxima = values + (is_descending ? 0 : distance);
    for (size_t pair = 0; pair < run_length / 2; pair += kVectorWidth) {
      const size_t i = pair + (pair & -distance);
      const Doubles a = load(minima + i);
      const Doubles b = load(maxima + i);
      store(minima + i, min(a, b));
      store(maxima + i, max(a, b));
    }
  }
  for (size_t i = 0; i < run_length; i += kVectorWidth) {
    store(values + i,
          merge_lanes<kVectorWidth / 2>(load(values + i), splat<Longs>(is_descending ? -1 : 0),
                                        std::make_index_sequence<kVectorWidth>()));
  }
}

void bitonic_sort(std::span<double> values) {
  for (size_t i = 0; i < values.size(); i += kVectorWidth)
    store(&values[i], sort_lanes(load(&values[i]), static_cast<int64_t>(i)));
  for (size_t run_length = 2 * kVectorWidth; run_length <= values.size(); run_length *= 2) {
    for (size_t begin = 0; begin < values.size(); begin += run_length)
      merge_bitonic_run(&values[begin], run_length, (begin & run_length) != 0);
  }
}

constexpr SortKernels kTable{bitonic_sort};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(SortKernels)
