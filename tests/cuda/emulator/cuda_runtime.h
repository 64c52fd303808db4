// Replaces the CUDA runtime, so that a C++ compiler can build csrc/backend/cuda/kernels/library.cu
// into a libgbdt_cuda that runs the real kernels on the CPU.
//
// It is stricter than a device wherever that is cheap:
// - Blocks, and the threads of each phase, run in a different random order every time, so a missing
//   barrier or a dependence on the order of atomics changes the result.
// - Memory starts as garbage, and each allocation is one malloc, which AddressSanitizer can check.
// - Operations run only when their stream is synchronized, so a missing synchronization shows.
// - A copy must be between one device allocation and one pinned allocation.
//
// Environment variables simulate faults: GBDT_EMULATOR_DRIVER_VERSION, GBDT_EMULATOR_MEMORY_BYTES,
// GBDT_EMULATOR_COMPUTE_CAPABILITY and GBDT_EMULATOR_FAULTY_SQRT.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <random>
#include <vector>

#define __global__
#define __device__
#define __grid_constant__
#define __launch_bounds__(...)
#define GBDT_DEVICE_NOINLINE
#define CUDART_VERSION 13000

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorMemoryAllocation,
  cudaErrorUnsupportedPtxVersion = 222
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };
enum cudaDeviceAttr {
  cudaDevAttrComputeCapabilityMajor,
  cudaDevAttrComputeCapabilityMinor,
  cudaDevAttrMultiProcessorCount
};

struct dim3 {
  explicit dim3(uint32_t size = 0) : x(size) {}
  uint32_t x;
};

using cudaStream_t = std::vector<std::function<void()>>*;

inline dim3 blockIdx;

namespace emulator {

inline constexpr uint32_t kMaxThreadCount = 1024;
inline constexpr size_t kDefaultSharedBytes = 48 << 10;
inline constexpr size_t kMaxSharedBytes = 99 << 10;  // of compute capability 8.6
inline constexpr int kGarbageByte = 0xCD;

struct Allocation {
  size_t byte_count;
  bool is_pinned;
};

// The mutex guards everything, so kernels of different streams never overlap.
inline std::mutex mutex;
inline std::list<std::vector<std::function<void()>>> streams;
inline std::map<const std::byte*, Allocation> allocations;
inline size_t allocated_device_bytes = 0;
inline std::map<void (*)(), size_t> shared_byte_limits;
inline std::minstd_rand random_engine;
inline uint32_t block_thread_count = 0;
inline void* shared_memory = nullptr;

inline int64_t read_setting(const char* name, int64_t default_value) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtoll(text, nullptr, 10) : default_value;
}

inline size_t get_memory_bytes() {
  return read_setting("GBDT_EMULATOR_MEMORY_BYTES", int64_t{8} << 30);
}

// The thread count is a power of two, so an odd step visits every thread.
template <class Phase>
void for_each_thread(const Phase& phase) {
  const uint32_t thread_count = block_thread_count;
  const uint32_t first = random_engine();
  const uint32_t step = random_engine() | 1;
  for (uint32_t i = 0; i < thread_count; ++i) phase((first + i * step) & (thread_count - 1));
}

template <class T>
class PerThread {
 public:
  T& operator[](uint32_t thread_index) { return values_[thread_index]; }

 private:
  T values_[kMaxThreadCount];
};

inline void* get_shared_memory() { return shared_memory; }

inline void run_operations(cudaStream_t stream) {
  for (const auto& operation : *stream) operation();
  stream->clear();
}

inline bool is_allocated(const void* address, size_t byte_count, bool is_pinned) {
  const auto* begin = static_cast<const std::byte*>(address);
  const auto next = allocations.upper_bound(begin);
  if (next == allocations.begin()) return false;
  const auto& [base, allocation] = *std::prev(next);
  return allocation.is_pinned == is_pinned && begin + byte_count <= base + allocation.byte_count;
}

inline cudaError_t allocate(void** address, size_t byte_count, bool is_pinned) {
  const std::scoped_lock lock(mutex);
  if (!is_pinned && allocated_device_bytes + byte_count > get_memory_bytes())
    return cudaErrorMemoryAllocation;
  *address = std::memset(std::malloc(byte_count), kGarbageByte, byte_count);
  allocations[static_cast<std::byte*>(*address)] = {byte_count, is_pinned};
  allocated_device_bytes += is_pinned ? 0 : byte_count;
  return cudaSuccess;
}

// Like cudaFree, it waits for every stream.
inline cudaError_t deallocate(void* address, bool is_pinned) {
  const std::scoped_lock lock(mutex);
  for (auto& stream : streams) run_operations(&stream);
  const auto entry = allocations.find(static_cast<std::byte*>(address));
  if (entry == allocations.end() || entry->second.is_pinned != is_pinned) std::abort();
  allocated_device_bytes -= is_pinned ? 0 : entry->second.byte_count;
  allocations.erase(entry);
  std::free(address);
  return cudaSuccess;
}

template <class Arguments>
void run_grid(void (*kernel)(Arguments), const Arguments& arguments, uint32_t block_count,
              uint32_t thread_count, size_t shared_bytes) {
  std::vector<uint32_t> block_order(block_count);
  std::iota(block_order.begin(), block_order.end(), 0);
  std::shuffle(block_order.begin(), block_order.end(), random_engine);
  const auto storage = std::make_unique_for_overwrite<std::byte[]>(shared_bytes);
  shared_memory = storage.get();
  block_thread_count = thread_count;
  for (const uint32_t block : block_order) {
    std::memset(shared_memory, kGarbageByte, shared_bytes);
    blockIdx.x = block;
    kernel(arguments);
  }
}

}  // namespace emulator

namespace gbdt::cuda {

using std::isfinite;
using std::ldexp;

inline double sqrt(double value) {
  static const bool is_faulty = emulator::read_setting("GBDT_EMULATOR_FAULTY_SQRT", 0) != 0;
  return is_faulty ? std::sqrt(static_cast<float>(value)) : std::sqrt(value);
}

}  // namespace gbdt::cuda

template <class T>
T atomicAdd(T* address, T value) {
  const T previous = *address;
  *address += value;
  return previous;
}

template <class T>
T atomicMax(T* address, T value) {
  const T previous = *address;
  *address = std::max(previous, value);
  return previous;
}

inline const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorMemoryAllocation ? "out of memory" : "invalid argument";
}

inline cudaError_t cudaDriverGetVersion(int* version) {
  *version = emulator::read_setting("GBDT_EMULATOR_DRIVER_VERSION", CUDART_VERSION);
  return cudaSuccess;
}

inline cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

inline cudaError_t cudaSetDevice(int index) {
  return index == 0 ? cudaSuccess : cudaErrorInvalidValue;
}

inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*index*/) {
  const int64_t capability = emulator::read_setting("GBDT_EMULATOR_COMPUTE_CAPABILITY", 80);
  const int64_t values[] = {capability / 10, capability % 10, 2};
  *value = static_cast<int>(values[attribute]);
  return cudaSuccess;
}

inline cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  const std::scoped_lock lock(emulator::mutex);
  *total_bytes = emulator::get_memory_bytes();
  *free_bytes = *total_bytes - std::min(*total_bytes, emulator::allocated_device_bytes);
  return cudaSuccess;
}

inline cudaError_t cudaMalloc(void** address, size_t byte_count) {
  return emulator::allocate(address, byte_count, false);
}
inline cudaError_t cudaMallocHost(void** address, size_t byte_count) {
  return emulator::allocate(address, byte_count, true);
}
inline cudaError_t cudaFree(void* address) { return emulator::deallocate(address, false); }
inline cudaError_t cudaFreeHost(void* address) { return emulator::deallocate(address, true); }

inline cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  const std::scoped_lock lock(emulator::mutex);
  *stream = &emulator::streams.emplace_back();
  return cudaSuccess;
}

inline cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const std::scoped_lock lock(emulator::mutex);
  emulator::streams.remove_if([&](const auto& other) { return &other == stream; });
  return cudaSuccess;
}

inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const std::scoped_lock lock(emulator::mutex);
  emulator::run_operations(stream);
  return cudaSuccess;
}

inline cudaError_t cudaMemcpyAsync(void* destination, const void* source, size_t byte_count,
                                   cudaMemcpyKind direction, cudaStream_t stream) {
  const std::scoped_lock lock(emulator::mutex);
  if (!emulator::is_allocated(destination, byte_count, direction == cudaMemcpyDeviceToHost) ||
      !emulator::is_allocated(source, byte_count, direction == cudaMemcpyHostToDevice))
    return cudaErrorInvalidValue;
  stream->emplace_back([=] { std::memcpy(destination, source, byte_count); });
  return cudaSuccess;
}

inline cudaError_t cudaMemsetAsync(void* destination, int value, size_t byte_count,
                                   cudaStream_t stream) {
  const std::scoped_lock lock(emulator::mutex);
  if (!emulator::is_allocated(destination, byte_count, false)) return cudaErrorInvalidValue;
  stream->emplace_back([=] { std::memset(destination, value, byte_count); });
  return cudaSuccess;
}

template <class Arguments>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Arguments), cudaFuncAttribute, size_t byte_count) {
  const std::scoped_lock lock(emulator::mutex);
  if (byte_count > emulator::kMaxSharedBytes) return cudaErrorInvalidValue;
  emulator::shared_byte_limits[reinterpret_cast<void (*)()>(kernel)] = byte_count;
  return cudaSuccess;
}

template <class Arguments>
cudaError_t cudaLaunchKernel(void (*kernel)(Arguments), dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  const std::scoped_lock lock(emulator::mutex);
  const size_t shared_byte_limit =
      emulator::shared_byte_limits
          .try_emplace(reinterpret_cast<void (*)()>(kernel), emulator::kDefaultSharedBytes)
          .first->second;
  if (grid.x == 0 || block.x > emulator::kMaxThreadCount || (block.x & (block.x - 1)) != 0 ||
      shared_bytes > shared_byte_limit)
    return cudaErrorInvalidValue;
  stream->emplace_back([=, copied_arguments = *static_cast<const Arguments*>(arguments[0])] {
    emulator::run_grid(kernel, copied_arguments, grid.x, block.x, shared_bytes);
  });
  return cudaSuccess;
}
