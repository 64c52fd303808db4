// Rows generated from the model alone that follow the training distribution of the inputs of its
// pair slots (see feature_map.hpp).
//
// The numeric inputs have their stored quantiles, joined by a Gaussian copula. The categorical
// inputs follow the training counts in the lookups of their combinations.
#pragma once

#include <optional>
#include <vector>

#include "data/table.hpp"
#include "explain/feature_map.hpp"

namespace gbdt {

inline constexpr size_t kSyntheticRowCount = 4096;

struct SyntheticBackground {
  TableView table;                // has zeros in every column that is not generated
  std::vector<uint8_t> has_slot;  // by slot: whether its values in `table` are meaningful
};

// Returns std::nullopt if no pair slot is used, or if the model lacks the distribution of an input
// of one. `features` must have pair slots enabled.
std::optional<SyntheticBackground> make_synthetic_background(const Model& model,
                                                             const ShapFeatureMap& features);

}  // namespace gbdt
