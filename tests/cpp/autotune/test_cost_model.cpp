#include <doctest/doctest.h>

#include "autotune/cost_model.hpp"
#include "support/training_data.hpp"
#include "training_data/binned_subset.hpp"

namespace gbdt::testing {
namespace {

TEST_CASE("TrainingCostModel: the round cost increases with each dimension of the problem") {
  ThreadPool pool(1);
  const TrainingInput input = make_training_input({.row_count = 500});
  const BinnedSubset subset = make_binned_subset(input, parse_parameters(""), nullptr, false, pool);
  const TrainingCostModel cost_model(subset, 1);
  const auto estimate_cost = [&](const std::string& assignments,
                                 const DerivedFeatures& derived = {}, size_t row_count = 1000) {
    return cost_model.estimate_round_cost(parse_parameters(assignments), derived, row_count);
  };

  double previous_cost = 0;
  for (size_t row_count = 1; row_count < 1'000'000'000; row_count *= 3) {
    CAPTURE(row_count);
    const double cost = estimate_cost("", {}, row_count);
    CHECK(cost > previous_cost);
    previous_cost = cost;
  }
  CHECK(estimate_cost("max_leaf_nodes=8") < estimate_cost("max_leaf_nodes=9"));
  CHECK(estimate_cost("subsample=0.5") < estimate_cost("subsample=0.6"));
  CHECK(estimate_cost("max_features=0.5") < estimate_cost("max_features=0.6"));

  const double default_cost = estimate_cost("");
  CHECK(default_cost < estimate_cost("", {.crosses = {ArithmeticNode()}}));
  CHECK(default_cost < estimate_cost("", {.date_parts = {DatePartNode()}}));
  CHECK(default_cost < estimate_cost("", {.linear_columns = {4}}));  // a categorical column
  CHECK(default_cost <
        TrainingCostModel(subset, 2).estimate_round_cost(parse_parameters(""), {}, 1000));
}

}  // namespace
}  // namespace gbdt::testing
