#include "backend/cuda/device_ensemble.hpp"

#include <limits>
#include <set>

namespace gbdt::cuda {
namespace {

// The arrays of PredictArguments, in host memory.
struct FlatEnsemble {
  std::vector<ChildIndex> roots;
  std::vector<PredictionSplit> splits;
  std::vector<uint8_t> category_bytes;
  std::vector<size_t> leaf_offsets{0};
  std::vector<LeafValue> leaf_values;

  void append_tree(const Tree& tree, std::span<const SlotIndex> slots) {
    const size_t first_split = splits.size();
    const size_t first_leaf = leaf_offsets.size() - 1;
    if (std::max(first_leaf + tree.leaf_count(), category_bytes.size()) >
        std::numeric_limits<ChildIndex>::max())
      throw_input_error(ErrorArgument{"device"}, "='cuda' supports at most 2^31 leaves");
    const auto relocate = [&](ChildIndex child) {
      return is_leaf(child) ? encode_leaf(first_leaf + decode_leaf(child))
                            : static_cast<ChildIndex>(first_split + child);
    };
    roots.push_back(relocate(tree.root()));
    for (const Tree::Split& split : tree.splits) {
      splits.push_back({.threshold = split.threshold,
                        .left = relocate(split.left),
                        .right = relocate(split.right),
                        .column_index = static_cast<uint32_t>(
                            std::ranges::lower_bound(slots, split.slot) - slots.begin()),
                        .category_offset = static_cast<uint32_t>(category_bytes.size()),
                        .category_byte_count = -1,
                        .missing_left = split.missing_left});
      if (split.category_set_index < 0) continue;
      const CategoryBitset& categories = tree.category_sets[split.category_set_index];
      splits.back().category_byte_count = static_cast<int32_t>(categories.size());
      category_bytes.insert(category_bytes.end(), categories.begin(), categories.end());
    }
    for (size_t leaf = 0; leaf < tree.leaf_count(); ++leaf) {
      tree.for_each_leaf_value(leaf, [&](size_t output, double value) {
        leaf_values.push_back({value, tree.first_output + output});
      });
      leaf_offsets.push_back(leaf_values.size());
    }
  }
};

}  // namespace

DeviceEnsemble::DeviceEnsemble(const EnsembleNode& ensemble, Stream& stream, ThreadPool& pool)
    : stream_(stream), ensemble_(ensemble) {
  std::set<SlotIndex> used_slots;
  for (const Tree& tree : ensemble.trees) {
    for (const Tree::Split& split : tree.splits) used_slots.insert(split.slot);
  }
  slots_.assign(used_slots.begin(), used_slots.end());
  FlatEnsemble flat;
  for (const Tree& tree : ensemble.trees) flat.append_tree(tree, slots_);
  roots_ = stream.make_device_copy(flat.roots, pool);
  splits_ = stream.make_device_copy(flat.splits, pool);
  category_bytes_ = stream.make_device_copy(flat.category_bytes, pool);
  leaf_offsets_ = stream.make_device_copy(flat.leaf_offsets, pool);
  leaf_values_ = stream.make_device_copy(flat.leaf_values, pool);
}

void DeviceEnsemble::predict(const DeviceTable& inputs, std::span<double> out, ThreadPool& pool) {
  GBDT_ASSERT(out.size() == inputs.row_count * ensemble_.output_count());
  stream_.launch(PredictArguments{.columns = stream_.stage(inputs.columns),
                                  .row_count = inputs.row_count,
                                  .roots = roots_.data(),
                                  .tree_count = roots_.size(),
                                  .splits = splits_.data(),
                                  .category_bytes = category_bytes_.data(),
                                  .leaf_offsets = leaf_offsets_.data(),
                                  .leaf_values = leaf_values_.data(),
                                  .base_scores = stream_.stage(ensemble_.base_scores),
                                  .output_count = ensemble_.output_count(),
                                  .divisor = ensemble_.divisor,
                                  .scores = scores_.reserve(stream_.device(), out.size())},
                 ceil_div(inputs.row_count, kThreadsPerBlock));
  stream_.download(scores_.data(), out, pool);
  stream_.synchronize();
}

}  // namespace gbdt::cuda
