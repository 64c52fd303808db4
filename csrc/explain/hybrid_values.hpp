// The values of pair slots in hybrids of one explained row and a chunk of background rows. A
// hybrid takes one input of the pair from each of the two rows.
#pragma once

#include <vector>

#include "explain/feature_map.hpp"
#include "explain/tree_shap.hpp"
#include "predict/slot_buffer.hpp"

namespace gbdt {

class HybridValues {
 public:
  HybridValues(const Model& model, const ShapFeatureMap& features);
  HybridValues(const HybridValues&) = delete;
  HybridValues& operator=(const HybridValues&) = delete;
  ~HybridValues() = default;

  void compute_hybrids(const SlotMatrix& explained, size_t row, const SlotMatrix& background,
                       IndexRange chunk);

  // For each row of the chunk, padded to a multiple of 8: the value of `slot` with pair input
  // `background_input` (0 or 1) from that row, and the other from the explained row.
  const double* get_values(SlotIndex slot, size_t background_input) {
    return slots_.get_values(slot) + background_input * slots_.row_count() / 2;
  }

 private:
  struct PairNode {
    const Node* node;
    SlotIndex first_slot;
  };

  const ShapFeatureMap& features_;
  std::vector<PairNode> nodes_;                   // the nodes of used pair slots, in order
  std::array<Block<double>, 2> column_inputs_{};  // of the node being computed
  TableView table_;
  SlotBuffer slots_;
};

}  // namespace gbdt
