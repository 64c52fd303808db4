// Runs a test on the kernels of each instruction set.
#pragma once

#include <doctest/doctest.h>

#include <string>

#include "simd/isa.hpp"

namespace gbdt::testing {

// Calls visit(kernels) for each ISA up to the active one.
template <class KernelTable, class Visit>
void for_each_supported_kernel_table(const Visit& visit) {
  const auto visit_isa = [&]<Isa kIsa>() {
    if (kIsa > get_active_isa()) return;
    INFO("ISA: ", std::string(get_isa_name(kIsa)));
    visit(get_kernels_for_isa<KernelTable, kIsa>());
  };
  visit_isa.template operator()<Isa::scalar>();
  visit_isa.template operator()<Isa::baseline>();
#ifdef __x86_64__
  visit_isa.template operator()<Isa::avx2>();
  visit_isa.template operator()<Isa::avx512>();
#endif
}

}  // namespace gbdt::testing
