#include "predict/engines/batch_engine.hpp"

#include <algorithm>

namespace gbdt {
namespace {

constexpr size_t kMaxCachedInputBytes = size_t{8} << 20;
constexpr size_t kMaxBlockCount = 128;

}  // namespace

size_t BatchEngine::choose_block_count() const {
  const auto is_large = [](const Tree& tree) { return tree.leaf_count() > 8 * kBlockRows; };
  if (std::ranges::none_of(ensemble_->trees, is_large)) return 1;
  const size_t row_bytes = get_input_bytes_per_row() + sizeof(double) * ensemble_->output_count();
  return std::clamp<size_t>(kMaxCachedInputBytes / (row_bytes * kBlockRows), 1, kMaxBlockCount);
}

void BatchEngine::add_leaf_values(size_t tree_index, BlockInputs& inputs, double* scores,
                                  size_t stride) const {
  Block<ChildIndex> leaves;
  find_leaves(tree_index, inputs, leaves.data());
  ensemble_->trees[tree_index].add_leaf_values({leaves.data(), inputs.row_count}, scores, stride);
}

}  // namespace gbdt
