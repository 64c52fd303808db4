// Large arrays that are uninitialized, aligned to a cache line, and on huge pages where the system
// supports them.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/assert.hpp"

namespace gbdt {

// Kernels process full vectors, so they may access this many bytes past the end of a buffer. The
// padding is zero-initialized.
inline constexpr size_t kBufferPaddingBytes = 512;

struct BufferDeleter {
  size_t mapped_bytes = 0;  // 0 for heap memory
  void operator()(void* data) const noexcept;
};

std::unique_ptr<void, BufferDeleter> allocate_buffer(size_t byte_count);

// Maps an unlinked temporary file in `directory`. Throws std::system_error.
std::unique_ptr<void, BufferDeleter> allocate_file_backed_buffer(size_t byte_count,
                                                                 const std::string& directory);

// Loads memory into cache sequentially, ahead of a loop with random access. Uses reads, because a
// processor drops prefetch instructions that are issued at this rate.
inline void preload_cache(const void* data, size_t byte_count) {
  for (size_t offset = 0; offset < byte_count; offset += 64) {
    [[maybe_unused]] const char byte = static_cast<const volatile char*>(data)[offset];
  }
}

template <class T>
class AlignedBuffer {
 public:
  AlignedBuffer() = default;
  explicit AlignedBuffer(size_t size) : memory_(allocate_buffer(size * sizeof(T))), size_(size) {}
  AlignedBuffer(size_t size, const std::string& directory)
      : memory_(allocate_file_backed_buffer(size * sizeof(T), directory)), size_(size) {}
  AlignedBuffer(size_t size, T value) : AlignedBuffer(size) {
    std::uninitialized_fill_n(data(), size, value);
  }

  T* data() { return static_cast<T*>(memory_.get()); }
  const T* data() const { return static_cast<const T*>(memory_.get()); }
  size_t size() const { return memory_ ? size_ : 0; }
  bool empty() const { return size() == 0; }
  T& operator[](size_t index) {
    GBDT_ASSERT(index <= padded_size());
    return data()[index];
  }
  const T& operator[](size_t index) const {
    GBDT_ASSERT(index <= padded_size());
    return data()[index];
  }
  std::span<T> span() { return {data(), size()}; }
  std::span<const T> span() const { return {data(), size()}; }

 private:
  // The largest valid index: callers take the address of the element one past the end.
  size_t padded_size() const { return size() + kBufferPaddingBytes / sizeof(T); }

  std::unique_ptr<void, BufferDeleter> memory_;
  size_t size_ = 0;
};

// Shared ownership of the storage that non-owning views point into.
using SharedOwners = std::vector<std::shared_ptr<const void>>;

// Moves `value` into `owners`. The reference is valid while any copy of `owners` exists.
template <class T>
T& keep_alive(SharedOwners& owners, T value) {
  auto owner = std::make_shared<T>(std::move(value));
  owners.push_back(owner);
  return *owner;
}

}  // namespace gbdt
