// The CPU, memory and cache resources that are available to this process.
#pragma once

#include <cstddef>
#include <string_view>

namespace gbdt {

// Returns the minimum of the affinity mask's size, the cgroup quota and OMP_NUM_THREADS. joblib and
// Dask set that variable to limit their worker processes.
size_t get_available_cpu_count();

// An `n_jobs` of 0 or -1 means every available CPU, -2 all but one, and so on.
size_t resolve_thread_count(long long n_jobs);

// Returns the minimum of the physical memory and the cgroup limit.
double get_memory_limit_bytes();

// Throws OutOfMemoryError, naming `purpose`, if `byte_count` exceeds get_memory_limit_bytes().
void require_memory(double byte_count, std::string_view purpose);

size_t get_l1_cache_bytes();

}  // namespace gbdt
