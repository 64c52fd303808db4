#include "boosting/linear_leaf_nodes.hpp"

#include <utility>

namespace gbdt {
namespace {

// Maps each column that has a slope to its output, counted from the output of the constants.
using SlopeOutputs = std::map<ColumnIndex, uint32_t>;

SlopeOutputs assign_slope_outputs(std::span<const std::vector<LeafFunction>> tree_functions) {
  SlopeOutputs outputs;
  for (const std::vector<LeafFunction>& functions : tree_functions) {
    for (const LeafFunction& function : functions) {
      for (const ColumnIndex column : function.columns) outputs[column] = 0;
    }
  }
  uint32_t output_count = 0;
  for (auto& entry : outputs) entry.second = ++output_count;
  return outputs;
}

// Replaces the scalar leaves of `tree` with sparse vectors of a constant and its slopes.
void store_slopes(std::span<const LeafFunction> functions, const SlopeOutputs& slope_outputs,
                  Tree& tree) {
  const std::vector<double> constants = std::exchange(tree.values, {});
  tree.output_count = 1 + slope_outputs.size();
  tree.first_output *= tree.output_count;
  tree.value_starts = {0};
  for (size_t leaf = 0; leaf < functions.size(); ++leaf) {
    const LeafFunction& function = functions[leaf];
    std::map<uint32_t, double> values{{0, constants[leaf] + function.intercept}};
    for (size_t i = 0; i < function.columns.size(); ++i)
      values[slope_outputs.at(function.columns[i])] = function.slopes[i];
    for (const auto& [output, value] : values) {
      tree.value_outputs.push_back(output);
      tree.values.push_back(value);
    }
    tree.value_starts.push_back(tree.values.size());
  }
}

}  // namespace

std::vector<SlotIndex> add_linear_leaf_nodes(EnsembleNode ensemble, const LinearLeaves& leaves,
                                             Model& model) {
  const SlopeOutputs slope_outputs =
      assign_slope_outputs(std::span(leaves.tree_functions).first(ensemble.trees.size()));
  if (slope_outputs.empty()) return model.add_node(std::move(ensemble));
  const size_t stride = 1 + slope_outputs.size();
  const std::vector<double> base_scores = ensemble.base_scores;
  ensemble.base_scores.assign(base_scores.size() * stride, 0);
  for (size_t k = 0; k < base_scores.size(); ++k) ensemble.base_scores[k * stride] = base_scores[k];
  for (size_t index = 0; index < ensemble.trees.size(); ++index)
    store_slopes(leaves.tree_functions[index], slope_outputs, ensemble.trees[index]);

  // Model::add_node counts all slots, so it would take quadratic time for these many nodes.
  auto next_slot = static_cast<SlotIndex>(model.slot_count());
  const auto append_node = [&](Node node) {
    const SlotIndex first_slot = next_slot;
    next_slot += get_output_count(model.nodes.emplace_back(std::move(node)));
    return first_slot;
  };
  const SlotIndex ensemble_slot = append_node(std::move(ensemble));
  const SlotIndex first_input_slot = next_slot;
  for (const auto& entry : slope_outputs) append_node(leaves.standardizers.at(entry.first));
  std::vector<SlotIndex> raw_score_slots;
  for (size_t k = 0; k < base_scores.size(); ++k) {
    const auto constant_slot = static_cast<SlotIndex>(ensemble_slot + k * stride);
    std::vector<SlotIndex> terms{constant_slot};
    for (SlotIndex i = 0; i < slope_outputs.size(); ++i) {
      terms.push_back(append_node(ArithmeticNode{.operation = ArithmeticNode::Operation::product,
                                                 .left = constant_slot + 1 + i,
                                                 .right = first_input_slot + i}));
    }
    raw_score_slots.push_back(
        append_node(LinearNode::make_weighted_sum(terms, std::vector(terms.size(), 1.0))));
  }
  return raw_score_slots;
}

}  // namespace gbdt
