// Tables of floating-point values in device memory.
#pragma once

#include <vector>

#include "backend/cuda/stream.hpp"
#include "backend/cuda/table_arguments.hpp"
#include "data/table.hpp"
#include "runtime/error.hpp"

namespace gbdt::cuda {

// A view, whose owner may be another library.
struct DeviceTable {
  size_t row_count = 0;
  std::vector<ValueColumn> columns;
};

[[noreturn]] inline void throw_sparse_input_error() {
  throw_input_error(ErrorArgument{"device"},
                    "='cuda' does not support a sparse X: convert X to a dense array, or set "
                    "device='cpu'");
}

// Copies parts of host tables to the device.
class TableUploader {
 public:
  explicit TableUploader(Stream& stream) : stream_(stream) {}

  // The number of rows to upload at once, which bounds the device memory.
  static size_t choose_chunk_rows(size_t column_count);

  // Returns a view that is valid until the next call.
  DeviceTable upload_rows(std::span<const Column> columns, IndexRange rows, ThreadPool& pool);

 private:
  template <class T>
  DeviceTable upload_by_column(std::span<const Column> columns, IndexRange rows, ThreadPool& pool);

  Stream& stream_;
  DeviceBuffer<std::byte> storage_;
};

}  // namespace gbdt::cuda
