// Selects the fastest compatible engine. These functions are pure: on a given CPU, each result
// depends only on the arguments.
#pragma once

#include <limits>

#include "data/table.hpp"
#include "predict/engines/engine_kind.hpp"
#include "predict/engines/ensemble_analysis.hpp"

namespace gbdt {

// The expected row count of a model that serves requests indefinitely.
inline constexpr size_t kUnboundedRowCount = std::numeric_limits<size_t>::max();

enum class InputKind : uint8_t { single_row, dense_table, sparse_table };

struct InputType {
  InputKind kind;
  // The distance between the rows of a dense table of float32 or float64 values, and otherwise 0.
  size_t row_stride_bytes = 0;
  size_t row_count = kUnboundedRowCount;  // of one table
};

InputType get_input_type(const TableView& table);

// Calls is_compatible of the engine that `kind` names.
bool is_engine_compatible(EngineKind kind, const EnsembleAnalysis& analysis);

// Returns a RowEngine's kind for InputKind::single_row, and otherwise a BatchEngine's.
// `expected_row_count` is the number of rows per thread over which compilation is amortized.
//
// For a table, `input_type` and `expected_row_count` determine only whether the result is
// EngineKind::reference, and whether EngineKind::binned replaces EngineKind::bitmask. EngineCache
// relies on that.
EngineKind select_engine(const EnsembleAnalysis& analysis, InputType input_type,
                         size_t expected_row_count);

// Whether select_engine returns EngineKind::reference. Unlike select_engine, takes constant time.
bool prefers_reference_engine(const InferenceCostModel& cost_model, InputType input_type,
                              size_t expected_row_count);
// Whether select_engine returns EngineKind::binned where a large table selects EngineKind::bitmask.
bool is_too_small_for_bitmasks(const InferenceCostModel& cost_model, size_t row_count);

}  // namespace gbdt
