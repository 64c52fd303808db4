#include <doctest/doctest.h>

#include <cmath>
#include <cstring>

#include "data/column.hpp"
#include "data/table.hpp"
#include "support/supported_kernels.hpp"
#include "support/value_columns.hpp"

namespace gbdt::testing {
namespace {

// Stores the values in reverse order at unaligned addresses, and reads a range of them.
template <class T>
void check_strided_read(NumberType type) {
  constexpr size_t kRowCount = 70;
  constexpr ptrdiff_t kStride = sizeof(T) + 1;
  const std::vector<double> values = sample_integer_values(1, kRowCount, 100);
  std::vector<std::byte> storage(kRowCount * kStride);
  for (size_t row = 0; row < kRowCount; ++row) {
    const auto value = static_cast<T>(values[row]);
    std::memcpy(&storage[(kRowCount - 1 - row) * kStride], &value, sizeof value);
  }
  const Column column{&storage[(kRowCount - 1) * kStride], -kStride, type};
  for_each_supported_kernel_table<ColumnKernels>([&](const ColumnKernels& kernels) {
    std::vector<double> output(kRowCount - 3);
    kernels.read_doubles(column, {3, kRowCount}, output.data());
    CHECK(output == std::vector(values.begin() + 3, values.end()));
  });
}

TEST_CASE("Column reads each number type at a negative, unaligned stride") {
  check_strided_read<int8_t>(NumberType::i8);
  check_strided_read<uint16_t>(NumberType::u16);
  check_strided_read<int32_t>(NumberType::i32);
  check_strided_read<uint64_t>(NumberType::u64);
  check_strided_read<float>(NumberType::f32);
  check_strided_read<double>(NumberType::f64);
}

TEST_CASE("Column decodes IEEE 754 half precision") {
  const std::array<uint16_t, 6> bits{0x3C00, 0xC100, 0x7BFF, 0x0001, 0xFC00, 0x7E00};
  const Column column{bits.data(), sizeof(uint16_t), NumberType::f16};
  CHECK(column[0] == 1);
  CHECK(column[1] == -2.5);
  CHECK(column[2] == 65504);
  CHECK(column[3] == 0x1p-24);
  CHECK(column[4] == -HUGE_VAL);
  CHECK(std::isnan(column[5]));
}

TEST_CASE("TableView::select_rows composes row selections") {
  const std::vector<std::vector<double>> columns{{10, 11, 12, 13, 14}};
  const TableView selection = view_as_table(columns)
                                  .select_rows(std::vector<RowIndex>{4, 2, 2, 0})
                                  .select_rows(std::vector<RowIndex>{3, 0, 1});
  std::vector<double> values(selection.row_count);
  selection.columns[0].read({0, selection.row_count}, values.data());
  CHECK(values == std::vector<double>{10, 14, 12});
}

}  // namespace
}  // namespace gbdt::testing
