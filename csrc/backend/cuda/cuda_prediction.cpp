#include "backend/cuda/cuda_prediction.hpp"

#include <deque>

#include "backend/cuda/device_ensemble.hpp"

namespace gbdt::cuda {
namespace {

// Bounds the duration of a kernel, which cancellation cannot interrupt.
constexpr size_t kMaxTraversalsPerChunk = size_t{1} << 30;

// Evaluates the model graph for one chunk of rows at a time.
class GraphEvaluator {
 public:
  // If `device_table` is not null, it replaces the columns of `table`.
  GraphEvaluator(const DevicePredictionRequest& request, const TableView& table,
                 const DeviceTable* device_table, ThreadPool& pool)
      : request_(request),
        table_(table),
        device_table_(device_table),
        pool_(pool),
        stream_(request.device),
        column_uploader_(stream_),
        computed_uploader_(stream_) {
    request.model.for_each_node<EnsembleNode>([&](const EnsembleNode& ensemble) {
      ensembles_.emplace_back(ensemble, stream_, pool);
      tree_count_ += ensemble.trees.size();
    });
  }

  void predict(double* out) {
    GBDT_ASSERT(request_.output_kind != OutputKind::tree_sums);
    const Model& model = request_.model;
    check_link_offsets(model.link(), request_.offsets.size());
    check_offset_values(request_.offsets, table_.row_count);
    const size_t chunk_rows =
        std::min({TableUploader::choose_chunk_rows(model.slot_count()),
                  ceil_div(kMaxTraversalsPerChunk, tree_count_ + 1), table_.row_count});
    computed_values_ = AlignedBuffer<double>(count_computed_slots() * chunk_rows);
    for (size_t begin = 0; begin < table_.row_count; begin += chunk_rows) {
      chunk_ = {begin, std::min(begin + chunk_rows, table_.row_count)};
      evaluate_chunk(out);
    }
  }

 private:
  size_t count_computed_slots() const {
    return request_.model.slot_count() - table_.column_count();
  }

  // The chunk's values of a slot that is not a column.
  double* get_computed_values(size_t slot) {
    return &computed_values_[(slot - table_.column_count()) * chunk_.size()];
  }

  void evaluate_chunk(double* out) {
    const auto is_ensemble = [](const Node& node) {
      return std::holds_alternative<EnsembleNode>(node);
    };
    auto next_ensemble = ensembles_.begin();
    size_t slot = table_.column_count();
    for (std::span<const Node> nodes = request_.model.nodes; !nodes.empty();) {
      const size_t host_node_count = std::ranges::find_if(nodes, is_ensemble) - nodes.begin();
      const auto step_nodes = nodes.first(std::max<size_t>(host_node_count, 1));
      if (host_node_count > 0) {
        evaluate_host_nodes(step_nodes, slot, out);
      } else {
        DeviceEnsemble& ensemble = *next_ensemble++;
        ensemble.predict(get_device_inputs(ensemble.slots()),
                         {get_computed_values(slot), get_output_count(nodes[0]) * chunk_.size()},
                         pool_);
      }
      for (const Node& node : step_nodes) slot += get_output_count(node);
      nodes = nodes.subspan(step_nodes.size());
    }
  }

  // Returns the chunk's values of the ascending `slots`, in device memory.
  DeviceTable get_device_inputs(std::span<const SlotIndex> slots) {
    DeviceTable inputs{.row_count = chunk_.size(), .columns = {}};
    std::vector<Column> host_columns;
    std::vector<Column> computed_columns;
    for (const SlotIndex slot : slots) {
      if (slot >= table_.column_count()) {
        computed_columns.push_back(Column::from_values(get_computed_values(slot)));
      } else if (device_table_ == nullptr) {
        host_columns.push_back(table_.columns[slot]);
      } else {
        ValueColumn& column = inputs.columns.emplace_back(device_table_->columns[slot]);
        column.data = column.get_address(chunk_.begin);
      }
    }
    for (const DeviceTable& uploaded :
         {column_uploader_.upload_rows(host_columns, chunk_, pool_),
          computed_uploader_.upload_rows(computed_columns, {0, chunk_.size()}, pool_)})
      std::ranges::copy(uploaded.columns, std::back_inserter(inputs.columns));
    return inputs;
  }

  // `nodes` has no ensemble, and its outputs start at `first_slot`. The link writes to `out`.
  void evaluate_host_nodes(std::span<const Node> nodes, size_t first_slot, double* out) {
    std::vector<std::optional<SlotBuffer>> buffers(pool_.size());
    pool_.parallel_for(ceil_div(chunk_.size(), kBlockRows), [&](size_t task_index, size_t worker) {
      if (!buffers[worker]) buffers[worker].emplace(table_, count_computed_slots());
      SlotBuffer& slots = *buffers[worker];
      slots.select_block(chunk_.get_chunk(task_index, kBlockRows));
      const size_t offset = task_index * kBlockRows;
      for (size_t slot = table_.column_count(); slot < first_slot; ++slot)
        std::copy_n(get_computed_values(slot) + offset, slots.row_count(), slots.get_values(slot));
      size_t slot = first_slot;
      for (const Node& node : nodes) {
        if (&node == &request_.model.nodes.back()) {
          write_link_outputs(slots, slot, out);
          return;
        }
        evaluate_node(node, slots, slots.get_values(slot));
        for (const size_t end = slot + get_output_count(node); slot < end; ++slot)
          std::copy_n(slots.get_values(slot), slots.row_count(),
                      get_computed_values(slot) + offset);
      }
    });
  }

  void write_link_outputs(SlotBuffer& slots, size_t first_slot, double* out) const {
    const LinkNode& link = request_.model.link();
    const size_t output_count =
        request_.output_kind == OutputKind::predictions ? link.output_count() : link.inputs.size();
    double* values = slots.get_values(first_slot);
    evaluate_node(link, slots, values, request_.output_kind, request_.offsets);
    for (size_t i = 0; i < slots.row_count(); ++i) {
      for (size_t k = 0; k < output_count; ++k)
        out[(slots.block().begin + i) * output_count + k] = values[k * slots.stride() + i];
    }
  }

  const DevicePredictionRequest& request_;
  const TableView& table_;
  const DeviceTable* device_table_;
  ThreadPool& pool_;
  Stream stream_;
  TableUploader column_uploader_;
  TableUploader computed_uploader_;
  std::deque<DeviceEnsemble> ensembles_;
  size_t tree_count_ = 0;
  IndexRange chunk_;
  AlignedBuffer<double> computed_values_;  // by slot, then row of the chunk
};

}  // namespace

void predict_host_table(const DevicePredictionRequest& request, const TableView& table,
                        ThreadPool& pool, double* out) {
  if (table.sparse) throw_sparse_input_error();
  GraphEvaluator(request, table, nullptr, pool).predict(out);
}

bool can_predict_in_place(const Model& model, size_t column_count) {
  const auto reads_column = [&](const Node& node) {
    return std::ranges::any_of(get_input_slots(node),
                               [&](SlotIndex slot) { return slot < column_count; });
  };
  return column_count == model.column_count() &&
         std::ranges::none_of(model.schema.columns, &ColumnSchema::needs_encoding) &&
         std::ranges::none_of(model.nodes, reads_column);
}

void predict_device_table(const DevicePredictionRequest& request, const DeviceTable& table,
                          ThreadPool& pool, double* out) {
  GBDT_ASSERT(can_predict_in_place(request.model, table.columns.size()));
  const TableView placeholder{table.row_count, {table.columns.size(), Column::make_zeros()}};
  GraphEvaluator(request, placeholder, &table, pool).predict(out);
}

}  // namespace gbdt::cuda
