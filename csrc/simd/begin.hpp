// Opens the part of a kernel file that is compiled for one instruction set, GBDT_TARGET; end.hpp
// closes it. Include it after every other header except the *_inl.hpp headers, and put the code in
// namespace gbdt::GBDT_TARGET::GBDT_FILE_ID. The unity build defines GBDT_FILE_ID differently for
// each file, so the private names of two kernel files cannot collide.
//
// The instruction set is enabled by a pragma. A compiler flag would also apply to the inline
// functions of shared headers, and the linker might keep that copy for a processor that cannot run
// it.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "simd/isa.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define GBDT_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define GBDT_ENABLE(features) \
  GBDT_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#else
#define GBDT_ENABLE(features) GBDT_PRAGMA(GCC push_options) GBDT_PRAGMA(GCC target(features))
#endif

#if defined(GBDT_TARGET_avx512)
GBDT_ENABLE("avx2,bmi,bmi2,popcnt,avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,avx512vbmi2")
#define GBDT_VECTOR_BYTES 64
#define GBDT_PRIMITIVES "simd/avx512.hpp"
#elif defined(GBDT_TARGET_avx2)
GBDT_ENABLE("avx2,bmi,bmi2,popcnt")
#define GBDT_VECTOR_BYTES 32
#define GBDT_PRIMITIVES "simd/avx2.hpp"
#elif defined(GBDT_TARGET_baseline)
#define GBDT_VECTOR_BYTES 16
#define GBDT_PRIMITIVES "simd/baseline.hpp"
#else
#define GBDT_VECTOR_BYTES 1
#define GBDT_PRIMITIVES "simd/scalar.hpp"
#endif

#define GBDT_HOST_DEVICE  // see one_lane.hpp

// clang-format off
#include "simd/vector.hpp"
#include GBDT_PRIMITIVES
#include "simd/algorithms.hpp"
#include "simd/math_inl.hpp"
// clang-format on

// Use after end.hpp. Exports the file's kTable as this instruction set's kernel table.
#define GBDT_EXPORT_KERNELS(KernelTable)                                   \
  template <>                                                              \
  const gbdt::KernelTable&                                                 \
  gbdt::get_kernels_for_isa<gbdt::KernelTable, gbdt::Isa::GBDT_TARGET>() { \
    return gbdt::GBDT_TARGET::GBDT_FILE_ID::kTable;                        \
  }
