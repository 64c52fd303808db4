// Converts the values of a Column to float, double or int64_t, in blocks or tiles.
#include <bit>

#include "data/column.hpp"

#include "simd/begin.hpp"

namespace gbdt::GBDT_TARGET::GBDT_FILE_ID {
namespace {

// An IEEE 754 binary16 value. Not every compiler has a built-in type for it.
struct Half {
  uint16_t bits;

  template <class T>
  explicit operator T() const {
    const uint32_t magnitude = (bits & 0x7FFFU) << 13;
    const bool is_finite = (bits & 0x7C00U) != 0x7C00U;
    const float value = is_finite ? std::bit_cast<float>(magnitude) * 0x1p112F
                                  : std::bit_cast<float>(magnitude | 0x7F800000U);
    return (bits & 0x8000U) != 0 ? -value : value;
  }
};

struct CategoryId {
  int32_t id;

  template <class T>
  explicit operator T() const {
    return id < 0 && !std::is_integral_v<T> ? std::numeric_limits<T>::quiet_NaN()
                                            : static_cast<T>(id);
  }
};

template <class To, class From>
To read_unaligned(const std::byte* address) {
  From value;
  std::memcpy(&value, address, sizeof value);
  return static_cast<To>(value);
}

template <class From, class To>
void convert_rows(const Column& column, IndexRange rows, To* __restrict output) {
  const auto* data = static_cast<const std::byte*>(column.data);
  const ptrdiff_t stride = column.stride;
  const auto row_count = static_cast<ptrdiff_t>(rows.size());
  if (column.row_indices != nullptr) {
    const RowIndex* row_indices = column.row_indices + rows.begin;
    for (ptrdiff_t i = 0; i < row_count; ++i)
      output[i] = read_unaligned<To, From>(data + row_indices[i] * stride);
    return;
  }
  data += static_cast<ptrdiff_t>(rows.begin) * stride;
  if (stride == sizeof(From)) {  // a constant stride lets the compiler vectorize
    // Other work runs between blocks, so the hardware prefetcher misses the sequential access.
    const uintptr_t next_block = std::bit_cast<uintptr_t>(data) + row_count * sizeof(From);
    for (size_t offset = 0; offset < row_count * sizeof(From); offset += 64)
      __builtin_prefetch(std::bit_cast<const void*>(next_block + offset));
    for (ptrdiff_t i = 0; i < row_count; ++i)
      output[i] = read_unaligned<To, From>(data + i * sizeof(From));
  } else {
    for (ptrdiff_t i = 0; i < row_count; ++i)
      output[i] = read_unaligned<To, From>(data + i * stride);
  }
}

template <class To>
void read_column(const Column& column, IndexRange rows, To* output) {
  static constexpr std::array kReaders{
      // in the order of NumberType
      convert_rows<int8_t, To>,   convert_rows<uint8_t, To>,  convert_rows<int16_t, To>,
      convert_rows<uint16_t, To>, convert_rows<Half, To>,     convert_rows<float, To>,
      convert_rows<int32_t, To>,  convert_rows<uint32_t, To>, convert_rows<int64_t, To>,
      convert_rows<uint64_t, To>, convert_rows<double, To>,   convert_rows<CategoryId, To>};
  kReaders[static_cast<size_t>(column.type)](column, rows, output);
}

// Transposes a square matrix: swaps the off-diagonal `Size` x `Size` submatrices, then recurses
// with half the size.
template <size_t Size, class Vector, size_t... Lane>
[[gnu::always_inline]] inline void transpose(Vector* rows, std::index_sequence<Lane...> lanes) {
  constexpr size_t kLaneCount = sizeof...(Lane);
#pragma GCC unroll 8
  for (size_t row = 0; row < kLaneCount; ++row) {
    if ((row & Size) != 0) continue;
    const Vector upper = rows[row];
    const Vector lower = rows[row + Size];
    rows[row] = __builtin_shufflevector(upper, lower,
                                        ((Lane & Size) != 0 ? kLaneCount + Lane - Size : Lane)...);
    rows[row + Size] = __builtin_shufflevector(
        upper, lower, ((Lane & Size) != 0 ? kLaneCount + Lane : Lane + Size)...);
  }
  if constexpr (Size > 1) transpose<Size / 2>(rows, lanes);
}

template <class T>
void read_tile(const Column& column, IndexRange block, Block<T>* output) {
  constexpr size_t kTileWidth = kTileBytes / sizeof(T);
  const auto [data, stride, type, row_indices] = column;
  for (size_t first_row = 0; first_row < block.size(); first_row += kTileWidth) {
    Vec<T, kTileWidth> submatrix[kTileWidth];
#pragma GCC unroll 8
    for (size_t i = 0; i < kTileWidth; ++i) {
      const size_t row = std::min(block.begin + first_row + i, block.end - 1);
      const std::byte* address =
          static_cast<const std::byte*>(data) +
          static_cast<ptrdiff_t>(row_indices != nullptr ? row_indices[row] : row) * stride;
      std::memcpy(&submatrix[i], address, kTileBytes);
      // Hardware prefetchers do not follow the rows of a wide table. A later tile reads this line.
      __builtin_prefetch(std::bit_cast<const void*>(std::bit_cast<uintptr_t>(address) + 128), 0, 2);
    }
    transpose<kTileWidth / 2>(submatrix, std::make_index_sequence<kTileWidth>());
#pragma GCC unroll 8
    for (size_t i = 0; i < kTileWidth; ++i)
      std::memcpy(&output[i][first_row], &submatrix[i], kTileBytes);
  }
}

constexpr ColumnKernels kTable{read_column<float>, read_column<double>, read_column<int64_t>,
                               read_tile<float>, read_tile<double>};

}  // namespace
}  // namespace gbdt::GBDT_TARGET::GBDT_FILE_ID

#include "simd/end.hpp"
GBDT_EXPORT_KERNELS(ColumnKernels)
