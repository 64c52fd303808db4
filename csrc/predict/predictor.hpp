// Batch prediction: a model with the engines that evaluate its ensembles. It is thread-safe.
#pragma once

#include <deque>
#include <limits>
#include <optional>
#include <vector>

#include "data/table.hpp"
#include "model/model.hpp"
#include "predict/engines/engine_cache.hpp"
#include "predict/nodes.hpp"
#include "predict/row_count_estimator.hpp"
#include "runtime/thread_pool.hpp"

namespace gbdt {

struct PredictionRequest {
  OutputKind output_kind = OutputKind::predictions;
  std::vector<Column> offsets{};  // required if LinkNode::takes_offset

  // For staged prediction: the last ensemble evaluates only `tree_range`, and starts from
  // `initial_sums` (the tree sums of the preceding trees) instead of its base scores.
  IndexRange tree_range{0, std::numeric_limits<size_t>::max()};
  std::vector<Column> initial_sums{};

  // For a forest: the last ensemble outputs the standard deviation of its trees, not their mean.
  bool returns_tree_std = false;
};

class Predictor {
 public:
  // `forced_engine` is for tests: see EngineCache.
  explicit Predictor(Model model, std::optional<EngineKind> forced_engine = std::nullopt);

  const Model& model() const { return model_; }
  size_t get_output_count(OutputKind output_kind) const;
  size_t tree_count() const { return tree_count_; }
  // One per ensemble node, in node order.
  const std::deque<EngineCache>& engine_caches() const { return engine_caches_; }

  // Compiles the engines for tables and for single rows, so that no later call compiles one.
  void compile(ThreadPool& pool) const;

  // The number of threads, within `n_jobs`, for which the work outweighs the start-up cost.
  size_t choose_thread_count(size_t row_count, long long n_jobs) const;

  // `table` must follow the model's schema. `out` is row-major.
  void predict(const TableView& table, const PredictionRequest& request, ThreadPool& pool,
               double* out) const;
  // Writes the index of the leaf that each row reaches to out[row * tree_count() + tree].
  void find_leaves(const TableView& table, ThreadPool& pool, int32_t* out) const;

 private:
  class Worker;
  using Engines = std::vector<const BatchEngine*>;  // one per ensemble node, in node order

  Engines get_batch_engines(const TableView& table, ThreadPool& pool) const;
  // Calls body(worker, row_range) in parallel, for ranges that partition the table's rows.
  template <class Body>
  void for_each_row_range(const TableView& table, ThreadPool& pool, const Body& body) const;

  Model model_;
  size_t tree_count_ = 0;
  std::deque<EngineCache> engine_caches_;
  double nanoseconds_per_row_;  // with compiled engines
  mutable RowCountEstimator row_count_estimator_;
};

}  // namespace gbdt
