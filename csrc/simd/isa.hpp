// Run-time dispatch on the instruction set (ISA).
//
// A file named *_kernels.cpp is compiled once for each ISA (see begin.hpp) and exports a table of
// function pointers. get_kernels<KernelTable>() returns the table of the active ISA. Results are
// bit-identical on every ISA: kernels use only operations that IEEE 754 rounds exactly, in a fixed
// order.
#pragma once

#include <cstdint>
#include <string_view>

namespace gbdt {

enum class Isa : uint8_t { scalar, baseline, avx2, avx512 };

// Returns the ISA that the GBDT_SIMD environment variable names, or else the widest supported one.
Isa get_active_isa();
std::string_view get_isa_name(Isa isa);

template <class KernelTable, Isa>
const KernelTable& get_kernels_for_isa();

template <class KernelTable>
const KernelTable& get_kernels() {
  static const KernelTable& table = []() -> const KernelTable& {
#ifdef __x86_64__
    if (get_active_isa() == Isa::avx512) return get_kernels_for_isa<KernelTable, Isa::avx512>();
    if (get_active_isa() == Isa::avx2) return get_kernels_for_isa<KernelTable, Isa::avx2>();
#endif
    if (get_active_isa() == Isa::baseline) return get_kernels_for_isa<KernelTable, Isa::baseline>();
    return get_kernels_for_isa<KernelTable, Isa::scalar>();
  }();
  return table;
}

}  // namespace gbdt

// clang-format off
#define GBDT_DECLARE_KERNELS(KernelTable)                                           \
  template <> const KernelTable& get_kernels_for_isa<KernelTable, Isa::scalar>();   \
  template <> const KernelTable& get_kernels_for_isa<KernelTable, Isa::baseline>(); \
  template <> const KernelTable& get_kernels_for_isa<KernelTable, Isa::avx2>();     \
  template <> const KernelTable& get_kernels_for_isa<KernelTable, Isa::avx512>()
// clang-format on
