// Trains small models of every kind without Python, using the thread count in argv[1]. For each
// model, prints hashes of its file, its predictions and its SHAP values. The output must be the
// same for every processor, compiler, sanitizer and thread count.
#include <cmath>
#include <iostream>
#include <span>
#include <string>
#include <vector>

#include "explain/shap.hpp"
#include "learner/adaboost.hpp"
#include "learner/gradient_boosting.hpp"
#include "learner/random_forest.hpp"
#include "model/serialization.hpp"
#include "predict/row_predictor.hpp"
#include "runtime/random.hpp"

namespace {

constexpr size_t kRowCount = 20'000;
constexpr size_t kColumnCount = 9;
constexpr size_t kExplainedRowCount = 100;

uint64_t hash_bytes(std::span<const std::byte> bytes) {
  uint64_t hash = 0;
  for (const std::byte byte : bytes) hash = gbdt::derive_seed(hash, static_cast<uint8_t>(byte));
  return hash;
}

void print_fingerprint(const gbdt::Model& model, const gbdt::InputTable& input,
                       size_t thread_count) {
  const std::string bytes = gbdt::serialize_model(model);
  const gbdt::Predictor predictor(gbdt::deserialize_model(bytes));
  gbdt::ThreadPool pool(thread_count);
  gbdt::TableView table = gbdt::apply_schema(model.schema, input, pool);
  std::vector<double> predictions(kRowCount *
                                  predictor.get_output_count(gbdt::OutputKind::predictions));
  predictor.predict(table, {}, pool, predictions.data());
  gbdt::RowPredictor row(predictor);
  for (size_t c = 0; c < kColumnCount; ++c) row.set_value(c, input.columns[c].values[1]);
  table.row_count = kExplainedRowCount;
  std::vector<double> shap_values(table.row_count * kColumnCount *
                                  predictor.get_output_count(gbdt::OutputKind::raw_scores));
  gbdt::compute_shap_values(model, table, nullptr, false, pool, shap_values.data());
  std::cout << hash_bytes(std::as_bytes(std::span(bytes))) << ' '
            << hash_bytes(std::as_bytes(std::span(predictions))) << ' '
            << hash_bytes(std::as_bytes(row.predict(gbdt::OutputKind::predictions))) << ' '
            << hash_bytes(std::as_bytes(std::span(shap_values))) << '\n';
}

void print_fingerprints(const gbdt::TrainingInput& training_input, int thread_count) {
  const auto print_model = [&](const gbdt::Model& model) {
    print_fingerprint(model, training_input.table, thread_count);
  };
  gbdt::BoostingParameters boosting;
  boosting.n_jobs = thread_count;
  boosting.learning_rate = 1;
  boosting.n_iter_no_change = 1;
  if (training_input.class_count == 2)
    print_model(
        gbdt::train_gradient_boosting(training_input, nullptr, boosting, {}).model);  // "auto"
  boosting.learning_rate = 0.1;
  boosting.n_estimators = 6;
  print_model(gbdt::train_gradient_boosting(training_input, nullptr, boosting, {}).model);
  boosting.subsample = 0.4;
  boosting.sampling = "gradient";
  boosting.l1_regularization = 0.1;
  boosting.early_stopping = true;
  print_model(gbdt::train_gradient_boosting(training_input, nullptr, boosting, {}).model);

  gbdt::ForestParameters forest;
  forest.n_jobs = thread_count;
  forest.n_estimators = 3;
  forest.criterion = training_input.class_count > 0 ? "gini" : "squared_error";
  forest.computes_oob = true;
  forest.random_cuts = training_input.class_count == 2;
  gbdt::OutOfBagAccumulator out_of_bag;
  print_model(gbdt::train_forest(training_input, forest, {}, out_of_bag).model);

  gbdt::AdaBoostParameters adaboost;
  adaboost.n_jobs = thread_count;
  adaboost.n_estimators = 4;
  if (training_input.class_count > 0)
    print_model(gbdt::train_adaboost_trees(training_input, adaboost, {}).first);
}

// Uses enough uniformly distributed columns that a feature group's histogram takes several passes.
void print_wide_fingerprint(int thread_count) {
  constexpr size_t kWideRowCount = 2 * kRowCount;
  constexpr size_t kWideColumnCount = 28;
  std::vector<float> values(kWideRowCount * kWideColumnCount);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>(gbdt::sample_integer(0, i, 250));
  gbdt::TrainingInput training_input;
  training_input.table.row_count = kWideRowCount;
  for (size_t c = 0; c < kWideColumnCount; ++c)
    training_input.table.columns.emplace_back().values =
        gbdt::Column::from_values(&values[c * kWideRowCount]);
  training_input.labels = {training_input.table.columns[5].values};
  training_input.task = gbdt::Task::regression;
  gbdt::BoostingParameters boosting;
  boosting.n_jobs = thread_count;
  boosting.n_estimators = 2;
  const std::string bytes = gbdt::serialize_model(
      gbdt::train_gradient_boosting(training_input, nullptr, boosting, {}).model);
  std::cout << hash_bytes(std::as_bytes(std::span(bytes))) << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  const int thread_count = argc > 1 ? std::stoi(argv[1]) : 1;
  print_wide_fingerprint(thread_count);
  std::vector<std::vector<float>> columns(kColumnCount, std::vector<float>(kRowCount));
  gbdt::TrainingInput training_input;
  training_input.table.row_count = kRowCount;
  for (size_t c = 0; c < kColumnCount; ++c) {
    for (size_t row = 0; row < kRowCount; ++row) {
      const auto value = static_cast<float>(gbdt::sample_integer(c, row, 3 << c * 2));
      columns[c][row] = c % 4 == 3 && row % 7 == 0 ? NAN : value;
    }
    gbdt::InputColumn& column = training_input.table.columns.emplace_back();
    column.values = gbdt::Column::from_values(columns[c].data());
    column.is_categorical = c == 1 || c == 3;
  }
  std::vector<double> labels(kRowCount);
  training_input.labels = {gbdt::Column::from_values(labels.data())};
  for (const size_t class_count : {0, 2, 3}) {
    for (size_t row = 0; row < kRowCount; ++row) {
      const auto signal = static_cast<size_t>(columns[0][row] + columns[4][row] / 300);
      labels[row] = static_cast<double>((signal + (row % 5 == 0 ? 1 : 0)) %
                                        (class_count > 0 ? class_count : 9));
    }
    training_input.class_count = class_count;
    training_input.class_names.labels.clear();
    for (size_t k = 0; k < class_count; ++k)
      training_input.class_names.labels.emplace_back(std::to_string(k));
    training_input.task = class_count > 0 ? gbdt::Task::classification : gbdt::Task::regression;
    print_fingerprints(training_input, thread_count);
  }
}
