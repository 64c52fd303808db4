// Integer types, named by their role. Counts and offsets are size_t.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace gbdt {

using RowIndex = uint32_t;      // within one process
using ColumnIndex = uint32_t;   // of the input table
using SlotIndex = uint32_t;     // of a value in the model graph; the columns come first
using FeatureIndex = uint32_t;  // of a binned column
using BinIndex = uint8_t;       // within one feature

// A selection of row indices. nullopt selects all rows.
using RowSubset = std::optional<std::vector<RowIndex>>;

}  // namespace gbdt
