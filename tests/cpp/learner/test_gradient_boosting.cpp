// A complete fit gives the same serialized model on the CPU back end and the reference back end.
#include <doctest/doctest.h>

#include "learner/gradient_boosting.hpp"
#include "model/serialization.hpp"
#include "support/reference_backend.hpp"
#include "support/training_data.hpp"

namespace gbdt::testing {
namespace {

// Returns the result of the reference back end.
TrainingResult compare_fits(const DataSpec& spec, const std::string& assignments,
                            const TrainingInput* validation_input = nullptr,
                            BoostingHooks hooks = {}) {
  CAPTURE(assignments);
  const TrainingInput input = make_training_input(spec);
  BoostingParameters parameters = parse_parameters(assignments);
  parameters.n_jobs = 3;
  const TrainingResult actual = train_gradient_boosting(input, validation_input, parameters, hooks);
  const ReferenceBackendFactory reference_factory;
  hooks.backend_factory = &reference_factory;
  parameters.n_jobs = 1;
  TrainingResult expected = train_gradient_boosting(input, validation_input, parameters, hooks);
  CHECK(expected.round_count > 0);
  // The parentheses keep binary data out of the failure message.
  CHECK((serialize_model(actual.model) == serialize_model(expected.model)));
  REQUIRE(actual.progress.history.size() == expected.progress.history.size());
  for (size_t i = 0; i < expected.progress.history.size(); ++i) {
    CHECK(actual.progress.history[i].values == expected.progress.history[i].values);
  }
  return expected;
}

TEST_CASE("Gradient boosting: regression losses are independent of the back end") {
  for (const std::string loss : {"squared_error", "poisson", "gaussian", "huber", "absolute_error",
                                 "quantile quantile=[0.1,0.9]"}) {
    compare_fits({.has_weights = true}, "n_estimators=4 loss=" + loss);
  }
  compare_fits({}, "n_estimators=4 loss=quantile quantile=[0.1,0.9] vector_leaves=True");
  compare_fits({.is_sparse = true, .outlier_label = 1e30}, "n_estimators=4");
}

TEST_CASE("Gradient boosting: classification losses are independent of the back end") {
  compare_fits({.class_count = 2}, "n_estimators=4");
  compare_fits({.class_count = 4}, "n_estimators=4");
  compare_fits({.class_count = 3, .is_sparse = true}, "n_estimators=4 vector_leaves=True");
}

TEST_CASE("Gradient boosting: sampling is independent of the back end") {
  compare_fits({}, "n_estimators=4 subsample=0.6 max_features=0.5 random_cuts=True");
  compare_fits({.has_weights = true},
               "n_estimators=4 subsample=0.4 sampling=gradient loss=absolute_error");
}

TEST_CASE("Gradient boosting: ordered boosting is independent of the back end") {
  compare_fits({.has_weights = true}, "n_estimators=4 ordered_boosting=True");
  compare_fits({.class_count = 3}, "n_estimators=4 ordered_boosting=True");
}

TEST_CASE("Gradient boosting: linear leaves are independent of the back end") {
  compare_fits({.has_weights = true}, "n_estimators=4 linear_leaves=True");
  compare_fits({.class_count = 3}, "n_estimators=4 linear_leaves=True subsample=0.5");
}

TEST_CASE("Gradient boosting: constraints are independent of the back end") {
  compare_fits({}, "n_estimators=4 monotonic_cst={0:1,3:-1}");
  compare_fits({}, "n_estimators=4 interaction_cst=[[0,1],[1,2,4]]");
}

TEST_CASE("Gradient boosting: the coarse search is independent of the back end") {
  const std::string coarse = "split_search=coarse ";
  // These rounds include every grid of a cycle, and the return to the exact search.
  compare_fits({.row_count = 600, .has_weights = true},
               coarse + "n_estimators=19 max_leaf_nodes=6");
  compare_fits({.is_sparse = true, .outlier_label = 3e4}, coarse + "n_estimators=3 subsample=0.7");
  compare_fits({}, coarse + "n_estimators=3 monotonic_cst={0:1,1:-1} max_features=0.6");
  compare_fits({.class_count = 3}, coarse + "n_estimators=2");
  compare_fits({.class_count = 3}, coarse + "n_estimators=3 vector_leaves=True");
  // With 40 bins, the coarse features are in bundles.
  compare_fits({.row_count = 9001}, coarse + "n_estimators=2 max_leaf_nodes=6 max_bins=40");
}

TEST_CASE("Gradient boosting: early stopping is independent of the back end") {
  const TrainingInput validation_input = make_training_input({.row_count = 300, .seed = 2});
  const TrainingResult result = compare_fits(
      {.row_count = 400}, "n_estimators=100 learning_rate=0.8 n_iter_no_change=3 metric=mae",
      &validation_input);
  CHECK(result.progress.history.size() == 2);
  CHECK(result.progress.round_count == result.round_count + 3);
}

TEST_CASE("Gradient boosting: a warm start is independent of the back end") {
  BoostingHooks hooks;
  hooks.is_warm_start = true;
  const TrainingResult first_fit = compare_fits({}, "n_estimators=2", nullptr, hooks);
  hooks.init_model = &first_fit.model;
  CHECK(compare_fits({}, "n_estimators=4", nullptr, hooks).round_count == 4);
}

TEST_CASE("Gradient boosting: auto-tuning is independent of the back end") {
  const TrainingResult result = compare_fits({.row_count = 150}, "learning_rate=0.5");
  CHECK(result.oof_row_indices.size() == 150);
}

}  // namespace
}  // namespace gbdt::testing
