#include "runtime/system_resources.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "runtime/error.hpp"
#include "runtime/platform.hpp"

namespace gbdt {

size_t get_available_cpu_count() {
  static const double quota = platform::read_cpu_quota();
  auto cpu_count =
      static_cast<size_t>(std::min(static_cast<double>(platform::get_affinity_cpu_count()), quota));
  if (const char* value = std::getenv("OMP_NUM_THREADS")) {
    const size_t thread_limit = std::strtoul(value, nullptr, 10);
    if (thread_limit > 0) cpu_count = std::min(cpu_count, thread_limit);
  }
  return cpu_count;
}

size_t resolve_thread_count(long long n_jobs) {
  if (n_jobs > 0) return n_jobs;
  const auto cpu_count = static_cast<long long>(get_available_cpu_count());
  return std::max(1LL, cpu_count + std::min(0LL, n_jobs + 1));
}

double get_memory_limit_bytes() {
  static const double limit = platform::read_memory_limit_bytes();
  return limit;
}

void require_memory(double byte_count, std::string_view purpose) {
  const double limit = get_memory_limit_bytes();
  if (byte_count <= limit) return;
  constexpr double kGibibyte = 1 << 30;
  throw OutOfMemoryError(concat(purpose, " needs about ", std::ceil(byte_count / kGibibyte),
                                " GiB of memory, but this process is limited to ",
                                std::round(10 * limit / kGibibyte) / 10, " GiB"));
}

size_t get_l1_cache_bytes() {
  static const size_t cache_bytes = platform::read_l1_cache_bytes();
  if (cache_bytes > 0) return cache_bytes;
#ifdef __aarch64__
  return size_t{64} << 10;
#else
  return size_t{32} << 10;
#endif
}

}  // namespace gbdt
