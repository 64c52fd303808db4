// Checks the initial model of a warm start, and adapts its trees to the slot layout of the model
// that continues training.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "model/model.hpp"

namespace gbdt {

// Returns the ensemble of `init_model` if its nodes are, in order: features, one ensemble, any
// linear terms and their sum with the ensemble, and the link. Returns null for any other model, or
// if `init_model` is null.
const EnsembleNode* get_init_ensemble(const Model* init_model);

// Returns one node that computes what the linear terms of `init_model` add to its raw scores, or
// nullopt if it has none. get_init_ensemble must accept `init_model`.
std::optional<LinearNode> merge_linear_terms(const Model& init_model);

// Throws InputError if `n_estimators` is below `fitted_count`. `unit_name` is "trees" or "rounds".
void check_warm_start_size(size_t n_estimators, size_t fitted_count, std::string_view unit_name);

// Target encodings that are fitted on different rows differ. In that case the initial trees keep
// the encoder nodes that they were trained with, as additional nodes.
struct WarmStartModel {
  std::vector<Node> feature_nodes;  // appended after `new_encoder_nodes`
  EnsembleNode ensemble;
  std::optional<LinearNode> linear_term;

  // Throws InputError unless get_init_ensemble accepts `init_model`.
  WarmStartModel(const Model& init_model, std::span<const Node> new_encoder_nodes);
};

}  // namespace gbdt
