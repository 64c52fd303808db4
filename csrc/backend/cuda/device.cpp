#include "backend/cuda/device.hpp"

#include <string>

#include "runtime/error.hpp"
#include "runtime/platform.hpp"
#include "runtime/shared_library.hpp"

namespace gbdt::cuda {
namespace {

constexpr int kMinComputeCapability = 8;  // the histogram kernel needs 96 KB of shared memory
constexpr size_t kBytesPerMegabyte = 1'000'000;

const DeviceApi& load_device_api() {
  const std::optional<std::string> path = platform::read_environment_variable("GBDT_CUDA_LIBRARY");
  const platform::LoadedSymbol symbol = platform::load_symbol(
      path ? *path : find_companion_library("libgbdt_cuda.so"), kDeviceApiSymbol);
  if (symbol.address == nullptr) {
    throw DeviceError(concat("device='cuda' needs libgbdt_cuda, which could not be loaded (",
                             symbol.error_message,
                             "). It is built only if nvcc is on PATH: reinstall gbdt with the CUDA "
                             "toolkit present, or set device='cpu'"));
  }
  const DeviceApi& api = *reinterpret_cast<const DeviceApi* (*)()>(symbol.address)();
  if (api.version != kDeviceApiVersion)
    throw DeviceError("libgbdt_cuda is from another version of gbdt: reinstall gbdt");
  return api;
}

// Only a successful load is cached.
const DeviceApi& get_device_api() {
  static const DeviceApi& api = load_device_api();
  return api;
}

std::string format_cuda_version(int version) {
  return concat(version / 1000, '.', version % 1000 / 10);
}

[[noreturn]] void throw_old_driver_error(CudaVersions versions) {
  throw DeviceError(concat("the NVIDIA driver is too old: it supports CUDA ",
                           format_cuda_version(versions.driver), ", and gbdt was built with CUDA ",
                           format_cuda_version(versions.runtime),
                           ". Upgrade the driver, or rebuild gbdt with an older nvcc"));
}

// A driver runs the machine code of every runtime of its major version.
void check_driver(CudaVersions versions) {
  if (versions.driver == 0) {
    throw DeviceError(
        "device='cuda' needs an NVIDIA driver, and none is installed: install one, or set "
        "device='cpu'");
  }
  if (versions.driver / 1000 < versions.runtime / 1000) throw_old_driver_error(versions);
}

}  // namespace

Device::Device(int index) : api_(&get_device_api()), index_(index) {
  check_driver(api_->get_versions());
  int device_count = 0;
  check_status(api_->get_device_count(&device_count), "initialization");
  if (index >= device_count) {
    throw DeviceError(concat("device='cuda:", index,
                             "' does not exist: the number of visible CUDA devices is ",
                             device_count));
  }
  check_status(api_->get_properties(index, &properties_), "initialization");
  if (properties_.compute_capability_major < kMinComputeCapability) {
    throw DeviceError(concat("CUDA device ", index, " has compute capability ",
                             properties_.compute_capability_major, '.',
                             properties_.compute_capability_minor, ", and gbdt needs at least ",
                             kMinComputeCapability, ".0"));
  }
}

size_t Device::query_free_bytes() const {
  size_t byte_count = 0;
  check_status(activate().get_free_memory(&byte_count), "a memory query");
  return byte_count;
}

const DeviceApi& Device::activate() const {
  check_status(api_->select_device(index_), "initialization");
  return *api_;
}

void Device::check_status(Status status, std::string_view operation) const {
  if (status == kSuccess) return;
  if (status == kUnsupportedPtxVersion) throw_old_driver_error(api_->get_versions());
  throw DeviceError(concat("CUDA device ", index_, " failed in ", operation, ": ",
                           api_->get_error_string(status)));
}

void Device::destroy_stream(void* stream) const {
  api_->select_device(index_);
  api_->synchronize(stream);
  api_->destroy_stream(stream);
}

std::shared_ptr<void> Device::allocate(size_t byte_count, bool is_pinned_host_memory) const {
  if (byte_count == 0) return nullptr;
  void* address = nullptr;
  const Status status = activate().allocate(&address, byte_count, is_pinned_host_memory);
  if (status == kOutOfMemory && !is_pinned_host_memory) {
    throw OutOfMemoryError(
        concat("CUDA device ", index_,
               " has too little memory: ", (byte_count - 1) / kBytesPerMegabyte + 1,
               " MB more are needed, and ", query_free_bytes() / kBytesPerMegabyte,
               " MB are free. Use fewer rows or columns, or set device='cpu'"));
  }
  check_status(status, "an allocation");
  // A deleter must not throw. The next call on the device reports any failure.
  return {address, [api = api_, index = index_, is_pinned_host_memory](void* allocation) {
            api->select_device(index);
            api->deallocate(allocation, is_pinned_host_memory);
          }};
}

}  // namespace gbdt::cuda
