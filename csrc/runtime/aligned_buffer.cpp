#include "runtime/aligned_buffer.hpp"

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>
#include <system_error>

#include "runtime/index_range.hpp"
#include "runtime/platform.hpp"

namespace gbdt {
namespace {

constexpr size_t kCacheLineBytes = 64;

// Aligns within an ordinary allocation, and stores the offset in the byte before the result. The
// aligned operator new would fragment the heap: glibc's memalign trims each chunk, so a freed chunk
// is too small for the next request of the same size once a long-lived object takes the remainder.
std::byte* allocate_aligned(size_t byte_count) {
  auto* allocation = static_cast<std::byte*>(::operator new(byte_count + kCacheLineBytes));
  const size_t offset = kCacheLineBytes - reinterpret_cast<uintptr_t>(allocation) % kCacheLineBytes;
  allocation[offset - 1] = static_cast<std::byte>(offset);
  return allocation + offset;
}

void free_aligned(std::byte* data) { ::operator delete(data - std::to_integer<size_t>(data[-1])); }

}  // namespace

void BufferDeleter::operator()(void* data) const noexcept {
  if (mapped_bytes > 0) {
    platform::unmap_memory(data, mapped_bytes);
  } else {
    free_aligned(static_cast<std::byte*>(data));
  }
}

std::unique_ptr<void, BufferDeleter> allocate_buffer(size_t byte_count) {
  if (byte_count >= platform::kHugePageBytes) {
    constexpr size_t kMaxBasePageBytes = size_t{64} << 10;
    const size_t mapped_bytes = round_up(byte_count + kBufferPaddingBytes, kMaxBasePageBytes);
    void* mapping = platform::map_anonymous_memory(mapped_bytes);
    if (mapping == nullptr) throw std::bad_alloc();
    return {mapping, BufferDeleter{mapped_bytes}};
  }
  std::byte* data = allocate_aligned(byte_count + kBufferPaddingBytes);
  std::memset(data + byte_count, 0, kBufferPaddingBytes);
  return {data, BufferDeleter{}};
}

std::unique_ptr<void, BufferDeleter> allocate_file_backed_buffer(size_t byte_count,
                                                                 const std::string& directory) {
  const size_t mapped_bytes = byte_count + kBufferPaddingBytes;
  void* mapping = platform::map_temporary_file(mapped_bytes, directory);
  if (mapping == nullptr) {
    const int error_number = errno;
    throw std::system_error(error_number, std::generic_category(),
                            "cannot store bins in directory " + directory);
  }
  // On Windows, the file system defines the initial contents.
  std::memset(static_cast<std::byte*>(mapping) + byte_count, 0, kBufferPaddingBytes);
  return {mapping, BufferDeleter{mapped_bytes}};
}

}  // namespace gbdt
