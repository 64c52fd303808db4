// An ensemble compiled for traversal on integer keys, which need no bin search.
//
// A key is an order-preserving integer image of a value or a threshold. A slot has one key for the
// splits that send missing values left, in which missing is the minimum, and one for the other
// splits. A small set, of up to 56 categories, is also stored as a threshold: shifting the
// threshold by Key::shift moves the category's bit to the top, so the same comparison tests
// membership.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "model/model.hpp"
#include "predict/engines/batch_engine.hpp"
#include "predict/engines/ensemble_analysis.hpp"
#include "predict/engines/row_engine.hpp"
#include "runtime/types.hpp"

namespace gbdt {

class IntegerKeyEngine final : public BatchEngine, public RowEngine {
 public:
  // A row goes right if value > threshold << shift.
  struct Key {
    uint64_t value;
    uint64_t shift;
  };

  // Whether the node count fits in a ChildIndex.
  static bool is_compatible(const EnsembleAnalysis& analysis);
  // The approximate CPU cycles of predict_row.
  static size_t estimate_row_cycles(const EnsembleAnalysis& analysis);

  // Throws InputError unless is_compatible(analysis), because no other RowEngine is more general.
  explicit IntegerKeyEngine(const EnsembleAnalysis& analysis);

  std::unique_ptr<BlockInputs> make_inputs() const override;
  void prepare_inputs(SlotBuffer& slots, BlockInputs& inputs) const override;
  void find_leaves(size_t tree_index, BlockInputs& inputs, ChildIndex* leaves) const override;

  std::unique_ptr<Scratch> make_scratch() const override;
  void predict_row(const double* slots, Scratch& scratch, double* out) const override;

 private:
  struct KeyInputs;
  struct RowScratch;

  enum class KeyKind : uint8_t { missing_left, missing_right, small_set, large_set };

  struct KeySource {
    SlotIndex slot;
    KeyKind kind;
  };

  struct FlatNode {
    // A key, a small set, or a leaf's value if is_round_robin_. For a large set, the low half is
    // its offset in large_set_bytes_, and the high half is the distance to its zero byte.
    uint64_t threshold;
    uint32_t key_index;
    ChildIndex child;
  };

  size_t get_input_bytes_per_row() const override { return sizeof(Key) * key_sources_.size(); }
  FlatNode make_node(const Tree& tree, ChildIndex child, std::vector<uint32_t>& key_numbers);
  static Key make_key(double value, KeyKind key_kind);
  void compute_keys(size_t key_index, std::span<const double> values, Key* keys) const;
  // Calls traverse_nodes. get_keys(item) returns the keys of the item's row.
  template <class GetKeys, class RecordNode>
  void traverse(int32_t* node_indices, uint32_t* items, size_t item_count, const GetKeys& get_keys,
                const RecordNode& record_node) const;

  bool is_round_robin_;
  std::vector<KeySource> key_sources_;
  std::vector<FlatNode> nodes_;
  std::vector<int32_t> roots_;
  // For each large set: a byte whose bit 0 is `missing_left`, the bitset, and a zero byte.
  std::vector<uint8_t> large_set_bytes_;
  size_t large_set_count_ = 0;
  bool has_sets_ = false;
};

}  // namespace gbdt
