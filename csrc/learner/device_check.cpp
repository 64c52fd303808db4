#include "learner/device_check.hpp"

#include <cmath>

#include "backend/cuda/cuda_boosting_backend.hpp"
#include "backend/cuda/cuda_prediction.hpp"
#include "learner/gradient_boosting.hpp"
#include "model/serialization.hpp"
#include "predict/predictor.hpp"
#include "runtime/random.hpp"

namespace gbdt {
namespace {

// More than one tile of rows, and more than one group of features.
constexpr size_t kCheckRowCount = cuda::kTileRows + 300;
constexpr size_t kCheckColumnCount = cuda::kGroupFeatures + 2;

// Column 0 has category ids, and column 1 has missing values. A regression label has outliers.
TrainingInput make_check_input(size_t class_count) {
  TrainingInput input;
  input.table.row_count = kCheckRowCount;
  input.task = class_count > 0 ? Task::classification : Task::regression;
  input.class_count = class_count;
  constexpr size_t kRowSize = kCheckColumnCount + 2;  // the label and the weight follow the columns
  auto& values = keep_alive(input.table.owners, std::vector<double>(kCheckRowCount * kRowSize));
  for (size_t i = 0; i < values.size(); ++i) values[i] = sample_uniform(class_count, i);
  for (size_t row = 0; row < kCheckRowCount; ++row) {
    double* cells = &values[row * kRowSize];
    cells[0] = std::floor(6 * cells[0]);
    if (cells[1] < 0.1) cells[1] = NAN;
    const double signal = std::fmod(cells[0], 2) + (cells[1] < 0.6 ? 0 : 1) +
                          cells[kCheckColumnCount - 1] + cells[kCheckColumnCount];
    const double outlier_factor = row % 500 == 0 ? 100 : 1;
    cells[kCheckColumnCount] = class_count > 0
                                   ? std::floor(signal / 4 * static_cast<double>(class_count))
                                   : signal * outlier_factor;
    cells[kCheckColumnCount + 1] += 0.5;
  }
  const auto get_column = [&](size_t column) {
    return Column{.data = &values[column], .stride = kRowSize * sizeof(double)};
  };
  for (size_t column = 0; column < kCheckColumnCount; ++column)
    input.table.columns.emplace_back().values = get_column(column);
  input.labels = {get_column(kCheckColumnCount)};
  input.weights = get_column(kCheckColumnCount + 1);
  return input;
}

BoostingParameters make_check_parameters(size_t class_count) {
  BoostingParameters parameters;
  parameters.n_estimators = 2;
  parameters.max_leaf_nodes = 6;
  parameters.n_jobs = 1;
  parameters.categorical_features = ListValue{.items = {{int64_t{0}}}};
  parameters.metric = std::string(class_count > 0 ? "log_loss" : "mse");
  if (class_count > 2) {
    parameters.vector_leaves = true;
    parameters.subsample = 0.5;
    parameters.sampling = "gradient";
  }
  return parameters;
}

bool matches_cpu(const cuda::Device& device, size_t class_count) {
  const TrainingInput input = make_check_input(class_count);
  const BoostingParameters parameters = make_check_parameters(class_count);
  BoostingHooks hooks;
  const TrainingResult expected = train_gradient_boosting(input, nullptr, parameters, hooks);
  const cuda::CudaBackendFactory factory(device);
  hooks.backend_factory = &factory;
  const TrainingResult actual = train_gradient_boosting(input, nullptr, parameters, hooks);

  ThreadPool pool(1);
  const Predictor predictor(expected.model);
  const TableView table = apply_schema(expected.model.schema, input.table, pool);
  std::vector<double> expected_predictions(kCheckRowCount *
                                           predictor.get_output_count(OutputKind::predictions));
  std::vector<double> actual_predictions(expected_predictions.size());
  predictor.predict(table, {}, pool, expected_predictions.data());
  cuda::predict_host_table({device, expected.model, OutputKind::predictions, {}}, table, pool,
                           actual_predictions.data());
  return serialize_model(actual.model) == serialize_model(expected.model) &&
         actual.progress.history.at(0).values == expected.progress.history.at(0).values &&
         actual_predictions == expected_predictions;
}

}  // namespace

void check_cuda_device(const cuda::Device& device) {
  for (const size_t class_count : {0, 2, 3}) {
    if (matches_cpu(device, class_count)) continue;
    throw cuda::DeviceError(concat("CUDA device ", device.index(),
                                   " trained a test model that differs from the CPU's, so its "
                                   "results cannot be trusted: set device='cpu'"));
  }
}

}  // namespace gbdt
