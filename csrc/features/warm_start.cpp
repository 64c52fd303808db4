#include "features/warm_start.hpp"

#include <algorithm>

#include "model/input_slots.hpp"

namespace gbdt {
namespace {

// Returns the nodes before the first ensemble.
std::span<const Node> get_feature_nodes(const Model& model) {
  return {model.nodes.begin(), std::ranges::find_if(model.nodes, [](const Node& node) {
            return std::holds_alternative<EnsembleNode>(node);
          })};
}

// Returns the nodes between the first ensemble and the link.
std::span<const Node> get_linear_nodes(const Model& model) {
  return std::span(model.nodes)
      .first(model.nodes.size() - 1)
      .subspan(get_feature_nodes(model).size() + 1);
}

size_t count_output_slots(std::span<const Node> nodes) {
  size_t slot_count = 0;
  for (const Node& node : nodes) slot_count += get_output_count(node);
  return slot_count;
}

bool is_slot_range(std::span<const SlotIndex> slots, size_t first_slot, size_t slot_count) {
  return slots.size() == slot_count &&
         std::ranges::all_of(slots, [&](SlotIndex slot) { return slot == first_slot++; });
}

// Whether `nodes` are linear terms and then their sum with the ensemble, as CVBooster builds them.
bool is_sum_of_linear_terms(std::span<const Node> nodes, size_t ensemble_slot,
                            size_t output_count) {
  for (const Node& node : nodes) {
    const auto* linear = std::get_if<LinearNode>(&node);
    if (linear == nullptr || linear->output_count() != output_count) return false;
    const bool is_valid =
        &node == &nodes.back()
            ? is_slot_range(linear->inputs, ensemble_slot, nodes.size() * output_count) &&
                  linear->weights[0] == 1 && linear->biases.empty()
            : !linear->gains.empty() && std::ranges::max(linear->inputs) < ensemble_slot;
    if (!is_valid) return false;
  }
  return nodes.size() != 1;
}

bool are_encoders_equal(const Node& encoder, const Node& node) {
  if (encoder.index() != node.index()) return false;
  if (const auto* lookup = std::get_if<CategoryLookupNode>(&encoder))
    return *lookup == std::get<CategoryLookupNode>(node);
  return std::get<TextScoreNode>(encoder) == std::get<TextScoreNode>(node);
}

}  // namespace

const EnsembleNode* get_init_ensemble(const Model* init_model) {
  if (init_model == nullptr) return nullptr;
  const std::span<const Node> feature_nodes = get_feature_nodes(*init_model);
  if (feature_nodes.size() == init_model->nodes.size()) return nullptr;
  const auto& ensemble = std::get<EnsembleNode>(init_model->nodes[feature_nodes.size()]);
  const size_t ensemble_slot = init_model->column_count() + count_output_slots(feature_nodes);
  const size_t output_count = ensemble.output_count();
  const std::span<const Node> linear_nodes = get_linear_nodes(*init_model);
  const bool is_supported =
      is_sum_of_linear_terms(linear_nodes, ensemble_slot, output_count) &&
      is_slot_range(init_model->link().inputs, ensemble_slot + count_output_slots(linear_nodes),
                    output_count);
  return is_supported ? &ensemble : nullptr;
}

std::optional<LinearNode> merge_linear_terms(const Model& init_model) {
  const std::span<const Node> nodes = get_linear_nodes(init_model);
  if (nodes.empty()) return std::nullopt;
  const auto& sum = std::get<LinearNode>(nodes.back());
  const size_t output_count = sum.output_count();
  LinearNode merged;
  merged.biases.resize(output_count);
  for (size_t k = 0; k < output_count; ++k) {
    for (size_t term_index = 0; term_index + 1 < nodes.size(); ++term_index) {
      const auto& term = std::get<LinearNode>(nodes[term_index]);
      const double factor =
          sum.weights[k * sum.inputs.size() + (term_index + 1) * output_count + k];
      if (!term.biases.empty()) merged.biases[k] += factor * term.biases[k];
      for (size_t j = 0; j < term.inputs.size(); ++j) {
        merged.weights.push_back(factor * term.weights[k * term.inputs.size() + j]);
        if (k > 0) continue;
        merged.inputs.push_back(term.inputs[j]);
        merged.lower_bounds.push_back(term.lower_bounds[j]);
        merged.upper_bounds.push_back(term.upper_bounds[j]);
        merged.centers.push_back(term.centers[j]);
        merged.gains.push_back(term.gains[j]);
        merged.missing_terms.push_back(term.get_missing_term(j));
      }
    }
  }
  return merged;
}

void check_warm_start_size(size_t n_estimators, size_t fitted_count, std::string_view unit_name) {
  if (n_estimators < fitted_count) {
    throw_input_error(ErrorArgument{"n_estimators"}, "=", n_estimators, " is fewer than the ",
                      fitted_count, " ", unit_name, " already fitted, which warm_start=True keeps");
  }
}

WarmStartModel::WarmStartModel(const Model& init_model, std::span<const Node> new_encoder_nodes) {
  const EnsembleNode* init_ensemble = get_init_ensemble(&init_model);
  if (init_ensemble == nullptr)
    throw_input_error(ErrorArgument{"warm_start"}, " needs a model with exactly one ensemble");
  ensemble = *init_ensemble;
  linear_term = merge_linear_terms(init_model);
  const std::span<const Node> init_nodes = get_feature_nodes(init_model);
  if (new_encoder_nodes.size() <= init_nodes.size() &&
      std::ranges::equal(new_encoder_nodes, init_nodes.first(new_encoder_nodes.size()),
                         are_encoders_equal)) {
    feature_nodes.assign(init_nodes.begin() + std::ssize(new_encoder_nodes), init_nodes.end());
    return;
  }
  feature_nodes.assign(init_nodes.begin(), init_nodes.end());
  const auto shift_slot = [&, shift = count_output_slots(new_encoder_nodes)](SlotIndex& slot) {
    if (slot >= init_model.column_count()) slot += shift;
  };
  for (Node& node : feature_nodes) for_each_input_slot(node, shift_slot);
  for (Tree& tree : ensemble.trees) {
    for (Tree::Split& split : tree.splits) shift_slot(split.slot);
  }
  if (linear_term) std::ranges::for_each(linear_term->inputs, shift_slot);
}

}  // namespace gbdt
