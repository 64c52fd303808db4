#include "predict/engines/reference_engine.hpp"

#include <cmath>
#include <cstring>
#include <deque>
#include <numeric>
#include <vector>

#include "predict/engines/tree_traversal.hpp"

namespace gbdt {
namespace {

template <class T>
double read_unaligned(const std::byte* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

struct SlotView {
  const std::byte* data = nullptr;  // null until a split reads the slot
  ptrdiff_t stride = 0;             // in bytes
  bool is_float32 = false;          // otherwise float64
};

class ReferenceInputs : public BatchEngine::BlockInputs {
 public:
  void select_block(SlotBuffer& slots, size_t slot_count);
  // Writes the encoded leaf of each row to `row_nodes`.
  void find_leaves(const Tree& tree, ChildIndex* row_nodes);

 private:
  SlotView make_slot_view(size_t slot);

  SlotBuffer* slots_ = nullptr;
  std::vector<SlotView> slot_views_;              // by slot
  std::deque<Block<double>> conversion_buffers_;  // for columns that cannot be read in place
  size_t used_buffer_count_ = 0;
};

void ReferenceInputs::select_block(SlotBuffer& slots, size_t slot_count) {
  row_count = slots.row_count();
  slots_ = &slots;
  slot_views_.assign(slot_count, {});
  used_buffer_count_ = 0;
}

// Kept out of the loop in find_leaves, which rarely calls it.
[[gnu::noinline]] SlotView ReferenceInputs::make_slot_view(size_t slot) {
  const TableView& table = slots_->table();
  if (!table.sparse && slot < table.column_count()) {
    const auto [data, stride, type, row_indices] = table.columns[slot];
    const auto first_row = static_cast<ptrdiff_t>(slots_->block().begin);
    if (row_indices == nullptr && table.columns[slot].is_float32_or_float64())
      return {.data = static_cast<const std::byte*>(data) + first_row * stride,
              .stride = stride,
              .is_float32 = type == NumberType::f32};
  }
  if (used_buffer_count_ == conversion_buffers_.size()) conversion_buffers_.emplace_back();
  const double* values =
      slots_->read_values(slot, conversion_buffers_[used_buffer_count_++].data());
  return {.data = reinterpret_cast<const std::byte*>(values),
          .stride = sizeof(double),
          .is_float32 = false};
}

// The rows advance one depth at a time, and the child is selected without a branch, so the cache
// misses of different rows overlap.
void ReferenceInputs::find_leaves(const Tree& tree, ChildIndex* __restrict row_nodes) {
  Block<RowIndex> rows;
  size_t active_count = row_count;
  std::fill_n(row_nodes, active_count, tree.root());
  if (tree.splits.empty()) return;
  std::iota(rows.begin(), rows.begin() + active_count, 0);
  const Tree::Split* splits = tree.splits.data();
  SlotView* slot_views = slot_views_.data();
  for (; active_count > 0;
       active_count = remove_finished_rows(rows.data(), active_count, row_nodes)) {
    for (size_t i = 0; i < active_count; ++i) {
      const ptrdiff_t row = rows[i];
      const Tree::Split& split = splits[row_nodes[row]];
      SlotView& view = slot_views[split.slot];
      if (view.data == nullptr) [[unlikely]]
        view = make_slot_view(split.slot);
      const std::byte* address = view.data + row * view.stride;
      const double value =
          view.is_float32 ? read_unaligned<float>(address) : read_unaligned<double>(address);
      ChildIndex is_left = value <= split.threshold ? 1 : 0;
      if (std::isnan(value)) [[unlikely]] {
        is_left = split.missing_left ? 1 : 0;
      } else if (split.category_set_index >= 0) [[unlikely]] {
        const CategoryBitset& set = tree.category_sets[split.category_set_index];
        is_left = contains_category(set, static_cast<size_t>(value)) ? 1 : 0;
      }
      row_nodes[row] = split.right ^ ((split.left ^ split.right) & -is_left);
      prefetch_child(splits, row_nodes[row]);
    }
  }
}

}  // namespace

std::unique_ptr<BatchEngine::BlockInputs> ReferenceEngine::make_inputs() const {
  return std::make_unique<ReferenceInputs>();
}

void ReferenceEngine::prepare_inputs(SlotBuffer& slots, BlockInputs& inputs) const {
  static_cast<ReferenceInputs&>(inputs).select_block(slots, slot_count_);
}

void ReferenceEngine::find_leaves(size_t tree_index, BlockInputs& inputs,
                                  ChildIndex* leaves) const {
  static_cast<ReferenceInputs&>(inputs).find_leaves(ensemble().trees[tree_index], leaves);
}

}  // namespace gbdt
