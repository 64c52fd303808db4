// Detects numeric categories that are passed for prediction in a float type too narrow to identify
// them.
#pragma once

#include <cstring>

#include "data/schema.hpp"

namespace gbdt {

// Throws InputError if `value`, of `type` f16 or f32, may be a rounded category that
// Schema::encode_value would fail to match.
void check_float_width(const Schema& schema, size_t column, double value, NumberType type);

// Calls check_float_width for a row of floats `stride` bytes apart. Only large integers are
// checked.
inline void check_float32_row(const Schema& schema, const void* values, ptrdiff_t stride) {
  for (ptrdiff_t column = 0; column < std::ssize(schema.columns); ++column) {
    float value = 0;
    std::memcpy(&value, static_cast<const std::byte*>(values) + column * stride, sizeof value);
    if (std::abs(value) >= 0x1p24F) check_float_width(schema, column, value, NumberType::f32);
  }
}

}  // namespace gbdt
