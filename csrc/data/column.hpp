// A non-owning view of one numeric column, of any element type and stride.
//
// A block is up to kBlockRows consecutive rows of one column. A tile is a block of each of several
// columns that are adjacent in a row-major matrix.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "runtime/assert.hpp"
#include "runtime/index_range.hpp"
#include "runtime/types.hpp"
#include "simd/isa.hpp"

namespace gbdt {

// A float represents the types up to f32 exactly. A `category_id` is an int32_t that is negative
// for a missing value.
enum class NumberType : uint8_t {
  i8,
  u8,
  i16,
  u16,
  f16,
  f32,
  i32,
  u32,
  i64,
  u64,
  f64,
  category_id
};

// Storage for one block. Kernels may access it up to the end of the last SIMD vector.
template <class T>
struct alignas(64) Block : std::array<T, kBlockRows> {};

// The width of one row of a tile.
inline constexpr size_t kTileBytes = 32;

struct Column {
  const void* data = nullptr;
  ptrdiff_t stride = 0;  // in bytes; may be negative or unaligned
  NumberType type = NumberType::f64;
  const RowIndex* row_indices = nullptr;  // if set, row i of the view is row_indices[i] of `data`

  static Column from_values(const double* values) {
    return {values, sizeof(double), NumberType::f64};
  }
  static Column from_values(const float* values) {
    return {values, sizeof(float), NumberType::f32};
  }

  static Column make_zeros() {
    static constexpr double kZero = 0;
    return {.data = &kZero, .stride = 0};
  }

  static Column from_category_ids(const int32_t* ids) {
    return {ids, sizeof(int32_t), NumberType::category_id};
  }

  bool is_integer() const {
    return type < NumberType::f16 || (type > NumberType::f32 && type < NumberType::f64);
  }
  bool is_float32_or_float64() const { return type == NumberType::f32 || type == NumberType::f64; }
  bool fits_float32() const { return type <= NumberType::f32; }

  void read(IndexRange rows, float* output) const;
  void read(IndexRange rows, double* output) const;
  void read(IndexRange rows, int64_t* output) const;  // requires an integer or category_id column
  // Reads the tile that starts at this column, into one Block per column. `type` must be the
  // element type of `output`.
  void read_tile(IndexRange block, Block<float>* output) const;
  void read_tile(IndexRange block, Block<double>* output) const;

  double operator[](size_t row) const {
    double value = 0;
    read({row, row + 1}, &value);
    return value;
  }
};

// Calls visit(row, value) for each row, with the value converted to T.
template <class T, class Visitor>
void for_each_value(const Column& column, size_t row_count, const Visitor& visit) {
  Block<T> values;
  for_each_block({0, row_count}, [&](IndexRange block) {
    column.read(block, values.data());
    for (size_t i = 0; i < block.size(); ++i) visit(block.begin + i, values[i]);
  });
}

struct ColumnKernels {
  void (*read_floats)(const Column& column, IndexRange rows, float* output);
  void (*read_doubles)(const Column& column, IndexRange rows, double* output);
  void (*read_integers)(const Column& column, IndexRange rows, int64_t* output);
  void (*read_float_tile)(const Column& column, IndexRange block, Block<float>* output);
  void (*read_double_tile)(const Column& column, IndexRange block, Block<double>* output);
};
GBDT_DECLARE_KERNELS(ColumnKernels);

inline void Column::read(IndexRange rows, float* output) const {
  get_kernels<ColumnKernels>().read_floats(*this, rows, output);
}

inline void Column::read(IndexRange rows, double* output) const {
  get_kernels<ColumnKernels>().read_doubles(*this, rows, output);
}

inline void Column::read(IndexRange rows, int64_t* output) const {
  get_kernels<ColumnKernels>().read_integers(*this, rows, output);
}

inline void Column::read_tile(IndexRange block, Block<float>* output) const {
  GBDT_ASSERT(type == NumberType::f32 && block.size() <= kBlockRows);
  get_kernels<ColumnKernels>().read_float_tile(*this, block, output);
}

inline void Column::read_tile(IndexRange block, Block<double>* output) const {
  GBDT_ASSERT(type == NumberType::f64 && block.size() <= kBlockRows);
  get_kernels<ColumnKernels>().read_double_tile(*this, block, output);
}

}  // namespace gbdt
