// libgbdt_cuda: implements DeviceApi with the CUDA runtime.
#include <cuda_runtime.h>

#include "backend/cuda/kernels/metric_kernels.cuh"
#include "backend/cuda/kernels/row_kernels.cuh"
#include "backend/cuda/kernels/split_kernels.cuh"
#include "backend/cuda/kernels/table_kernels.cuh"

namespace gbdt::cuda {
namespace {

static_assert(kSuccess == cudaSuccess && kOutOfMemory == cudaErrorMemoryAllocation);
static_assert(kUnsupportedPtxVersion == cudaErrorUnsupportedPtxVersion);

template <class Kernel>
__global__ void __launch_bounds__(Kernel::kThreadCount, Kernel::kMinBlocksPerMultiprocessor)
    run_kernel(const __grid_constant__ typename Kernel::Arguments arguments) {
  Kernel::run(arguments, *static_cast<typename Kernel::Shared*>(get_shared_memory()));
}

template <class Kernel>
cudaError_t launch_kernel(const void* arguments, size_t argument_bytes, uint32_t block_count,
                          cudaStream_t stream) {
  constexpr size_t kDefaultMaxSharedBytes = 48 << 10;
  constexpr size_t kSharedBytes = sizeof(typename Kernel::Shared);
  if (argument_bytes != sizeof(typename Kernel::Arguments)) return cudaErrorInvalidValue;
  if constexpr (kSharedBytes > kDefaultMaxSharedBytes) {
    const cudaError_t status = cudaFuncSetAttribute(
        run_kernel<Kernel>, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes);
    if (status != cudaSuccess) return status;
  }
  void* argument_addresses[] = {const_cast<void*>(arguments)};
  return cudaLaunchKernel(run_kernel<Kernel>, dim3(block_count), dim3(Kernel::kThreadCount),
                          argument_addresses, kSharedBytes, stream);
}

template <class Kernel, class... OtherKernels>
Status launch_by_id(KernelId id, const void* arguments, size_t argument_bytes, uint32_t block_count,
                    void* stream) {
  if (id == Kernel::Arguments::kKernel) {
    return launch_kernel<Kernel>(arguments, argument_bytes, block_count,
                                 static_cast<cudaStream_t>(stream));
  }
  if constexpr (sizeof...(OtherKernels) > 0) {
    return launch_by_id<OtherKernels...>(id, arguments, argument_bytes, block_count, stream);
  } else {
    return cudaErrorInvalidValue;
  }
}

const char* get_error_string(Status status) {
  return cudaGetErrorString(static_cast<cudaError_t>(status));
}

CudaVersions get_versions() {
  CudaVersions versions{.driver = 0, .runtime = CUDART_VERSION};
  if (cudaDriverGetVersion(&versions.driver) != cudaSuccess) versions.driver = 0;
  return versions;
}

Status get_device_count(int* count) { return cudaGetDeviceCount(count); }

Status get_properties(int device_index, DeviceProperties* properties) {
  cudaError_t status = cudaSuccess;
  const auto query_attribute = [&](int& value, cudaDeviceAttr attribute) {
    if (status == cudaSuccess) status = cudaDeviceGetAttribute(&value, attribute, device_index);
  };
  query_attribute(properties->compute_capability_major, cudaDevAttrComputeCapabilityMajor);
  query_attribute(properties->compute_capability_minor, cudaDevAttrComputeCapabilityMinor);
  query_attribute(properties->multiprocessor_count, cudaDevAttrMultiProcessorCount);
  return status;
}

Status select_device(int device_index) { return cudaSetDevice(device_index); }

Status get_free_memory(size_t* byte_count) {
  size_t total_bytes = 0;
  return cudaMemGetInfo(byte_count, &total_bytes);
}

Status allocate(void** address, size_t byte_count, bool is_pinned_host_memory) {
  return is_pinned_host_memory ? cudaMallocHost(address, byte_count)
                               : cudaMalloc(address, byte_count);
}

Status deallocate(void* address, bool is_pinned_host_memory) {
  return is_pinned_host_memory ? cudaFreeHost(address) : cudaFree(address);
}

// Such a stream waits for the legacy default stream, on which DLPack producers publish arrays.
Status create_stream(void** stream) {
  cudaStream_t handle = nullptr;
  const cudaError_t status = cudaStreamCreate(&handle);
  *stream = handle;
  return status;
}

Status destroy_stream(void* stream) { return cudaStreamDestroy(static_cast<cudaStream_t>(stream)); }

template <cudaMemcpyKind Direction>
Status copy_bytes(void* destination, const void* source, size_t byte_count, void* stream) {
  return cudaMemcpyAsync(destination, source, byte_count, Direction,
                         static_cast<cudaStream_t>(stream));
}

Status fill_zero(void* destination, size_t byte_count, void* stream) {
  return cudaMemsetAsync(destination, 0, byte_count, static_cast<cudaStream_t>(stream));
}

Status synchronize(void* stream) {
  return cudaStreamSynchronize(static_cast<cudaStream_t>(stream));
}

}  // namespace
}  // namespace gbdt::cuda

extern "C" __attribute__((visibility("default"))) const gbdt::cuda::DeviceApi* gbdt_cuda_get_api() {
  using namespace gbdt::cuda;
  static constexpr DeviceApi kApi{
      .version = kDeviceApiVersion,
      .get_error_string = get_error_string,
      .get_versions = get_versions,
      .get_device_count = get_device_count,
      .get_properties = get_properties,
      .select_device = select_device,
      .get_free_memory = get_free_memory,
      .allocate = allocate,
      .deallocate = deallocate,
      .create_stream = create_stream,
      .destroy_stream = destroy_stream,
      .copy_to_device = copy_bytes<cudaMemcpyHostToDevice>,
      .copy_to_host = copy_bytes<cudaMemcpyDeviceToHost>,
      .fill_zero = fill_zero,
      .launch = launch_by_id<MapToBinsKernel, GatherValuesKernel, GroupBinsKernel, PredictKernel,
                             ComputeLogNormalizersKernel, GatherGradientsKernel, SampleRowsKernel,
                             QuantizeGradientsKernel, SumMetricKernel, PartitionRowsKernel,
                             ClearHistogramsKernel, BuildHistogramsKernel,
                             AccumulateHistogramsKernel, PrepareScansKernel, ScanSplitsKernel,
                             GatherBestFeaturesKernel, SumLeavesKernel, AddTreeKernel>,
      .synchronize = synchronize};
  return &kApi;
}
