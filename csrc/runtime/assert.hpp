// GBDT_ASSERT checks an internal invariant. It is active if GBDT_ASSERTIONS is defined, as in the
// sanitizer builds, and otherwise it only compiles its condition. Invalid input must never reach an
// assertion: that is an InputError.
#pragma once

#include <cstdio>
#include <cstdlib>

namespace gbdt {

[[noreturn]] inline void abort_on_assertion(const char* condition, const char* file, int line) {
  (void)std::fprintf(stderr, "%s:%d: assertion failed: %s\n", file, line, condition);
  std::abort();
}

}  // namespace gbdt

#ifdef GBDT_ASSERTIONS
#define GBDT_ASSERT(condition) \
  ((condition) ? void() : ::gbdt::abort_on_assertion(#condition, __FILE__, __LINE__))
#else
#define GBDT_ASSERT(condition) void(sizeof(!(condition)))
#endif
