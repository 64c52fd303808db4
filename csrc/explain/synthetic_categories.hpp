// Generates the categorical columns of a SyntheticBackground from the training counts in the
// lookups of category pairs.
#pragma once

#include <map>
#include <vector>

#include "model/model.hpp"

namespace gbdt {

using GeneratedColumns = std::map<ColumnIndex, std::vector<double>>;

// Adds kSyntheticRowCount category ids to `columns` for each input of a pair that has counts.
void generate_category_columns(const Model& model, GeneratedColumns& columns);

}  // namespace gbdt
