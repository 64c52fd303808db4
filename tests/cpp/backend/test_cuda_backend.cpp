// Compares each phase of the CUDA back end, and whole fits, with the reference. The kernels run on
// the emulator, unless GBDT_CUDA_LIBRARY names the real library.
#include <doctest/doctest.h>

#include <cmath>
#include <cstdlib>
#include <numeric>

#include "backend/cuda/cuda_boosting_backend.hpp"
#include "backend/cuda/device_table.hpp"
#include "learner/device_check.hpp"
#include "learner/gradient_boosting.hpp"
#include "model/serialization.hpp"
#include "support/backend_comparison.hpp"

namespace gbdt::testing {
namespace {

cuda::Device open_test_device() {
  static char assignment[] = "GBDT_CUDA_LIBRARY=" GBDT_CUDA_EMULATOR;
  if (std::getenv("GBDT_CUDA_LIBRARY") == nullptr) putenv(assignment);  // Windows has no setenv
  return cuda::Device(0);
}

Coverage compare_cuda_phases(const DataSpec& spec, const std::string& assignments,
                             size_t round_count = 2) {
  CAPTURE(assignments);
  const cuda::CudaBackendFactory factory(open_test_device());
  return BackendComparison(factory, spec, assignments, 2).compare_rounds(round_count);
}

void compare_cuda_fit(const DataSpec& spec, const std::string& assignments) {
  CAPTURE(assignments);
  const TrainingInput input = make_training_input(spec);
  const auto fit_model = [&](const BackendFactory& factory) {
    BoostingHooks hooks;
    hooks.backend_factory = &factory;
    return train_gradient_boosting(input, nullptr, parse_parameters(assignments), hooks);
  };
  const TrainingResult expected = fit_model(ReferenceBackendFactory());
  const TrainingResult actual = fit_model(cuda::CudaBackendFactory(open_test_device()));
  CHECK(bool(serialize_model(actual.model) == serialize_model(expected.model)));
  REQUIRE(actual.progress.history.size() == expected.progress.history.size());
  for (size_t i = 0; i < expected.progress.history.size(); ++i)
    CHECK(actual.progress.history[i].values == expected.progress.history[i].values);
}

TEST_CASE("CUDA back end: categorical and missing values equal the reference") {
  const Coverage coverage = compare_cuda_phases({.row_count = 9001}, "");
  CHECK(coverage.has_categorical_split);
  CHECK(coverage.has_missing_left);
  CHECK(coverage.has_discarded_node);
}

TEST_CASE("CUDA back end: outliers equal the reference") {
  CHECK_FALSE(compare_cuda_phases({.outlier_label = 3e4}, "max_leaf_nodes=8").has_wider_scale);
  CHECK(compare_cuda_phases({.outlier_label = 1e30}, "subsample=0.8 max_leaf_nodes=8")
            .has_wider_scale);
}

TEST_CASE("CUDA back end: weights, several outputs and sampling equal the reference") {
  compare_cuda_phases({.class_count = 2, .has_weights = true}, "max_leaf_nodes=6 subsample=0.5");
  compare_cuda_phases({.class_count = 3}, "max_leaf_nodes=4");
  compare_cuda_phases({.row_count = 5000, .class_count = 3, .has_weights = true},
                      "max_leaf_nodes=8 subsample=0.3 sampling=gradient vector_leaves=True");
}

TEST_CASE("CUDA back end: penalties, constraints and random cuts equal the reference") {
  compare_cuda_phases({},
                      "max_leaf_nodes=12 l1_regularization=0.5 l2_regularization=3 "
                      "monotonic_cst={0:1,3:-1}");
  compare_cuda_phases({}, "max_leaf_nodes=12 random_cuts=True interaction_cst=[[0,1],[2,3,4]]");
}

// The root has more rows than one histogram task, and than one shard of LeafRows.
TEST_CASE("CUDA back end: a large root equals the reference") {
  compare_cuda_phases({.row_count = 140'000}, "max_leaf_nodes=3", 1);
}

TEST_CASE("CUDA back end: histogram eviction does not change the splits") {
  constexpr size_t kHistogramBytes = 3 * 256 * 32 * sizeof(int64_t);
  for (const size_t histogram_count : {0, 9}) {
    CAPTURE(histogram_count);
    const cuda::CudaBackendFactory factory(open_test_device(), histogram_count * kHistogramBytes);
    BackendComparison(factory, {}, "max_leaf_nodes=24", 1).compare_rounds(1);
  }
}

TEST_CASE("CUDA back end: a NaN gradient raises an error that names the first such row") {
  Problem problem({}, "", 1);
  ScoreMatrix gradients = sample_scores(problem.matrix().row_count(), 1, 1);
  const ScoreMatrix hessians = sample_scores(problem.matrix().row_count(), 1, 2);
  *gradients.data_at(0, 1234) = *gradients.data_at(0, 1400) = NAN;
  const GradientPlan plan{
      .importances = {{}}, .scales = {{0x1p-10, 0x1p-10}}, .rounding_seeds = {1}};
  const BackendFixture backend(cuda::CudaBackendFactory(open_test_device()), problem);
  backend.booster->set_host_gradients({.gradients = &gradients, .hessians = &hessians});
  CHECK_THROWS_WITH_AS(backend.tree->quantize_gradients(plan),
                       doctest::Contains("not finite in row 1234"), InputError);
}

TEST_CASE("CUDA back end: whole fits equal the reference") {
  const std::string size = "n_estimators=3 max_leaf_nodes=5 n_jobs=3 ";
  compare_cuda_fit({}, size + "split_search=coarse validation_fraction=0.2 metric=mae");
  compare_cuda_fit({.has_weights = true}, size + "loss=huber max_features=0.5");
  compare_cuda_fit({}, size + "loss=gaussian");
  compare_cuda_fit({.class_count = 3}, size + "metric=accuracy");
}

TEST_CASE("CUDA back end: the device passes its self-test") {
  CHECK_NOTHROW(check_cuda_device(open_test_device()));
}

TEST_CASE("CUDA stream: transfers of several chunks and growing staged arrays are intact") {
  cuda::Stream stream(open_test_device());
  ThreadPool pool(2);
  std::vector<double> values(2'500'001);  // three chunks
  std::iota(values.begin(), values.end(), 0);
  const cuda::DeviceBuffer<double> device_values = stream.make_device_copy(values, pool);
  std::vector<double> downloaded(values.size());
  stream.download_matrix(device_values.data(), {833'333, 3}, pool,
                         [&](size_t column, IndexRange rows, const double* source) {
                           std::copy_n(source, rows.size(),
                                       &downloaded[column * 833'333 + rows.begin]);
                         });
  CHECK(std::equal(values.begin(), values.end() - 2, downloaded.begin()));

  // The row indices exceed the first staging area, which must remain valid.
  std::vector<RowIndex> rows(100'000);
  std::iota(rows.rbegin(), rows.rend(), 7);
  const std::array columns{cuda::ValueColumn{
      .data = reinterpret_cast<std::byte*>(device_values.data()), .stride = sizeof(double)}};
  const cuda::DeviceBuffer<double> gathered(stream.device(), rows.size());
  stream.launch(cuda::GatherValuesArguments{.columns = stream.stage(columns),
                                            .column_count = 1,
                                            .row_indices = stream.stage(rows),
                                            .row_count = rows.size(),
                                            .out = gathered.data()},
                ceil_div(rows.size(), cuda::kThreadsPerBlock));
  CHECK(std::ranges::equal(stream.read(gathered.data(), rows.size()), rows));
}

}  // namespace
}  // namespace gbdt::testing
