#include "predict/engines/engine_selection.hpp"

#include <bit>
#include <cstdlib>

#include "predict/engines/binned_engine.hpp"
#include "predict/engines/bitmask_engine.hpp"
#include "predict/engines/integer_key_engine.hpp"
#include "predict/engines/reference_engine.hpp"
#include "predict/engines/simd_row_engine.hpp"

namespace gbdt {
namespace {

// Binning one feature costs about as much as binned traversal saves at this many depths of a tree.
constexpr size_t kBreakEvenDepthsPerFeature = 2;
// With more leaves than this on average, BinnedEngine is faster than BitmaskEngine.
constexpr size_t kBreakEvenLeafCount = 2048;
// BitmaskEngine evaluates every split, however few the rows are. This many splits cost as much as
// the traversal of one row.
constexpr size_t kLeavesPerTraversal = 16;

// True of trees that were grown without bins, if they are large.
bool is_binning_slower_than_keys(const EnsembleAnalysis& analysis) {
  size_t max_feature_count = sizeof(IntegerKeyEngine::Key) * analysis.slot_count();
  for (const Tree& tree : analysis.ensemble().trees)
    max_feature_count += std::bit_width(tree.leaf_count()) / kBreakEvenDepthsPerFeature;
  return analysis.exceeds_threshold_count(max_feature_count * kMaxThresholds);
}

}  // namespace

InputType get_input_type(const TableView& table) {
  if (table.sparse || table.columns.empty())
    return {.kind = InputKind::sparse_table, .row_count = table.row_count};
  const Column& column = table.columns.front();
  const auto stride = static_cast<size_t>(std::abs(column.stride));
  return {.kind = InputKind::dense_table,
          .row_stride_bytes = column.is_float32_or_float64() ? stride : 0,
          .row_count = table.row_count};
}

bool is_engine_compatible(EngineKind kind, const EnsembleAnalysis& analysis) {
  switch (kind) {
    case EngineKind::reference:
      return ReferenceEngine::is_compatible(analysis);
    case EngineKind::binned:
      return BinnedEngine::is_compatible(analysis);
    case EngineKind::integer_key:
      return IntegerKeyEngine::is_compatible(analysis);
    case EngineKind::simd_row:
      return SimdRowEngine::is_compatible(analysis);
    case EngineKind::bitmask:
      return BitmaskEngine::is_compatible(analysis);
  }
  return false;
}

bool prefers_reference_engine(const InferenceCostModel& cost_model, InputType input_type,
                              size_t expected_row_count) {
  if (input_type.kind != InputKind::dense_table) return false;
  const double savings_per_row = cost_model.get_reference_row_cost() -
                                 cost_model.get_compiled_row_cost(input_type.row_stride_bytes);
  return static_cast<double>(expected_row_count) * savings_per_row <
         cost_model.get_compilation_cost();
}

bool is_too_small_for_bitmasks(const InferenceCostModel& cost_model, size_t row_count) {
  const size_t leaf_count = cost_model.get_mean_leaf_count();
  return leaf_count > SplitSequence::kMaxLeafCount && row_count < leaf_count / kLeavesPerTraversal;
}

EngineKind select_engine(const EnsembleAnalysis& analysis, InputType input_type,
                         size_t expected_row_count) {
  if (input_type.kind == InputKind::single_row) {
    const bool prefers_simd = SimdRowEngine::is_compatible(analysis) &&
                              SimdRowEngine::estimate_row_cycles(analysis) <
                                  IntegerKeyEngine::estimate_row_cycles(analysis);
    return prefers_simd ? EngineKind::simd_row : EngineKind::integer_key;
  }
  if (prefers_reference_engine(analysis.cost_model(), input_type, expected_row_count))
    return EngineKind::reference;
  const bool prefers_keys =
      IntegerKeyEngine::is_compatible(analysis) && is_binning_slower_than_keys(analysis);
  if (prefers_keys) return EngineKind::integer_key;
  const bool prefers_bitmasks =
      BitmaskEngine::is_compatible(analysis) &&
      analysis.cost_model().get_mean_leaf_count() <= kBreakEvenLeafCount &&
      !is_too_small_for_bitmasks(analysis.cost_model(), input_type.row_count);
  return prefers_bitmasks ? EngineKind::bitmask : EngineKind::binned;
}

}  // namespace gbdt
