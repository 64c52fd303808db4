// The rounds of a model: consecutive groups of trees that were trained in one iteration.
//
// A booster's round has a tree for each output and fold. A round of a forest or of AdaBoost is one
// tree. A stack has several ensembles, and therefore no rounds.
#pragma once

#include <optional>

#include "model/model.hpp"

namespace gbdt {

// The rounds begin, begin + step, ... that are below `end`.
struct RoundSlice {
  size_t begin = 0;
  size_t end = 0;
  size_t step = 1;
};

// Returns nullopt for a stack.
std::optional<size_t> get_round_count(const Model& model);

// Returns a model with only the rounds in `slice`. It keeps the base scores, and a model that
// averages its rounds averages the selected ones. A booster's linear term belongs to round 0.
// Throws InputError if `model` has no rounds or `slice` is out of range.
Model slice_rounds(const Model& model, RoundSlice slice);

}  // namespace gbdt
