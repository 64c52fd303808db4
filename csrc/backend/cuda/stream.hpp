// An ordered queue of asynchronous device operations, with the pinned memory for its transfers.
#pragma once

#include <array>
#include <functional>
#include <span>
#include <type_traits>
#include <vector>

#include "backend/cuda/device.hpp"
#include "runtime/thread_pool.hpp"

namespace gbdt::cuda {

// It is not thread-safe. Different streams may be used concurrently.
class Stream {
 public:
  explicit Stream(const Device& device);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  const Device& device() const { return device_; }

  // Returns a device copy of `values` for the kernels that are launched before the next call of
  // synchronize() or read(). All arrays that are staged before a launch share one transfer.
  template <class Range>
  auto stage(const Range& values) {
    using Value = std::ranges::range_value_t<Range>;
    static_assert(std::is_trivially_copyable_v<Value>);
    return static_cast<const Value*>(stage_bytes(std::as_bytes(std::span(values))));
  }

  // Does nothing if `block_count` is 0.
  template <class Arguments>
  void launch(const Arguments& arguments, size_t block_count) {
    static_assert(std::is_trivially_copyable_v<Arguments>);
    launch_kernel(Arguments::kKernel, &arguments, sizeof arguments, block_count);
  }

  template <class T>
  void fill_zero(T* destination, size_t count) {
    fill_zero_bytes(destination, count * sizeof(T));
  }

  // Synchronizes, and returns a host copy that is valid until the next read().
  template <class T>
  std::span<T> read(const T* source, size_t count) {
    return {static_cast<T*>(read_bytes(source, count * sizeof(T))), count};
  }

  void synchronize();

  // The functions below transfer a column-major matrix without padding, and wait for completion.
  // The threads of `pool` call copy(column, rows, pinned_values) for disjoint parts of it.
  struct MatrixShape {
    size_t row_count;
    size_t column_count;
  };

  template <class T, class Copy>
  void upload_matrix(T* destination, MatrixShape shape, ThreadPool& pool, const Copy& copy) {
    upload_elements(destination, sizeof(T), shape, pool, erase_type<T>(copy));
  }

  template <class T, class Copy>
  void download_matrix(const T* source, MatrixShape shape, ThreadPool& pool, const Copy& copy) {
    download_elements(source, sizeof(T), shape, pool, erase_type<T>(copy));
  }

  template <class T>
  void upload(T* destination, std::span<const T> values, ThreadPool& pool) {
    upload_matrix(destination, {values.size(), 1}, pool, [&](size_t, IndexRange rows, T* out) {
      std::copy_n(&values[rows.begin], rows.size(), out);
    });
  }

  template <class T>
  void download(const T* source, std::span<T> out, ThreadPool& pool) {
    download_matrix(source, {out.size(), 1}, pool, [&](size_t, IndexRange rows, const T* values) {
      std::copy_n(values, rows.size(), &out[rows.begin]);
    });
  }

  // Returns a device copy of `values` that the caller owns.
  template <class Range>
  auto make_device_copy(const Range& values, ThreadPool& pool) {
    using Value = std::ranges::range_value_t<Range>;
    DeviceBuffer<Value> buffer(device_, values.size());
    upload(buffer.data(), std::span<const Value>(values), pool);
    return buffer;
  }

 private:
  using CopyFunction = std::function<void(size_t column, IndexRange rows, std::byte* values)>;

  struct StagingArea {
    PinnedBuffer host;
    DeviceBuffer<std::byte> device;
  };

  template <class T, class Copy>
  static CopyFunction erase_type(const Copy& copy) {
    return [&copy](size_t column, IndexRange rows, std::byte* values) {
      copy(column, rows, reinterpret_cast<T*>(values));
    };
  }

  const void* stage_bytes(std::span<const std::byte> bytes);
  void flush_staged_bytes();
  void launch_kernel(KernelId kernel, const void* arguments, size_t argument_bytes,
                     size_t block_count);
  void fill_zero_bytes(void* destination, size_t byte_count);
  void* read_bytes(const void* source, size_t byte_count);
  void upload_elements(void* destination, size_t element_bytes, MatrixShape shape, ThreadPool& pool,
                       const CopyFunction& copy);
  void download_elements(const void* source, size_t element_bytes, MatrixShape shape,
                         ThreadPool& pool, const CopyFunction& copy);
  void copy_to_device(void* destination, const void* source, size_t byte_count);
  void copy_to_host(void* destination, const void* source, size_t byte_count);
  void wait_until_idle();

  Device device_;
  void* handle_ = nullptr;
  std::vector<StagingArea> staging_areas_;  // the last is being filled, and the others are full
  IndexRange unflushed_bytes_;              // of the last staging area
  PinnedBuffer read_buffer_;
  std::array<PinnedBuffer, 2> transfer_buffers_;  // the host copies one during the other's DMA
};

}  // namespace gbdt::cuda
