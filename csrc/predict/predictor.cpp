#include "predict/predictor.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "runtime/system_resources.hpp"

namespace gbdt {
namespace {

constexpr double kMinNanosecondsPerThread = 80'000;
constexpr size_t kMinRowsPerTask = 64;
// Limits the number of blocks that a worker holds. It always holds at least one.
constexpr size_t kMaxSlotBytesPerWorker = size_t{64} << 20;

}  // namespace

// Evaluates the model graph on one thread, for a range of a few blocks of rows at a time.
class Predictor::Worker {
 public:
  Worker(const Predictor& predictor, const Engines& engines, const TableView& table,
         size_t max_row_count, ThreadPool& pool)
      : predictor_(predictor), engines_(engines), model_(predictor.model_), pool_(pool) {
    for_each_block({0, max_row_count}, [&](IndexRange block) {
      blocks_.push_back(
          {SlotBuffer(table, model_.slot_count() - model_.column_count(), block.size()), {}});
      for (const BatchEngine* engine : engines) {
        auto& inputs = blocks_.back().inputs_by_kind[static_cast<size_t>(engine->kind())];
        if (!inputs) inputs = engine->make_inputs();
      }
    });
  }

  // Fills every slot for `rows`. `leaf_indices` is null, or the `out` of Predictor::find_leaves.
  void evaluate_rows(IndexRange rows, const PredictionRequest& request,
                     int32_t* leaf_indices = nullptr) {
    active_blocks_ = std::span(blocks_).first(ceil_div(rows.size(), kBlockRows));
    for (size_t b = 0; b < active_blocks_.size(); ++b)
      active_blocks_[b].slots.select_block(rows.get_chunk(b, kBlockRows));
    leaf_indices_ = leaf_indices;
    const PredictionRequest default_request;
    size_t ensemble_index = 0;
    size_t slot = model_.column_count();
    for (const Node& node : model_.nodes) {
      if (const auto* ensemble = std::get_if<EnsembleNode>(&node)) {
        const BatchEngine& engine = *engines_[ensemble_index++];
        const bool is_last_ensemble = ensemble_index == engines_.size();
        evaluate_ensemble(*ensemble, engine, is_last_ensemble ? request : default_request, slot);
      } else {
        for (BlockState& block : active_blocks_)
          evaluate_other_node(node, request, block.slots, block.slots.get_values(slot));
      }
      slot += gbdt::get_output_count(node);
    }
  }

  // Copies `output_count` slots from `first_slot` to `out`, the row-major result for the table.
  void write_outputs(size_t first_slot, size_t output_count, double* out) {
    for (BlockState& block : active_blocks_) {
      SlotBuffer& slots = block.slots;
      const double* values = slots.get_values(first_slot);
      double* block_out = out + slots.block().begin * output_count;
      for (size_t k = 0; k < output_count; ++k) {
        for (size_t i = 0; i < slots.row_count(); ++i)
          block_out[i * output_count + k] = values[k * slots.stride() + i];
      }
    }
  }

 private:
  struct BlockState {
    SlotBuffer slots;
    // Ensembles are evaluated in turn, so those with the same kind of engine share storage.
    std::array<std::unique_ptr<BatchEngine::BlockInputs>, kEngineKindCount> inputs_by_kind;

    BatchEngine::BlockInputs& get_inputs(EngineKind kind) {
      return *inputs_by_kind[static_cast<size_t>(kind)];
    }
  };

  void evaluate_other_node(const Node& node, const PredictionRequest& request, SlotBuffer& slots,
                           double* out) const {
    if (&node == &model_.nodes.back()) {
      evaluate_node(model_.link(), slots, out, request.output_kind, request.offsets);
    } else {
      evaluate_node(node, slots, out);
    }
  }

  void evaluate_ensemble(const EnsembleNode& ensemble, const BatchEngine& engine,
                         const PredictionRequest& request, size_t first_slot) {
    const EngineKind kind = engine.kind();
    const IndexRange tree_range{request.tree_range.begin,
                                std::min(request.tree_range.end, ensemble.trees.size())};
    for (BlockState& block : active_blocks_) {
      SlotBuffer& slots = block.slots;
      for (size_t k = 0; k < ensemble.output_count(); ++k) {
        std::fill_n(slots.get_values(first_slot + k), slots.stride(), ensemble.base_scores[k]);
        if (k < request.initial_sums.size())
          request.initial_sums[k].read(slots.block(), slots.get_values(first_slot + k));
      }
      if (tree_range.begin < tree_range.end) engine.prepare_inputs(slots, block.get_inputs(kind));
    }
    for (size_t tree_index = tree_range.begin; tree_index < tree_range.end; ++tree_index) {
      if (tree_index % 128 == 127) pool_.throw_if_cancelled();
      for (BlockState& block : active_blocks_)
        engine.add_leaf_values(tree_index, block.get_inputs(kind),
                               block.slots.get_values(first_slot), block.slots.stride());
      if (leaf_indices_ != nullptr) write_leaf_indices(engine, tree_index);
    }
    if (request.output_kind == OutputKind::tree_sums) return;
    for (BlockState& block : active_blocks_) {
      ensemble.apply_divisor(block.slots.get_values(first_slot), block.slots.stride());
      if (request.returns_tree_std)
        replace_means_with_std(ensemble, engine, block, block.slots.get_values(first_slot));
    }
  }

  void replace_means_with_std(const EnsembleNode& ensemble, const BatchEngine& engine,
                              BlockState& block, double* means) {
    const size_t size = ensemble.output_count() * block.slots.stride();
    AlignedBuffer<double> deviations(size);
    AlignedBuffer<double> squared_sums(size, 0.0);
    for (size_t tree_index = 0; tree_index < ensemble.trees.size(); ++tree_index) {
      pool_.throw_if_cancelled();
      for (size_t i = 0; i < size; ++i) deviations[i] = -means[i];
      engine.add_leaf_values(tree_index, block.get_inputs(engine.kind()), deviations.data(),
                             block.slots.stride());
      for (size_t i = 0; i < size; ++i) squared_sums[i] += deviations[i] * deviations[i];
    }
    for (size_t i = 0; i < size; ++i) means[i] = std::sqrt(squared_sums[i] / ensemble.divisor);
  }

  void write_leaf_indices(const BatchEngine& engine, size_t tree_index) {
    Block<ChildIndex> leaves;
    for (BlockState& block : active_blocks_) {
      const SlotBuffer& slots = block.slots;
      engine.find_leaves(tree_index, block.get_inputs(engine.kind()), leaves.data());
      for (size_t i = 0; i < slots.row_count(); ++i)
        leaf_indices_[(slots.block().begin + i) * predictor_.tree_count_] = decode_leaf(leaves[i]);
    }
    ++leaf_indices_;
  }

  const Predictor& predictor_;
  const Engines& engines_;
  const Model& model_;
  ThreadPool& pool_;
  std::vector<BlockState> blocks_;
  std::span<BlockState> active_blocks_;
  int32_t* leaf_indices_ = nullptr;  // the result entry for row 0 and the next tree
};

Predictor::Predictor(Model model, std::optional<EngineKind> forced_engine)
    : model_(std::move(model)), nanoseconds_per_row_(estimate_other_node_cost(model_)) {
  const size_t slot_count = model_.slot_count();
  model_.for_each_node<EnsembleNode>([&](const EnsembleNode& ensemble) {
    tree_count_ += ensemble.trees.size();
    const EngineCache& cache =
        engine_caches_.emplace_back(ensemble, model_.column_count(), slot_count, forced_engine);
    nanoseconds_per_row_ += cache.cost_model().get_compiled_row_cost();
  });
}

void Predictor::compile(ThreadPool& pool) const {
  for (const EngineCache& cache : engine_caches_) cache.compile(pool);
  row_count_estimator_.set_unbounded();
}

Predictor::Engines Predictor::get_batch_engines(const TableView& table, ThreadPool& pool) const {
  const InputType input_type = get_input_type(table);
  const size_t expected_row_count =
      row_count_estimator_.record_table(ceil_div(table.row_count, pool.size()));
  Engines engines;
  engines.reserve(engine_caches_.size());
  for (const EngineCache& cache : engine_caches_)
    engines.push_back(&cache.get_batch_engine(input_type, expected_row_count, pool));
  return engines;
}

size_t Predictor::get_output_count(OutputKind output_kind) const {
  return output_kind == OutputKind::predictions ? model_.link().output_count()
                                                : model_.link().inputs.size();
}

size_t Predictor::choose_thread_count(size_t row_count, long long n_jobs) const {
  const double max_thread_count =
      static_cast<double>(row_count) * nanoseconds_per_row_ / kMinNanosecondsPerThread;
  return max_thread_count < 2
             ? 1
             : std::min(resolve_thread_count(n_jobs), static_cast<size_t>(max_thread_count));
}

template <class Body>
void Predictor::for_each_row_range(const TableView& table, ThreadPool& pool,
                                   const Body& body) const {
  if (table.row_count == 0) return;
  const Engines engines = get_batch_engines(table, pool);
  size_t block_count = 1;
  for (const BatchEngine* engine : engines)
    block_count = std::max(block_count, engine->choose_block_count());
  const size_t computed_slot_count = model_.slot_count() - model_.column_count();
  const size_t block_bytes = sizeof(double) * kBlockRows * computed_slot_count;
  block_count = std::clamp<size_t>(kMaxSlotBytesPerWorker / block_bytes, 1, block_count);
  const size_t task_count =
      round_up(ceil_div(table.row_count, block_count * kBlockRows), pool.size());
  const size_t rows_per_task =
      std::min(table.row_count, round_up(ceil_div(table.row_count, task_count), kMinRowsPerTask));
  require_memory(8.0 * static_cast<double>(rows_per_task * pool.size() * computed_slot_count),
                 "prediction");
  std::vector<std::unique_ptr<Worker>> workers(pool.size());
  pool.parallel_for(ceil_div(table.row_count, rows_per_task), [&](size_t task,
                                                                  size_t worker_index) {
    if (!workers[worker_index])
      workers[worker_index] = std::make_unique<Worker>(*this, engines, table, rows_per_task, pool);
    body(*workers[worker_index], IndexRange{0, table.row_count}.get_chunk(task, rows_per_task));
  });
}

void Predictor::predict(const TableView& table, const PredictionRequest& request, ThreadPool& pool,
                        double* out) const {
  if (request.output_kind != OutputKind::tree_sums)
    check_link_offsets(model_.link(), request.offsets.size());
  check_offset_values(request.offsets, table.row_count);
  size_t first_slot = model_.slot_count() - model_.link().output_count();
  size_t slot = model_.column_count();
  for (const Node& node : model_.nodes) {
    if (request.output_kind == OutputKind::tree_sums &&
        std::holds_alternative<EnsembleNode>(node) &&
        gbdt::get_output_count(node) == get_output_count(OutputKind::tree_sums))
      first_slot = slot;
    slot += gbdt::get_output_count(node);
  }
  for_each_row_range(table, pool, [&](Worker& worker, IndexRange rows) {
    worker.evaluate_rows(rows, request);
    worker.write_outputs(first_slot, get_output_count(request.output_kind), out);
  });
}

void Predictor::find_leaves(const TableView& table, ThreadPool& pool, int32_t* out) const {
  for_each_row_range(table, pool, [&](Worker& worker, IndexRange rows) {
    worker.evaluate_rows(rows, {.output_kind = OutputKind::tree_sums}, out);
  });
}

}  // namespace gbdt
