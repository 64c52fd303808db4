// The engines that evaluate an ensemble. All of them return bit-identical results.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gbdt {

enum class EngineKind : uint8_t {
  reference,    // ReferenceEngine, a BatchEngine
  binned,       // BinnedEngine, a BatchEngine
  integer_key,  // IntegerKeyEngine, a BatchEngine and a RowEngine
  simd_row,     // SimdRowEngine, a RowEngine
  bitmask,      // BitmaskEngine, a BatchEngine
};
inline constexpr size_t kEngineKindCount = 5;

}  // namespace gbdt
