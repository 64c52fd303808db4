#include "predict/engines/engine_cache.hpp"

#include "predict/engines/binned_engine.hpp"
#include "predict/engines/bitmask_engine.hpp"
#include "predict/engines/integer_key_engine.hpp"
#include "predict/engines/simd_row_engine.hpp"
#include "runtime/error.hpp"

namespace gbdt {
namespace {

// A sparse table never selects ReferenceEngine.
constexpr InputType kLargeSparseTable{.kind = InputKind::sparse_table};

}  // namespace

EngineCache::EngineCache(const EnsembleNode& ensemble, size_t column_count, size_t slot_count,
                         std::optional<EngineKind> forced_engine)
    : ensemble_(ensemble),
      slot_count_(slot_count),
      cost_model_(ensemble, column_count),
      reference_engine_(ensemble, slot_count) {
  if (!forced_engine) return;
  if (!is_engine_compatible(*forced_engine, make_analysis()))
    throw_input_error("the forced engine is incompatible with the ensemble or the CPU");
  if (forced_engine != EngineKind::simd_row) forced_batch_engine_ = forced_engine;
  if (forced_engine == EngineKind::simd_row || forced_engine == EngineKind::integer_key)
    forced_row_engine_ = forced_engine;
}

EngineCache::~EngineCache() = default;

template <class Engine, class... Arguments>
const Engine& EngineCache::get_or_compile(const Lazy<Engine>& engine, EngineKind kind,
                                          Arguments&... arguments) const {
  return engine.get([&] {
    Engine compiled_engine(arguments...);
    compiled_kind_mask_ |= 1U << static_cast<unsigned>(kind);
    return compiled_engine;
  });
}

const IntegerKeyEngine& EngineCache::get_key_engine(EnsembleAnalysis& analysis) const {
  analysis.free_conditions();  // the engine does not read them, and can reuse their memory
  return get_or_compile(key_engine_, EngineKind::integer_key, analysis);
}

const BatchEngine& EngineCache::get_batch_engine(InputType input_type, size_t expected_row_count,
                                                 ThreadPool& pool) const {
  EnsembleAnalysis analysis = make_analysis();
  EngineKind kind = EngineKind::reference;
  if (forced_batch_engine_) {
    kind = *forced_batch_engine_;
  } else if (!prefers_reference_engine(cost_model_, input_type, expected_row_count)) {
    kind = compiled_batch_kind_.get(
        [&] { return select_engine(analysis, kLargeSparseTable, kUnboundedRowCount); });
    if (kind == EngineKind::bitmask && is_too_small_for_bitmasks(cost_model_, input_type.row_count))
      kind = EngineKind::binned;
  }
  if (kind == EngineKind::binned) return get_or_compile(binned_engine_, kind, analysis, pool);
  if (kind == EngineKind::bitmask) return get_or_compile(bitmask_engine_, kind, analysis, pool);
  if (kind == EngineKind::integer_key) return get_key_engine(analysis);
  return reference_engine_;
}

const BatchEngine& EngineCache::get_compiled_batch_engine(ThreadPool& pool) const {
  return get_batch_engine(kLargeSparseTable, kUnboundedRowCount, pool);
}

const RowEngine& EngineCache::get_row_engine() const {
  EnsembleAnalysis analysis = make_analysis();
  const EngineKind kind = row_kind_.get([&] {
    if (forced_row_engine_) return *forced_row_engine_;
    return select_engine(analysis, {.kind = InputKind::single_row}, kUnboundedRowCount);
  });
  if (kind == EngineKind::simd_row) return get_or_compile(simd_row_engine_, kind, analysis);
  return get_key_engine(analysis);
}

void EngineCache::compile(ThreadPool& pool) const {
  get_compiled_batch_engine(pool);
  get_batch_engine({.kind = InputKind::sparse_table, .row_count = 1}, kUnboundedRowCount, pool);
  pool.throw_if_cancelled();
  get_row_engine();
}

std::vector<EngineKind> EngineCache::get_compiled_engines() const {
  std::vector<EngineKind> kinds;
  for (size_t index = 0; index < kEngineKindCount; ++index) {
    if (((compiled_kind_mask_ >> index) & 1) != 0) kinds.push_back(static_cast<EngineKind>(index));
  }
  return kinds;
}

}  // namespace gbdt
