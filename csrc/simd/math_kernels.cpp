#include "simd/math_kernels.hpp"

#include "simd/begin.hpp"
// Must follow begin.hpp.
#include "simd/row_hash_inl.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

template <Doubles (*Function)(Doubles)>
void transform_values(double* values, size_t count) {
  for (size_t i = 0; i < count; i += kLanes<double>) store(values + i, Function(load(values + i)));
}

// Comparing all pairs has no branch to mispredict, and is faster than sorting for up to several
// hundred keys.
void compute_ranks(const float* keys, size_t count, int32_t* ranks) {
  for (size_t begin = 0; begin < count; begin += kLanes<float>) {
    const Floats lane_keys = load(keys + begin);
    const size_t end = std::min(begin + kLanes<float>, count);
    Ints lane_ranks{};
    for (size_t i = 0; i < begin; ++i)
      lane_ranks = keys[i] <= lane_keys ? lane_ranks + 1 : lane_ranks;
    for (size_t i = begin; i < end; ++i) {
      const Ints precedes_lane = static_cast<int32_t>(i - begin) < iota<Ints>();
      lane_ranks -= precedes_lane != 0 ? keys[i] <= lane_keys : keys[i] < lane_keys;
    }
    for (size_t i = end; i < count; ++i)
      lane_ranks = keys[i] < lane_keys ? lane_ranks + 1 : lane_ranks;
    store(ranks + begin, lane_ranks);
  }
}

void sample_uniform_rows(uint64_t seed, size_t first_row, size_t count, float* out) {
  UnsignedInts counters = iota<UnsignedInts>() + static_cast<uint32_t>(first_row + seed);
  for (size_t i = 0; i < count; i += kLanes<uint32_t>, counters += uint32_t{kLanes<uint32_t>}) {
    store(out + i, hash_to_uniform(counters, seed));
  }
}

// Compares the bit patterns as integers, which preserves the order and makes NaN the largest.
double find_max_magnitude(const double* values, size_t count) {
  Longs max_bits{};
  for (size_t i = 0; i < count; i += kLanes<double>)
    max_bits = max(max_bits, reinterpret<Longs>(abs(load(values + i))));
  return reinterpret<Doubles>(reduce_max(max_bits))[0];
}

double extract_multiples(double* values, size_t count, double unit) {
  Doubles sums{};
  for (size_t i = 0; i < count; i += kLanes<double>) {
    const Doubles multiples = round_to_multiple(load(values + i), unit);
    store(values + i, load(values + i) - multiples);
    sums += multiples;
  }
  return compute_prefix_sum(sums)[kLanes<double> - 1];
}

constexpr MathKernels kTable{
    .exp = transform_values<exp>,
    .log = transform_values<log>,
    .sigmoid = transform_values<sigmoid>,
    .compute_ranks = compute_ranks,
    .sample_uniform_rows = sample_uniform_rows,
    .find_max_magnitude = find_max_magnitude,
    .extract_multiples = extract_multiples,
};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(MathKernels)
