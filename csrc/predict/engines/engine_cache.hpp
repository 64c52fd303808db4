// The engines of one ensemble. Each is compiled on first use, because many applications predict
// only tables or only single rows. It is thread-safe and lock-free.
#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "predict/cost_model.hpp"
#include "predict/engines/engine_selection.hpp"
#include "predict/engines/reference_engine.hpp"
#include "predict/engines/row_engine.hpp"
#include "runtime/lazy.hpp"
#include "runtime/thread_pool.hpp"

namespace gbdt {

class BinnedEngine;
class BitmaskEngine;
class IntegerKeyEngine;
class SimdRowEngine;

class EngineCache {
 public:
  // `ensemble` must outlive this object, and the counts are those of its model.
  //
  // For tests, `forced_engine` overrides select_engine for the inputs that the engine accepts:
  // tables, single rows or both. Throws InputError if it is incompatible with `ensemble`.
  EngineCache(const EnsembleNode& ensemble, size_t column_count, size_t slot_count,
              std::optional<EngineKind> forced_engine = std::nullopt);
  ~EngineCache();

  const InferenceCostModel& cost_model() const { return cost_model_; }
  EnsembleAnalysis make_analysis() const { return {ensemble_, slot_count_, cost_model_}; }

  // `input_type` and `expected_row_count` are as in select_engine.
  const BatchEngine& get_batch_engine(InputType input_type, size_t expected_row_count,
                                      ThreadPool& pool) const;
  // The engine for a large table on which select_engine does not choose ReferenceEngine.
  const BatchEngine& get_compiled_batch_engine(ThreadPool& pool) const;
  const RowEngine& get_row_engine() const;

  // Compiles every engine that the functions above can return.
  void compile(ThreadPool& pool) const;
  // The engines compiled so far, in the order of EngineKind.
  std::vector<EngineKind> get_compiled_engines() const;

 private:
  template <class Engine, class... Arguments>
  const Engine& get_or_compile(const Lazy<Engine>& engine, EngineKind kind,
                               Arguments&... arguments) const;
  const IntegerKeyEngine& get_key_engine(EnsembleAnalysis& analysis) const;

  const EnsembleNode& ensemble_;
  size_t slot_count_;
  InferenceCostModel cost_model_;
  std::optional<EngineKind> forced_batch_engine_;
  std::optional<EngineKind> forced_row_engine_;

  // Memoized results of select_engine, which takes a pass over every split.
  Lazy<EngineKind> compiled_batch_kind_;
  Lazy<EngineKind> row_kind_;

  ReferenceEngine reference_engine_;
  Lazy<BinnedEngine> binned_engine_;
  Lazy<BitmaskEngine> bitmask_engine_;
  Lazy<IntegerKeyEngine> key_engine_;
  Lazy<SimdRowEngine> simd_row_engine_;
  mutable std::atomic<unsigned> compiled_kind_mask_ = 0;  // bit i is for EngineKind i
};

}  // namespace gbdt
