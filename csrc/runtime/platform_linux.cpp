// The part of platform.hpp that is specific to Linux.
#ifdef __linux__

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <limits>
#include <locale>
#include <thread>
#include <vector>

#include "runtime/error.hpp"
#include "runtime/platform.hpp"

namespace gbdt::platform {
namespace {

// Returns the leading numbers in a cgroup file. "max" and -1, which both mean no limit, end the
// list.
std::vector<double> read_limits(const std::string& path) {
  std::ifstream file(path);
  file.imbue(std::locale::classic());
  std::vector<double> limits;
  for (double limit = 0; file >> limit && limit > 0;) limits.push_back(limit);
  return limits;
}

// Returns the directories of this process's cgroup and of its ancestors, whose limits all apply.
std::vector<std::string> find_cgroup_directories(const std::string& controller) {
  std::vector<std::string> directories;
  std::ifstream file("/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {  // id:controllers:path
    const size_t first_colon = line.find(':');
    const size_t second_colon = line.find(':', first_colon + 1);
    if (second_colon == std::string::npos) continue;
    const std::string controllers =
        concat(',', line.substr(first_colon + 1, second_colon - first_colon - 1), ',');
    const bool is_v2 = controllers == ",,";
    if (!is_v2 && controllers.find(concat(',', controller, ',')) == std::string::npos) continue;
    const std::string path = line.substr(second_colon + 1) + '/';
    for (size_t end = 0; end < path.size(); ++end) {
      if (path[end] != '/') continue;
      directories.push_back(
          concat("/sys/fs/cgroup/", is_v2 ? "" : controller, path.substr(0, end + 1)));
    }
  }
  return directories;
}

}  // namespace

// A symlink in /proc denotes an open descriptor. /dev/stdout points to one.
bool is_stream_path(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::is_symlink(path, error) &&
         std::filesystem::canonical(path.parent_path()).native().starts_with("/proc/");
}

bool reserve_file_space(int descriptor, size_t byte_count) {
  errno = posix_fallocate(descriptor, 0, static_cast<off_t>(byte_count));
  return errno == 0;
}

double read_cpu_quota() {
  double cpu_count = std::numeric_limits<double>::infinity();
  for (const std::string& directory : find_cgroup_directories("cpu")) {
    std::vector<double> limits = read_limits(directory + "cpu.max");  // the quota, then its period
    for (const char* name : {"cpu.cfs_quota_us", "cpu.cfs_period_us"}) {
      for (const double limit : read_limits(directory + name)) limits.push_back(limit);
    }
    if (limits.size() == 2) cpu_count = std::min(cpu_count, std::ceil(limits[0] / limits[1]));
  }
  return cpu_count;
}

double read_memory_limit_bytes() {
  double max_bytes =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  for (const std::string& directory : find_cgroup_directories("memory")) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      for (const double limit : read_limits(directory + name))
        max_bytes = std::min(max_bytes, limit);
    }
  }
  return max_bytes;
}

size_t get_affinity_cpu_count() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
  return std::max(1U, std::thread::hardware_concurrency());
}

size_t read_l1_cache_bytes() {
#ifdef _SC_LEVEL1_DCACHE_SIZE
  return std::max(0L, sysconf(_SC_LEVEL1_DCACHE_SIZE));
#else
  return 0;
#endif
}

}  // namespace gbdt::platform

#endif
