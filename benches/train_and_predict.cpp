// Trains and predicts through the C interface, with the parameters of libraries/boosters.py.
#include <gbdt/gbdt.hpp>
#include <optional>
#include <string>

namespace {

std::optional<gbdt::Model> model;

}  // namespace

extern "C" {

void fit(const float* values, size_t row_count, size_t column_count, const double* labels,
         const char* loss, int tree_count, int leaf_count, int thread_count) {
  const gbdt::Table table(values, row_count, column_count);
  const gbdt::Settings parameters{{"loss", loss},
                                  {"n_estimators", std::to_string(tree_count)},
                                  {"max_leaf_nodes", std::to_string(leaf_count)},
                                  {"l2_regularization", "1"}};
  gbdt_examples examples{};
  examples.table = table.get();
  examples.labels = labels;
  const gbdt_task task = std::string(loss) == "log_loss" ? GBDT_CLASSIFICATION : GBDT_REGRESSION;
  model = gbdt::Model::train(task, examples, parameters, {thread_count, nullptr, nullptr});
}

void predict(const float* values, size_t row_count, size_t column_count, int thread_count,
             double* predictions) {
  if (!model) return;
  const gbdt_options options{thread_count, nullptr, nullptr};
  gbdt::call(gbdt_predict, model->get(), gbdt::Table(values, row_count, column_count).get(),
             GBDT_PREDICTION, nullptr, &options, predictions, row_count * model->outputs());
}
}
