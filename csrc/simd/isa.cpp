#include "simd/isa.hpp"

#include <array>
#include <cstdlib>

#include "runtime/error.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace gbdt {
namespace {

constexpr std::array<std::string_view, 4> kIsaNames{"scalar", "baseline", "avx2", "avx512"};

#ifdef __x86_64__

bool has_all_bits(unsigned value, unsigned mask) { return (value & mask) == mask; }

// Returns the mask of the register sets that the operating system saves (XCR0). Requires OSXSAVE.
unsigned read_enabled_register_sets() {
  unsigned mask = 0;
  asm volatile("xgetbv" : "=a"(mask) : "c"(0) : "edx");
  return mask;
}

// Tests the processor features that begin.hpp enables. __builtin_cpu_supports would require the
// symbol __cpu_model, which zig's runtime library lacks.
Isa detect_widest_isa() {
  constexpr unsigned kAvxRegisterSets = 0x06;  // XMM and YMM
#ifdef __APPLE__
  constexpr unsigned kAvx512RegisterSets = 0;  // macOS enables them on first use
#else
  constexpr unsigned kAvx512RegisterSets = 0xe0;  // the mask registers and ZMM
#endif
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  __get_cpuid(1, &eax, &ebx, &ecx, &edx);
  if (!has_all_bits(ecx, bit_OSXSAVE | bit_AVX | bit_POPCNT)) return Isa::baseline;
  const unsigned register_sets = read_enabled_register_sets();
  const bool has_avx2 = has_all_bits(register_sets, kAvxRegisterSets) &&
                        __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 &&
                        has_all_bits(ebx, bit_AVX2 | bit_BMI | bit_BMI2);
  if (!has_avx2) return Isa::baseline;
  const bool has_avx512 =
      has_all_bits(register_sets, kAvx512RegisterSets) &&
      has_all_bits(ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL) &&
      has_all_bits(ecx, bit_AVX512VBMI | bit_AVX512VBMI2);
  return has_avx512 ? Isa::avx512 : Isa::avx2;
}

#else

Isa detect_widest_isa() { return Isa::baseline; }

#endif

Isa select_isa() {
  const Isa widest_isa = detect_widest_isa();
  const char* requested_name = std::getenv("GBDT_SIMD");
  if (requested_name == nullptr || *requested_name == '\0') return widest_isa;
  for (size_t index = 0; index < kIsaNames.size(); ++index) {
    if (kIsaNames[index] != requested_name) continue;
    const auto isa = static_cast<Isa>(index);
    if (isa <= widest_isa) return isa;
    throw_input_error("GBDT_SIMD=", requested_name,
                      ", but the widest instruction set that this processor supports is ",
                      get_isa_name(widest_isa));
  }
  throw_input_error("GBDT_SIMD=", requested_name,
                    " is not one of scalar, baseline, avx2 and avx512");
}

}  // namespace

Isa get_active_isa() {
  static const Isa isa = select_isa();
  return isa;
}

std::string_view get_isa_name(Isa isa) { return kIsaNames[static_cast<size_t>(isa)]; }

}  // namespace gbdt
