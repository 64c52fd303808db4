// Resolves the parameters that refer to columns against a schema.
#pragma once

#include "data/schema.hpp"
#include "params/boosting_parameters.hpp"

namespace gbdt {

// The user's constraints, by input column.
struct ColumnConstraints {
  double sample_fraction = 1;               // of the allowed columns, sampled for each node
  std::vector<int8_t> monotone_directions;  // 1, -1 or 0; empty if no column is monotone
  // Sets of columns that may appear on one path. Empty if all columns may interact.
  std::vector<std::vector<ColumnIndex>> interaction_groups;
  double tree_sample_fraction = 1;   // of all columns
  double level_sample_fraction = 1;  // of the tree's columns, sampled for each depth
};

// Applies `categorical_features` and `text_features` to the result of make_initial_schema. For the
// schema of an existing Dataset, throws InputError if they disagree with it about a text column.
void apply_column_type_parameters(Schema& schema, const SharedParameters& parameters);

// Returns 1, -1 or 0 for each column, or an empty vector if no column is constrained.
std::vector<int8_t> parse_monotonic_constraints(const Schema& schema, const ParameterValue& value);

ColumnConstraints make_column_constraints(const Schema& schema,
                                          const BoostingParameters& parameters);

}  // namespace gbdt
