// Closes the instruction-set-specific region that begin.hpp opens.
#if defined(GBDT_TARGET_avx512) || defined(GBDT_TARGET_avx2)
#ifdef __clang__
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif
#endif
