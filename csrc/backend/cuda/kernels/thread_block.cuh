// The programming model of the kernels.
//
// A kernel's body describes one thread block as a sequence of phases. Each phase is a call of
// for_each_thread(), and ends with a barrier. Code outside a phase must be the same for all
// threads, and must not write any memory or read shared memory. A value that a thread keeps from
// one phase to the next is a PerThread. The emulator in tests/cuda can therefore run a phase as a
// loop over the threads, in any order, without switching stacks.
#pragma once

#include <cuda_runtime.h>

#include "backend/cuda/device_api.hpp"
#include "simd/one_lane.hpp"

namespace gbdt::cuda {

#ifdef __CUDACC__
#define GBDT_DEVICE_NOINLINE __noinline__

// Calls phase(thread_index) in every thread of the block.
template <class Phase>
__device__ __forceinline__ void for_each_thread(const Phase& phase) {
  phase(threadIdx.x);
  __syncthreads();
}

template <class T>
class PerThread {
 public:
  __device__ T& operator[](uint32_t /*thread_index*/) { return value_; }

 private:
  T value_;
};

__device__ inline void* get_shared_memory() {
  extern __shared__ uint4 shared_memory[];
  return shared_memory;
}
#else
using emulator::for_each_thread;
using emulator::get_shared_memory;
using emulator::PerThread;
#endif

// The defaults of a kernel. Its run() takes the arguments and a reference to a Shared.
struct KernelDefaults {
  static constexpr uint32_t kThreadCount = kThreadsPerBlock;
  static constexpr uint32_t kMinBlocksPerMultiprocessor = 1;
  struct Shared {};
};

// A phase for a grid with one thread for each index below `count`.
template <class Body>
__device__ void for_each_index(size_t count, const Body& body) {
  for_each_thread([&](uint32_t thread) {
    const size_t index = size_t{blockIdx.x} * kThreadsPerBlock + thread;
    if (index < count) body(index);
  });
}

// CUDA's 64-bit atomic functions take this type, which differs from uint64_t on Linux.
using AtomicWord = unsigned long long;

// `address` must be in global memory. Returns the previous value.
template <class T>
__device__ T add_atomically(T* address, T value) {
  static_assert(sizeof(T) == sizeof(AtomicWord));
#ifdef __CUDACC__
  __builtin_assume(__isGlobal(address));  // an atomic on a generic address is slower
#endif
  return static_cast<T>(
      atomicAdd(reinterpret_cast<AtomicWord*>(address), static_cast<AtomicWord>(value)));
}

__device__ inline void store_max_atomically(uint64_t* address, uint64_t value) {
  atomicMax(reinterpret_cast<AtomicWord*>(address), static_cast<AtomicWord>(value));
}

struct BlockSumStorage {
  int64_t terms[kThreadsPerBlock];
};

// Two phases that add get_term(thread_index) of all threads to `*destination`.
template <class GetTerm>
__device__ void add_block_sum(BlockSumStorage& storage, int64_t* destination,
                              const GetTerm& get_term) {
  constexpr uint32_t kSummingThreads = 8;
  for_each_thread([&](uint32_t thread) { storage.terms[thread] = get_term(thread); });
  for_each_thread([&](uint32_t thread) {
    if (thread >= kSummingThreads) return;
    int64_t sum = 0;
    for (uint32_t i = thread; i < kThreadsPerBlock; i += kSummingThreads) sum += storage.terms[i];
    if (sum != 0) add_atomically(destination, sum);
  });
}

}  // namespace gbdt::cuda
