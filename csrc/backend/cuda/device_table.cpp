#include "backend/cuda/device_table.hpp"

#include <algorithm>
#include <optional>

namespace gbdt::cuda {
namespace {

constexpr size_t kMaxChunkValues = size_t{1} << 26;

// The bytes of a row-major matrix's first row that its columns occupy.
struct RowExtent {
  const std::byte* begin;
  size_t byte_count;
};

// Returns nullopt unless `columns` are at least half of the columns of one row-major matrix.
std::optional<RowExtent> find_row_major_extent(std::span<const Column> columns) {
  const Column& first = *std::ranges::min_element(columns, {}, &Column::data);
  const size_t value_bytes = first.type == NumberType::f32 ? sizeof(float) : sizeof(double);
  const auto stride = static_cast<size_t>(first.stride);
  if (!first.is_float32_or_float64() || stride % value_bytes != 0 ||
      stride > 2 * columns.size() * value_bytes)
    return std::nullopt;
  RowExtent extent{.begin = static_cast<const std::byte*>(first.data), .byte_count = 0};
  for (const Column& column : columns) {
    const size_t offset =
        reinterpret_cast<uintptr_t>(column.data) - reinterpret_cast<uintptr_t>(first.data);
    if (column.type != first.type || column.stride != first.stride ||
        column.row_indices != nullptr || offset >= stride || offset % value_bytes != 0)
      return std::nullopt;
    extent.byte_count = std::max(extent.byte_count, offset + value_bytes);
  }
  return extent;
}

}  // namespace

size_t TableUploader::choose_chunk_rows(size_t column_count) {
  return ceil_div(kMaxChunkValues, std::max<size_t>(column_count, 1));
}

DeviceTable TableUploader::upload_rows(std::span<const Column> columns, IndexRange rows,
                                       ThreadPool& pool) {
  DeviceTable table{.row_count = rows.size(), .columns = {}};
  if (columns.empty()) return table;
  GBDT_ASSERT(rows.size() > 0);
  const std::optional<RowExtent> extent = find_row_major_extent(columns);
  if (!extent) {
    return std::ranges::all_of(columns, &Column::fits_float32)
               ? upload_by_column<float>(columns, rows, pool)
               : upload_by_column<double>(columns, rows, pool);
  }
  const size_t stride = columns[0].stride;
  const std::span bytes(extent->begin + rows.begin * stride,
                        (rows.size() - 1) * stride + extent->byte_count);
  std::byte* destination = storage_.reserve(stream_.device(), bytes.size());
  stream_.upload(destination, bytes, pool);
  for (const Column& column : columns) {
    table.columns.push_back(
        {.data = destination + (static_cast<const std::byte*>(column.data) - extent->begin),
         .stride = column.stride,
         .is_float32 = column.type == NumberType::f32});
  }
  return table;
}

template <class T>
DeviceTable TableUploader::upload_by_column(std::span<const Column> columns, IndexRange rows,
                                            ThreadPool& pool) {
  const size_t column_bytes = rows.size() * sizeof(T);
  std::byte* destination = storage_.reserve(stream_.device(), columns.size() * column_bytes);
  stream_.upload_matrix(reinterpret_cast<T*>(destination), {rows.size(), columns.size()}, pool,
                        [&](size_t column, IndexRange part, T* out) {
                          columns[column].read({rows.begin + part.begin, rows.begin + part.end},
                                               out);
                        });
  DeviceTable table{.row_count = rows.size(), .columns = {}};
  for (size_t column = 0; column < columns.size(); ++column) {
    table.columns.push_back({.data = destination + column * column_bytes,
                             .stride = sizeof(T),
                             .is_float32 = std::is_same_v<T, float>});
  }
  return table;
}

}  // namespace gbdt::cuda
