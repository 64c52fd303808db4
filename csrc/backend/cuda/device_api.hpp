// The interface of libgbdt_cuda, the only binary that contains CUDA code.
//
// That library has the kernels and a thin wrapper of the CUDA runtime, and uses no symbol of the
// core. Every decision is made by the host code in this directory, which any C++ compiler builds.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gbdt::cuda {

// Increment it with every change to this file or to the arguments of a kernel.
inline constexpr int kDeviceApiVersion = 1;
inline constexpr const char* kDeviceApiSymbol = "gbdt_cuda_get_api";

// Each kernel takes one struct of arguments, whose `kKernel` member names it. Every pointer in such
// a struct is a device pointer.
enum class KernelId : uint8_t {
  map_to_bins,
  gather_values,
  group_bins,
  predict,
  compute_log_normalizers,
  gather_gradients,
  sample_rows,
  quantize_gradients,
  sum_metric,
  partition_rows,
  clear_histograms,
  build_histograms,
  accumulate_histograms,
  prepare_scans,
  scan_splits,
  gather_best_features,
  sum_leaves,
  add_tree,
};

inline constexpr uint32_t kThreadsPerBlock = 256;  // unless a kernel specifies another number
inline constexpr uint32_t kRowsPerThread = 8;
inline constexpr uint32_t kTileRows = kThreadsPerBlock * kRowsPerThread;

using Status = int;  // a cudaError_t
inline constexpr Status kSuccess = 0;
inline constexpr Status kOutOfMemory = 2;
inline constexpr Status kUnsupportedPtxVersion = 222;

// A version is 1000 * major + 10 * minor.
struct CudaVersions {
  int driver = 0;  // the highest version that the driver supports, or 0 if there is no driver
  int runtime = 0;
};

struct DeviceProperties {
  int compute_capability_major = 0;
  int compute_capability_minor = 0;
  int multiprocessor_count = 0;
};

// The functions after select_device() act on the device that the calling thread has selected. Those
// that take a `stream` are asynchronous, and their host pointers must be pinned.
struct DeviceApi {
  int version;
  const char* (*get_error_string)(Status status);
  CudaVersions (*get_versions)();
  Status (*get_device_count)(int* count);
  Status (*get_properties)(int device_index, DeviceProperties* properties);
  Status (*select_device)(int device_index);
  Status (*get_free_memory)(size_t* byte_count);
  Status (*allocate)(void** address, size_t byte_count, bool is_pinned_host_memory);
  Status (*deallocate)(void* address, bool is_pinned_host_memory);
  Status (*create_stream)(void** stream);
  Status (*destroy_stream)(void* stream);
  Status (*copy_to_device)(void* destination, const void* source, size_t byte_count, void* stream);
  Status (*copy_to_host)(void* destination, const void* source, size_t byte_count, void* stream);
  Status (*fill_zero)(void* destination, size_t byte_count, void* stream);
  Status (*launch)(KernelId kernel, const void* arguments, size_t argument_bytes,
                   uint32_t block_count, void* stream);
  Status (*synchronize)(void* stream);
};

}  // namespace gbdt::cuda
