// Tests the C API through gbdt/gbdt.hpp. The `api::` prefix distinguishes the public classes from
// the internal classes of the same name.
#include <doctest/doctest.h>

#include <cmath>

#include "gbdt/gbdt.hpp"
#include "support/temporary_directory.hpp"
#include "support/value_columns.hpp"

namespace gbdt::testing {
namespace {

constexpr size_t kRowCount = 200;

// The label is a step function of a numeric column and a categorical column.
struct RegressionProblem {
  RegressionProblem() {
    for (size_t row = 0; row < kRowCount; ++row) {
      if (row % 7 == 0) sizes[row] = NAN;
      colors.push_back(row % 3 == 0 ? "red" : "blue");
      labels.push_back((sizes[row] > 4 ? 2 : 0) + (row % 3 == 0 ? 1 : 0));
    }
    table.add("size", sizes.data());
    table.add("color", colors.data());
  }

  api::Model train_model(const gbdt_options& options = {}) const {
    gbdt_examples examples{};
    examples.table = table.get();
    examples.labels = labels.data();
    const api::Settings settings = {
        {"n_estimators", "20"}, {"learning_rate", "0.5"}, {"min_samples_leaf", "1"}};
    return api::Model::train(GBDT_REGRESSION, examples, settings, options);
  }

  std::vector<double> sizes = sample_integer_values(1, kRowCount, 10);
  std::vector<const char*> colors;
  std::vector<double> labels;
  api::Table table{kRowCount};  // borrows `sizes`
};

// Returns the status of the api::Error that `body` throws, or GBDT_OK.
template <class Body>
gbdt_status catch_status(const Body& body) {
  try {
    body();
  } catch (const api::Error& error) {
    CHECK_FALSE(std::string_view(error.what()).empty());
    return error.status;
  }
  return GBDT_OK;
}

TEST_CASE("C API: saving, loading and compiling a model preserve its predictions") {
  const RegressionProblem problem;
  const api::Model trained_model = problem.train_model();
  const std::vector<double> expected = trained_model.predict(problem.table);
  REQUIRE(expected.size() == kRowCount);
  for (size_t row = 0; row < kRowCount; ++row)
    CHECK(std::abs(expected[row] - problem.labels[row]) < 0.01);

  const TemporaryDirectory directory;
  const std::string path = directory.path() + "/model.gbdt";
  trained_model.save(path);
  const api::Model model = api::Model::load(path);
  CHECK(model.predict(problem.table) == expected);
  model.compile();
  CHECK(model.predict(problem.table) == expected);

  api::Row single_row(model);
  for (size_t row = 0; row < kRowCount; ++row) {
    single_row.set(model.column("size"), problem.sizes[row]);
    single_row.set(model.column("color"), problem.colors[row]);
    CHECK(single_row.predict()[0] == expected[row]);
  }
}

TEST_CASE("C API: each kind of failure has its status") {
  const RegressionProblem problem;
  const api::Model model = problem.train_model();
  CHECK(catch_status([] { api::Settings().set("unknown_parameter", "1"); }) == GBDT_INVALID_INPUT);
  CHECK(catch_status([] { api::Model::from_bytes("invalid bytes"); }) == GBDT_INVALID_INPUT);
  CHECK(catch_status([&] { model.column("unknown_column"); }) == GBDT_INVALID_INPUT);
  CHECK(catch_status([&] { api::Row(model).set(2, 1.0); }) == GBDT_INVALID_INPUT);
  const api::Table single_column_table(problem.sizes.data(), kRowCount, 1);
  CHECK(catch_status([&] { model.predict(single_column_table); }) == GBDT_INVALID_INPUT);

  const TemporaryDirectory directory;
  const std::string missing_path = directory.path() + "/missing.gbdt";
  CHECK(catch_status([&] { api::Model::load(missing_path); }) == GBDT_SYSTEM_ERROR);

  const gbdt_options options{.threads = 1, .cancel = [](void*) { return 1; }, .context = nullptr};
  CHECK(catch_status([&] { problem.train_model(options); }) == GBDT_CANCELLED);
  CHECK(catch_status([&] { model.compile(options); }) == GBDT_CANCELLED);
}

TEST_CASE("C API: a failed call sets its output handle to NULL, and writes no predictions") {
  const RegressionProblem problem;
  const api::Model model = problem.train_model();
  gbdt_model* handle = model.get();
  CHECK(gbdt_model_load(nullptr, &handle, nullptr) == GBDT_INVALID_INPUT);
  CHECK(handle == nullptr);

  std::vector<double> undersized_buffer(kRowCount - 1, -1);
  CHECK(gbdt_predict(model.get(), problem.table.get(), GBDT_PREDICTION, nullptr, nullptr,
                     undersized_buffer.data(), undersized_buffer.size(),
                     nullptr) == GBDT_INVALID_INPUT);
  CHECK(undersized_buffer == std::vector<double>(kRowCount - 1, -1));
}

}  // namespace
}  // namespace gbdt::testing
