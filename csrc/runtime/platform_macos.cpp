// The part of platform.hpp that is specific to macOS.
#ifdef __APPLE__

#include <fcntl.h>
#include <sys/sysctl.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <limits>

#include "runtime/platform.hpp"

namespace gbdt::platform {
namespace {

// Returns 0 if `name` does not exist. A 32-bit value fills the low bytes of the result.
uint64_t read_sysctl(const char* name) {
  uint64_t value = 0;
  size_t value_size = sizeof value;
  return sysctlbyname(name, &value, &value_size, nullptr, 0) == 0 ? value : 0;
}

}  // namespace

// /dev/stdout is a symlink to /dev/fd/1, which has the file type of the open file.
bool is_stream_path(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::canonical(path.parent_path(), error) == "/dev/fd";
}

bool reserve_file_space(int descriptor, size_t byte_count) {
  fstore_t request{};
  request.fst_flags = F_ALLOCATEALL;
  request.fst_posmode = F_PEOFPOSMODE;
  request.fst_length = static_cast<off_t>(byte_count);
  // Network file systems may not support preallocation.
  if (fcntl(descriptor, F_PREALLOCATE, &request) == -1 && errno != ENOTSUP) return false;
  return truncate_file(descriptor, byte_count);
}

// macOS has neither affinity masks nor containers.
size_t get_affinity_cpu_count() { return std::max<size_t>(read_sysctl("hw.activecpu"), 1); }

double read_cpu_quota() { return std::numeric_limits<double>::infinity(); }

double read_memory_limit_bytes() {
  const uint64_t byte_count = read_sysctl("hw.memsize");
  return byte_count > 0 ? static_cast<double>(byte_count) : std::numeric_limits<double>::infinity();
}

size_t read_l1_cache_bytes() { return read_sysctl("hw.l1dcachesize"); }

}  // namespace gbdt::platform

#endif
