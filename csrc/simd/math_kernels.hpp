// Elementary functions and array kernels whose results are bit-identical on every system.
#pragma once

#include <cstddef>
#include <cstdint>

#include "simd/isa.hpp"

namespace gbdt {

// Every array must be padded to a multiple of the vector width.
struct MathKernels {
  void (*exp)(double* values, size_t count);
  void (*log)(double* values, size_t count);
  void (*sigmoid)(double* values, size_t count);
  // Writes the index that each key would have after a stable ascending sort.
  void (*compute_ranks)(const float* keys, size_t count, int32_t* ranks);
  // Writes a number in (0, 1) for each of `count` rows: a hash of `seed` and the row index.
  void (*sample_uniform_rows)(uint64_t seed, size_t first_row, size_t count, float* out);
  // Returns NaN if any value is NaN.
  double (*find_max_magnitude)(const double* values, size_t count);
  // Subtracts from each value its nearest multiple of `unit`, a power of two. Returns the sum of
  // those multiples, which is exact if it is below 2^53 * unit.
  double (*extract_multiples)(double* values, size_t count, double unit);
};
GBDT_DECLARE_KERNELS(MathKernels);

inline double portable_exp(double value) {
  get_kernels_for_isa<MathKernels, Isa::scalar>().exp(&value, 1);
  return value;
}

inline double portable_log(double value) {
  get_kernels_for_isa<MathKernels, Isa::scalar>().log(&value, 1);
  return value;
}

}  // namespace gbdt
