// Checks the structural invariants of a model, so that evaluating one from any file is memory-safe.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>

#include "model/model.hpp"

namespace gbdt {
namespace {

void validate_leaves(const Tree& tree, size_t output_count) {
  require_valid(
      tree.output_count > 0 && size_t{tree.first_output} + tree.output_count <= output_count &&
          std::ranges::all_of(tree.value_outputs,
                              [&](uint32_t output) { return output < tree.output_count; }),
      "a tree's output index is out of range");
  const std::vector<uint32_t>& starts = tree.value_starts;
  const bool has_valid_values =
      tree.has_sparse_leaves()
          ? starts.size() == tree.leaf_count() + 1 && std::ranges::is_sorted(starts) &&
                starts.back() == tree.values.size() && starts.back() == tree.value_outputs.size()
          : tree.values.size() == tree.leaf_count() * tree.output_count;
  require_valid(has_valid_values && tree.covers.size() == tree.leaf_count(),
                "a tree's values or covers do not match its leaf count");
}

void validate_splits(const Tree& tree, const Schema& schema, size_t slot_count) {
  std::vector<uint8_t> parent_counts(tree.splits.size() +
                                     tree.leaf_count());  // splits, then leaves
  std::vector<uint8_t> set_use_counts(tree.category_sets.size());
  for (size_t split_index = 0; split_index < tree.splits.size(); ++split_index) {
    const Tree::Split& split = tree.splits[split_index];
    require_valid(split.slot < slot_count, "a split's slot index is out of range");
    const int32_t set_index = split.category_set_index;
    require_valid(
        set_index < 0 || (set_index < std::ssize(tree.category_sets) &&
                          set_use_counts[set_index]++ == 0 && schema.is_categorical(split.slot)),
        "a split's category set is missing or shared, or its column is not categorical");
    require_valid(!std::isnan(split.threshold), "a threshold is NaN");
    for (const ChildIndex child : {split.left, split.right}) {
      const size_t node_index = is_leaf(child) ? tree.splits.size() + decode_leaf(child) : child;
      const size_t end = is_leaf(child) ? parent_counts.size() : tree.splits.size();
      require_valid(
          node_index > split_index && node_index < end && parent_counts[node_index]++ == 0,
          "the splits do not form a tree");
    }
  }
}

void validate_node(const EnsembleNode& node, const Model& model, size_t slot_count) {
  require_valid(node.output_count() > 0 && node.divisor > 0,
                "an ensemble node has no outputs, or its divisor is not positive");
  for (const Tree& tree : node.trees) {
    validate_leaves(tree, node.output_count());
    validate_splits(tree, model.schema, slot_count);
  }
}

void require_node_outputs(std::span<const SlotIndex> inputs, const Model& model) {
  require_valid(std::ranges::min(inputs) >= model.column_count(),
                "a link or median node reads an input column instead of a node's output");
}

// Returns nullopt unless `slot` is a categorical column or the output of a CategoryCombinationNode.
std::optional<size_t> get_category_count(const Model& model, size_t slot) {
  if (model.schema.is_categorical(slot)) return model.schema.columns[slot].categories.size();
  size_t first_slot = model.column_count();
  for (auto node = model.nodes.begin(); first_slot <= slot;
       first_slot += get_output_count(*node++)) {
    const auto* combination = std::get_if<CategoryCombinationNode>(&*node);
    if (combination != nullptr && first_slot == slot) return combination->keys.size();
  }
  return std::nullopt;
}

void validate_node(const LinkNode& node, const Model& model, size_t /*slot_count*/) {
  const size_t input_count = node.inputs.size();
  require_valid(input_count > 0 && (node.kind != LinkKind::two_classes || input_count == 1) &&
                    (node.kind != LinkKind::mean_and_std || input_count == 2),
                "a link node has the wrong number of inputs");
  require_node_outputs(node.inputs, model);
}

void validate_node(const WeightedMedianNode& node, const Model& model, size_t /*slot_count*/) {
  require_valid(!node.inputs.empty() && node.inputs.size() == node.weights.size(),
                "a median node has the wrong number of weights");
  require_node_outputs(node.inputs, model);
}

void validate_node(const CategoryLookupNode& node, const Model& model, size_t /*slot_count*/) {
  const std::optional<size_t> category_count = get_category_count(model, node.column);
  require_valid(category_count.has_value(), "a lookup node does not read a categorical column");
  require_valid(node.value_count > 0 &&
                    node.values.size() == (category_count.value_or(0) + 2) * node.value_count,
                "a lookup node has the wrong number of values");
}

void validate_node(const CategoryCombinationNode& node, const Model& model, size_t /*slot_count*/) {
  require_valid(!node.columns.empty() && node.columns.size() == node.radices.size() &&
                    std::ranges::all_of(
                        node.columns,
                        [&](ColumnIndex column) { return model.schema.is_categorical(column); }),
                "a joint node needs categorical columns, and a radix for each");
}

void validate_node(const ArithmeticNode& /*node*/, const Model& /*model*/, size_t /*slot_count*/) {}

void validate_node(const LinearNode& node, const Model& /*model*/, size_t /*slot_count*/) {
  const size_t input_count = node.inputs.size();
  require_valid(input_count > 0 && node.lower_bounds.size() == input_count &&
                    node.upper_bounds.size() == input_count && node.centers.size() == input_count &&
                    !node.weights.empty() && node.weights.size() % input_count == 0 &&
                    (node.biases.empty() || node.biases.size() == node.output_count()) &&
                    (node.gains.empty() || node.gains.size() == input_count) &&
                    (node.missing_terms.empty() || node.missing_terms.size() == input_count),
                "a linear node's arrays differ in size");
}

void validate_node(const DatePartNode& node, const Model& /*model*/, size_t /*slot_count*/) {
  require_valid(node.utc_offsets.offset_seconds.size() == node.utc_offsets.transitions.size() + 1,
                "a date_part node needs one more UTC offset than it has transitions");
}

void validate_node(const TextScoreNode& node, const Model& model, size_t /*slot_count*/) {
  require_valid(model.schema.is_text(node.column), "a text_score node does not read a text column");
  // An empty vocabulary would let a short file declare any number of outputs.
  require_valid(!node.vocabulary.empty() && node.idf.size() == node.vocabulary.size() &&
                    node.weights.size() == node.vocabulary.size() * node.score_count,
                "a text_score node's arrays differ in size");
}

}  // namespace

void validate_model(const Model& model) {
  require_valid(!model.nodes.empty() && std::holds_alternative<LinkNode>(model.nodes.back()),
                "the last node is not a link node");
  for (const ColumnSchema& column : model.schema.columns) {
    require_valid(std::ranges::adjacent_find(column.categories, std::not_fn(std::less())) ==
                      column.categories.end(),
                  "a column's categories are not strictly ascending");
    require_valid(column.ranks.size() == column.ordered_categories.size() &&
                      std::ranges::is_sorted(column.ordered_categories),
                  "an ordered column needs ascending categories, and a rank for each");
    require_valid(!(column.is_text && column.is_categorical),
                  "a column is both text and categorical");
  }
  const ClassInfo& classes = model.classes;
  require_valid(classes.labels.empty() || classes.labels.size() == model.link().output_count(),
                "the number of class labels differs from the number of outputs");
  require_valid(classes.class_counts.empty() ||
                    (std::ranges::min(classes.class_counts) > 0 &&
                     std::accumulate(classes.class_counts.begin(), classes.class_counts.end(),
                                     size_t{0}) == classes.labels.size()),
                "the class counts of the targets do not match the class labels");
  size_t slot_count = model.column_count();
  for (const Node& node : model.nodes) {
    for (const SlotIndex slot : get_input_slots(node))
      require_valid(slot < slot_count, "a node reads a slot that no earlier node computes");
    std::visit([&](const auto& typed_node) { validate_node(typed_node, model, slot_count); }, node);
    slot_count += get_output_count(node);
  }
}

}  // namespace gbdt
