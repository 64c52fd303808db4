#include "predict/linear.hpp"

#include "simd/begin.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

void compute_terms(const LinearNode& linear, size_t input_index, const double* values,
                   size_t row_count, double* terms) {
  const double lower_bound = linear.lower_bounds[input_index];
  const double upper_bound = linear.upper_bounds[input_index];
  const double center = linear.centers[input_index];
  const auto missing_term = splat<Doubles>(linear.get_missing_term(input_index));
  for (size_t i = 0; i < row_count; i += kLanes<double>) {
    const Doubles value = load(values + i);
    const Longs is_present = value <= std::numeric_limits<double>::infinity();
    store(terms + i,
          is_present != 0 ? clamp(value, lower_bound, upper_bound) - center : missing_term);
  }
}

// Keeps a tile of OutputCount x VectorCount sums in registers, so that each load is reused in
// several products.
template <size_t OutputCount, size_t VectorCount, size_t LaneCount>
void add_tile(const LinearNode& linear, const LinearTermBlock& terms, size_t first_output,
              size_t first_row, double* sums) {
  const size_t input_count = linear.inputs.size();
  const double* weights = &linear.weights[first_output * input_count + terms.input_range.begin];
  const auto get_sum_address = [&](size_t i) {
    return sums + (first_output + i / VectorCount) * terms.row_count + first_row +
           i % VectorCount * LaneCount;
  };
  Vec<double, LaneCount> tile[OutputCount * VectorCount];
#pragma GCC unroll 32
  for (size_t i = 0; i < OutputCount * VectorCount; ++i)
    tile[i] = load<LaneCount>(get_sum_address(i));
  for (size_t j = 0; j < terms.input_range.size(); ++j) {
    const double* values = terms.values + j * terms.stride + first_row;
#pragma GCC unroll 32
    for (size_t i = 0; i < OutputCount * VectorCount; ++i)
      tile[i] += weights[i / VectorCount * input_count + j] *
                 load<LaneCount>(values + i % VectorCount * LaneCount);
  }
#pragma GCC unroll 32
  for (size_t i = 0; i < OutputCount * VectorCount; ++i) store(get_sum_address(i), tile[i]);
}

// Updates every output for VectorCount * LaneCount rows.
template <size_t OutputCount, size_t VectorCount, size_t LaneCount>
void add_rows(const LinearNode& linear, const LinearTermBlock& terms, size_t first_row,
              double* sums) {
  const size_t output_count = linear.output_count();
  size_t k = 0;
  for (; k + OutputCount <= output_count; k += OutputCount)
    add_tile<OutputCount, VectorCount, LaneCount>(linear, terms, k, first_row, sums);
  for (; k < output_count; ++k)
    add_tile<1, VectorCount, LaneCount>(linear, terms, k, first_row, sums);
}

void add_terms(const LinearNode& linear, const LinearTermBlock& terms, double* sums) {
  constexpr size_t kVectorWidth = kLanes<double>;
  constexpr size_t kVectorCount = kVectorWidth == 8 ? 4 : 2;  // AVX-512 has twice the registers
  if (terms.row_count == 1) {
    add_rows<8, 1, 1>(linear, terms, 0, sums);
    return;
  }
  size_t row = 0;
  for (; row + kVectorCount * kVectorWidth <= terms.row_count; row += kVectorCount * kVectorWidth)
    add_rows<4, kVectorCount, kVectorWidth>(linear, terms, row, sums);
  for (; row < terms.row_count; row += kVectorWidth)
    add_rows<8, 1, kVectorWidth>(linear, terms, row, sums);
}

constexpr LinearKernels kTable{.compute_terms = compute_terms, .add_terms = add_terms};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(LinearKernels)
