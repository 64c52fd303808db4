// A CUDA device and its memory.
#pragma once

#include <memory>
#include <stdexcept>
#include <string_view>

#include "backend/cuda/device_api.hpp"

namespace gbdt::cuda {

// The CUDA library, the driver or the device is missing, unsupported or faulty.
class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A copyable handle. It is thread-safe.
class Device {
 public:
  // Loads libgbdt_cuda if necessary. Throws DeviceError unless the device is usable.
  explicit Device(int index);

  int index() const { return index_; }
  size_t multiprocessor_count() const { return properties_.multiprocessor_count; }
  size_t query_free_bytes() const;

  // Makes this the calling thread's device, and returns the functions that act on it.
  const DeviceApi& activate() const;
  // Throws DeviceError, which names `operation`, unless `status` is kSuccess.
  void check_status(Status status, std::string_view operation) const;

  // Throws OutOfMemoryError if the allocation fails. The memory is uninitialized.
  std::shared_ptr<void> allocate(size_t byte_count, bool is_pinned_host_memory) const;

  // Waits for the operations of `stream` first. It does not throw, so a destructor can call it.
  void destroy_stream(void* stream) const;

 private:
  const DeviceApi* api_;
  int index_;
  DeviceProperties properties_;
};

// An uninitialized array in device memory or in pinned host memory. Copies share their storage.
template <class T, bool IsPinnedHostMemory>
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Device& device, size_t size)
      : storage_(
            std::static_pointer_cast<T>(device.allocate(size * sizeof(T), IsPinnedHostMemory))),
        size_(size) {}

  T* data() const { return storage_.get(); }
  size_t size() const { return size_; }
  const std::shared_ptr<T>& storage() const { return storage_; }

  // Returns storage for at least `min_size` elements. Growing discards the contents.
  T* reserve(const Device& device, size_t min_size) {
    if (min_size > size_) {
      const size_t new_size = min_size > 2 * size_ ? min_size : 2 * size_;
      *this = {};
      *this = {device, new_size};
    }
    return data();
  }

 private:
  std::shared_ptr<T> storage_;
  size_t size_ = 0;
};

template <class T>
using DeviceBuffer = Buffer<T, false>;
using PinnedBuffer = Buffer<std::byte, true>;

}  // namespace gbdt::cuda
