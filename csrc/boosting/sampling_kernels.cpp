#include "boosting/sampling_kernels.hpp"

#include "simd/begin.hpp"
// Must follow begin.hpp.
#include "boosting/sampling_inl.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

void add_squares(const double* gradients, const double* hessians, ImportanceFactors importance,
                 size_t row_count, double* squares) {
  for (size_t i = 0; i < row_count; i += kLanes<double>) {
    store(squares + i, add_squared_importance(load(squares + i), load(gradients + i),
                                              load(hessians + i), importance));
  }
}

void compute_square_roots(double* values, size_t row_count) {
  for (size_t i = 0; i < row_count; ++i) values[i] = __builtin_sqrt(values[i]);
}

void multiply_elementwise(double* values, const double* factors, size_t row_count) {
  for (size_t i = 0; i < row_count; i += kLanes<double>) {
    store(values + i, load(values + i) * load(factors + i));
  }
}

// Uses four accumulators on every instruction set, so that the rounding is identical.
std::pair<double, double> summarize_capped_norms(std::span<const double> norms, double factor) {
  constexpr size_t kAccumulatorCount = 4;
  using Accumulators = Vec<double, kAccumulatorCount>;
  Vec<int64_t, kAccumulatorCount> capped_counts{};
  Accumulators uncapped_sums{};
  const auto accumulate_norms = [&](Accumulators values) {
    const auto is_capped = values * factor >= 1;  // -1 if true
    capped_counts -= is_capped;
    uncapped_sums +=
        reinterpret<Accumulators>(reinterpret<decltype(capped_counts)>(values) & ~is_capped);
  };
  for (; norms.size() >= kAccumulatorCount; norms = norms.subspan(kAccumulatorCount)) {
    accumulate_norms(load<kAccumulatorCount>(norms.data()));
  }
  for (const double norm : norms) accumulate_norms(Accumulators{norm});
  return {capped_counts[0] + capped_counts[1] + capped_counts[2] + capped_counts[3],
          uncapped_sums[0] + uncapped_sums[1] + uncapped_sums[2] + uncapped_sums[3]};
}

constexpr SamplingKernels kTable{add_squares, compute_square_roots, multiply_elementwise,
                                 summarize_capped_norms};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(SamplingKernels)
