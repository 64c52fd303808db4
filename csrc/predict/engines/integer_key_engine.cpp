#include "predict/engines/integer_key_engine.hpp"

#include <bit>
#include <cmath>

#include "predict/engines/tree_traversal.hpp"

namespace gbdt {
namespace {

constexpr uint64_t kTopBit = uint64_t{1} << 63;
constexpr uint64_t kAllBits = ~uint64_t{0};
// In a small set, bit 63 stands for missing values and bit 62 for every category id from 62 up.
constexpr size_t kMaxSmallSetBytes = 7;
// The Key::shift that marks the key of a large set, whose Key::value is a bit index in that set's
// part of large_set_bytes_.
constexpr uint64_t kLargeSetShift = 64;
constexpr size_t kMaxLargeSetBytes = std::numeric_limits<uint32_t>::max();
// If more than one node in this many has a large set, a branch on the node's kind is unpredictable.
constexpr size_t kNodesPerFrequentLargeSet = 8;
constexpr size_t kKeyKindCount = 4;
constexpr size_t kMaxKeyLeafCount = std::numeric_limits<ChildIndex>::max() / 2;

uint64_t convert_to_ordered_bits(double value) {
  const auto bits = std::bit_cast<int64_t>(value + 0.0);  // the addition turns -0 into 0
  return bits ^ ((bits >> 63) | kTopBit);
}

size_t count_leaves(const EnsembleNode& ensemble) {
  size_t leaf_count = 0;
  for (const Tree& tree : ensemble.trees) leaf_count += tree.leaf_count();
  return leaf_count;
}

}  // namespace

struct IntegerKeyEngine::KeyInputs : BlockInputs {
  AlignedBuffer<Key> keys;  // row-major, with one key per KeySource
};

struct IntegerKeyEngine::RowScratch : Scratch {
  RowScratch(size_t key_count, size_t tree_count)
      : keys(key_count + 1), node_indices(tree_count), items(tree_count), leaf_nodes(tree_count) {}

  std::vector<Key> keys;
  std::vector<int32_t> node_indices;
  std::vector<uint32_t> items;
  std::vector<int32_t> leaf_nodes;  // by tree: an index in nodes_
};

bool IntegerKeyEngine::is_compatible(const EnsembleAnalysis& analysis) {
  return count_leaves(analysis.ensemble()) <= kMaxKeyLeafCount;
}

size_t IntegerKeyEngine::estimate_row_cycles(const EnsembleAnalysis& analysis) {
  size_t cycles = 0;
  for (const Tree& tree : analysis.ensemble().trees)
    cycles += 7 * (std::bit_width(tree.leaf_count()) + 3);
  return cycles;
}

IntegerKeyEngine::IntegerKeyEngine(const EnsembleAnalysis& analysis)
    : BatchEngine(EngineKind::integer_key, analysis.ensemble()),
      is_round_robin_(ensemble().is_round_robin()) {
  const size_t leaf_count = count_leaves(ensemble());
  if (leaf_count > kMaxKeyLeafCount)
    throw_input_error("an ensemble has ", leaf_count, " leaves, but the maximum is ",
                      kMaxKeyLeafCount);
  nodes_.reserve(2 * leaf_count);
  std::vector<uint32_t> key_numbers;
  for (const Tree& tree : ensemble().trees) {
    roots_.push_back(
        flatten_subtree(tree, tree.root(), tree.compute_split_covers(), nodes_,
                        [&](ChildIndex child) { return make_node(tree, child, key_numbers); }));
  }
}

// `key_numbers` holds the key index plus 1 for each slot and KeyKind, or 0 if it has no key yet.
IntegerKeyEngine::FlatNode IntegerKeyEngine::make_node(const Tree& tree, ChildIndex child,
                                                       std::vector<uint32_t>& key_numbers) {
  if (is_leaf(child))
    return {
        .threshold = is_round_robin_ ? std::bit_cast<uint64_t>(tree.values[decode_leaf(child)]) : 0,
        .key_index = 0,
        .child = child};
  const Tree::Split& split = tree.splits[child];
  KeyKind key_kind = split.missing_left ? KeyKind::missing_left : KeyKind::missing_right;
  uint64_t threshold = convert_to_ordered_bits(split.threshold);
  if (split.category_set_index >= 0) {
    has_sets_ = true;
    const CategoryBitset& set = tree.category_sets[split.category_set_index];
    key_kind = set.size() <= kMaxSmallSetBytes ? KeyKind::small_set : KeyKind::large_set;
    if (key_kind == KeyKind::small_set) {
      threshold = split.missing_left ? kTopBit : 0;
      std::ranges::copy(set, reinterpret_cast<uint8_t*>(&threshold));
    } else {
      threshold = large_set_bytes_.size() | (set.size() + 1) << 32;
      large_set_bytes_.push_back(split.missing_left ? 1 : 0);
      large_set_bytes_.insert(large_set_bytes_.end(), set.begin(), set.end());
      large_set_bytes_.push_back(0);
      ++large_set_count_;
      if (large_set_bytes_.size() > kMaxLargeSetBytes)
        throw_input_error("the category sets of an ensemble exceed ", kMaxLargeSetBytes, " bytes");
    }
  }
  const size_t index = split.slot * kKeyKindCount + static_cast<size_t>(key_kind);
  key_numbers.resize(std::max(key_numbers.size(), index + 1));
  if (key_numbers[index] == 0) {
    key_sources_.push_back({split.slot, key_kind});
    key_numbers[index] = key_sources_.size();
  }
  return {.threshold = threshold, .key_index = key_numbers[index] - 1, .child = child};
}

inline IntegerKeyEngine::Key IntegerKeyEngine::make_key(double value, KeyKind key_kind) {
  if (std::isnan(value)) [[unlikely]] {
    constexpr std::array<Key, kKeyKindCount> kMissingKeys{
        {{0, 0}, {kAllBits, 0}, {kTopBit, 0}, {0, kLargeSetShift}}};
    return kMissingKeys[static_cast<size_t>(key_kind)];
  }
  if (key_kind < KeyKind::small_set) return {convert_to_ordered_bits(value), 0};
  const auto id = static_cast<uint64_t>(value);
  return key_kind == KeyKind::small_set ? Key{kTopBit, 63 - std::min<uint64_t>(id, 62)}
                                        : Key{id + 8, kLargeSetShift};
}

template <class GetKeys, class RecordNode>
void IntegerKeyEngine::traverse(int32_t* node_indices, uint32_t* items, size_t item_count,
                                const GetKeys& get_keys, const RecordNode& record_node) const {
  const auto exceeds_threshold = [&](const FlatNode& node, uint32_t item) {
    return get_keys(item)[node.key_index].value > node.threshold;
  };
  const auto exceeds_shifted_threshold = [&](const FlatNode& node, uint32_t item) {
    const auto [value, shift] = get_keys(item)[node.key_index];
    return value > node.threshold << (shift % kLargeSetShift);
  };
  // Runs both tests, and selects the result with a mask.
  const uint8_t* set_bytes = large_set_bytes_.data();
  const auto goes_right = [&](const FlatNode& node, uint32_t item) -> int32_t {
    const auto [value, shift] = get_keys(item)[node.key_index];
    const uint64_t is_large_set =
        shift / kLargeSetShift & (static_cast<uint32_t>(~node.child) >> 31);
    const uint64_t location = node.threshold & -is_large_set;
    const uint8_t byte =
        set_bytes[static_cast<uint32_t>(location) + std::min(value / 8, location >> 32)];
    return static_cast<int32_t>((is_large_set & ~(byte >> (value % 8))) |
                                (~is_large_set & uint64_t{exceeds_shifted_threshold(node, item)}));
  };
  const auto goes_right_with_branch = [&](const FlatNode& node, uint32_t item) -> bool {
    if (get_keys(item)[node.key_index].shift != kLargeSetShift) [[likely]]
      return exceeds_shifted_threshold(node, item);
    return goes_right(node, item) != 0;
  };
  if (large_set_count_ * kNodesPerFrequentLargeSet > nodes_.size()) {
    traverse_nodes(nodes_.data(), node_indices, items, item_count, goes_right, record_node);
  } else if (has_sets_) {
    traverse_nodes(nodes_.data(), node_indices, items, item_count, goes_right_with_branch,
                   record_node);
  } else {
    traverse_nodes(nodes_.data(), node_indices, items, item_count, exceeds_threshold, record_node);
  }
}

std::unique_ptr<RowEngine::Scratch> IntegerKeyEngine::make_scratch() const {
  return std::make_unique<RowScratch>(key_sources_.size(), roots_.size());
}

void IntegerKeyEngine::predict_row(const double* slots, Scratch& scratch, double* out) const {
  auto& row_scratch = static_cast<RowScratch&>(scratch);
  Key* keys = row_scratch.keys.data();
  for (size_t i = 0; i < key_sources_.size(); ++i)
    keys[i] = make_key(slots[key_sources_[i].slot], key_sources_[i].kind);
  std::ranges::copy(roots_, row_scratch.node_indices.begin());
  int32_t* leaf_nodes = row_scratch.leaf_nodes.data();
  traverse(
      row_scratch.node_indices.data(), row_scratch.items.data(), roots_.size(),
      [keys](uint32_t) { return keys; },
      [leaf_nodes](uint32_t tree, int32_t node_index) { leaf_nodes[tree] = node_index; });
  const size_t output_count = ensemble().output_count();
  for (size_t k = 0; k < output_count; ++k) {
    double sum = ensemble().base_scores[k];
    for (size_t tree = k; is_round_robin_ && tree < roots_.size(); tree += output_count)
      sum += std::bit_cast<double>(nodes_[leaf_nodes[tree]].threshold);
    out[k] = sum;
  }
  for (size_t tree = 0; !is_round_robin_ && tree < roots_.size(); ++tree)
    ensemble().trees[tree].add_leaf_values({&nodes_[leaf_nodes[tree]].child, 1}, out, 1);
  ensemble().apply_divisor(out, 1);
}

void IntegerKeyEngine::compute_keys(size_t key_index, std::span<const double> values,
                                    Key* keys) const {
  for (size_t row = 0; row < values.size(); ++row)
    keys[row * key_sources_.size() + key_index] =
        make_key(values[row], key_sources_[key_index].kind);
}

std::unique_ptr<BatchEngine::BlockInputs> IntegerKeyEngine::make_inputs() const {
  return std::make_unique<KeyInputs>();
}

void IntegerKeyEngine::prepare_inputs(SlotBuffer& slots, BlockInputs& inputs) const {
  AlignedBuffer<Key>& keys = static_cast<KeyInputs&>(inputs).keys;
  inputs.row_count = slots.row_count();
  // A leaf reads key 0, even if the ensemble has no splits.
  const size_t key_count = std::max<size_t>(key_sources_.size() * slots.row_count(), 1);
  if (keys.size() < key_count) keys = AlignedBuffer<Key>(key_count);
  keys[0] = {};
  Block<double> scratch;
  for (size_t key_index = 0; key_index < key_sources_.size(); ++key_index) {
    const double* values = slots.read_values(key_sources_[key_index].slot, scratch.data());
    compute_keys(key_index, {values, slots.row_count()}, keys.data());
  }
}

void IntegerKeyEngine::find_leaves(size_t tree_index, BlockInputs& inputs,
                                   ChildIndex* leaves) const {
  const Key* keys = static_cast<KeyInputs&>(inputs).keys.data();
  const size_t row_count = inputs.row_count;
  Block<int32_t> node_indices;
  Block<RowIndex> rows;
  std::fill_n(node_indices.data(), row_count, roots_[tree_index]);
  const size_t keys_per_row = key_sources_.size();
  traverse(
      node_indices.data(), rows.data(), row_count,
      [=](RowIndex row) { return keys + row * keys_per_row; },
      [&](RowIndex row, int32_t node_index) { leaves[row] = nodes_[node_index].child; });
}

}  // namespace gbdt
