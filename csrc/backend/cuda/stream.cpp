#include "backend/cuda/stream.hpp"

#include <algorithm>
#include <limits>

namespace gbdt::cuda {
namespace {

constexpr size_t kStagingAlignment = 16;
constexpr size_t kMinStagingBytes = size_t{1} << 18;
constexpr size_t kTransferChunkBytes = size_t{1} << 23;
constexpr size_t kCopyTaskBytes = size_t{1} << 17;

// Calls copy(column, rows, values) for the elements in `chunk`, which `buffer` stores.
template <class Copy>
void copy_chunk(IndexRange chunk, size_t element_bytes, size_t row_count, std::byte* buffer,
                ThreadPool& pool, const Copy& copy) {
  const size_t task_size = ceil_div(kCopyTaskBytes, element_bytes);
  pool.parallel_for(ceil_div(chunk.size(), task_size), [&](size_t task_index, size_t) {
    const IndexRange elements = chunk.get_chunk(task_index, task_size);
    for (size_t element = elements.begin; element < elements.end;) {
      const size_t first_row = element % row_count;
      const size_t count = std::min(row_count - first_row, elements.end - element);
      copy(element / row_count, IndexRange{first_row, first_row + count},
           buffer + (element - chunk.begin) * element_bytes);
      element += count;
    }
  });
}

}  // namespace

Stream::Stream(const Device& device) : device_(device) {
  device_.check_status(device_.activate().create_stream(&handle_), "stream creation");
}

Stream::~Stream() { device_.destroy_stream(handle_); }

const void* Stream::stage_bytes(std::span<const std::byte> bytes) {
  if (bytes.empty()) return nullptr;
  const size_t padded_size = round_up(bytes.size(), kStagingAlignment);
  const size_t capacity = staging_areas_.empty() ? 0 : staging_areas_.back().host.size();
  if (unflushed_bytes_.end + padded_size > capacity) {
    flush_staged_bytes();
    const size_t new_capacity = std::max({kMinStagingBytes, 2 * capacity, padded_size});
    staging_areas_.push_back({.host = {device_, new_capacity}, .device = {device_, new_capacity}});
    unflushed_bytes_ = {};
  }
  const size_t offset = unflushed_bytes_.end;
  unflushed_bytes_.end += padded_size;
  std::ranges::copy(bytes, staging_areas_.back().host.data() + offset);
  return staging_areas_.back().device.data() + offset;
}

void Stream::flush_staged_bytes() {
  if (unflushed_bytes_.size() == 0) return;
  const StagingArea& area = staging_areas_.back();
  copy_to_device(area.device.data() + unflushed_bytes_.begin,
                 area.host.data() + unflushed_bytes_.begin, unflushed_bytes_.size());
  unflushed_bytes_.begin = unflushed_bytes_.end;
}

void Stream::launch_kernel(KernelId kernel, const void* arguments, size_t argument_bytes,
                           size_t block_count) {
  if (block_count == 0) return;
  if (block_count > std::numeric_limits<int32_t>::max())
    throw DeviceError("the problem needs more thread blocks than CUDA allows: set device='cpu'");
  flush_staged_bytes();
  device_.check_status(device_.activate().launch(kernel, arguments, argument_bytes,
                                                 static_cast<uint32_t>(block_count), handle_),
                       "a kernel launch");
}

void Stream::fill_zero_bytes(void* destination, size_t byte_count) {
  if (byte_count == 0) return;
  device_.check_status(device_.activate().fill_zero(destination, byte_count, handle_), "a memset");
}

void* Stream::read_bytes(const void* source, size_t byte_count) {
  copy_to_host(read_buffer_.reserve(device_, std::max(byte_count, kMinStagingBytes)), source,
               byte_count);
  synchronize();
  return read_buffer_.data();
}

void Stream::synchronize() {
  wait_until_idle();
  if (staging_areas_.size() > 1) staging_areas_ = {staging_areas_.back()};
  unflushed_bytes_ = {};
}

void Stream::upload_elements(void* destination, size_t element_bytes, MatrixShape shape,
                             ThreadPool& pool, const CopyFunction& copy) {
  const IndexRange elements{0, shape.row_count * shape.column_count};
  const size_t chunk_size = kTransferChunkBytes / element_bytes;
  for (size_t i = 0; i < ceil_div(elements.size(), chunk_size); ++i) {
    const IndexRange chunk = elements.get_chunk(i, chunk_size);
    std::byte* buffer = transfer_buffers_[i % 2].reserve(device_, chunk.size() * element_bytes);
    copy_chunk(chunk, element_bytes, shape.row_count, buffer, pool, copy);
    wait_until_idle();  // so that the next iteration can overwrite the other buffer
    copy_to_device(static_cast<std::byte*>(destination) + chunk.begin * element_bytes, buffer,
                   chunk.size() * element_bytes);
  }
  wait_until_idle();
}

void Stream::download_elements(const void* source, size_t element_bytes, MatrixShape shape,
                               ThreadPool& pool, const CopyFunction& copy) {
  const IndexRange elements{0, shape.row_count * shape.column_count};
  const size_t chunk_size = kTransferChunkBytes / element_bytes;
  const size_t chunk_count = ceil_div(elements.size(), chunk_size);
  const auto start_transfer = [&](size_t i) {
    if (i >= chunk_count) return;
    const IndexRange chunk = elements.get_chunk(i, chunk_size);
    copy_to_host(transfer_buffers_[i % 2].reserve(device_, chunk.size() * element_bytes),
                 static_cast<const std::byte*>(source) + chunk.begin * element_bytes,
                 chunk.size() * element_bytes);
  };
  start_transfer(0);
  for (size_t i = 0; i < chunk_count; ++i) {
    wait_until_idle();
    start_transfer(i + 1);
    copy_chunk(elements.get_chunk(i, chunk_size), element_bytes, shape.row_count,
               transfer_buffers_[i % 2].data(), pool, copy);
  }
}

void Stream::copy_to_device(void* destination, const void* source, size_t byte_count) {
  device_.check_status(device_.activate().copy_to_device(destination, source, byte_count, handle_),
                       "a copy to the device");
}

void Stream::copy_to_host(void* destination, const void* source, size_t byte_count) {
  if (byte_count == 0) return;
  device_.check_status(device_.activate().copy_to_host(destination, source, byte_count, handle_),
                       "a copy to the host");
}

void Stream::wait_until_idle() {
  device_.check_status(device_.activate().synchronize(handle_), "a kernel or a copy");
}

}  // namespace gbdt::cuda
