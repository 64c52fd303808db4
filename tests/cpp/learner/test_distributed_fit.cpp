// A fit on a cluster gives the same serialized model as a fit in a single process.
#include <doctest/doctest.h>

#include "learner/gradient_boosting.hpp"
#include "model/serialization.hpp"
#include "support/fake_cluster.hpp"
#include "support/training_data.hpp"

namespace gbdt::testing {
namespace {

// `table` must be dense.
InputTable slice_table(InputTable table, size_t first_row, size_t row_count) {
  table.row_count = row_count;
  for (InputColumn& column : table.columns) {
    column.values.data = static_cast<const std::byte*>(column.values.data) +
                         static_cast<ptrdiff_t>(first_row) * column.values.stride;
  }
  return table;
}

// Returns the local rows of `global_input`, with one batch per local partition.
TrainingInput make_worker_input(const TrainingInput& global_input,
                                const RowDistribution& distribution) {
  TrainingInput input = global_input;
  input.row_distribution = distribution;
  input.table = {};
  input.table.row_count = distribution.local_row_count();
  input.batches = [table = global_input.table, distribution](const auto& visit) {
    distribution.for_each_partition_range(
        {0, distribution.local_row_count()}, [&](IndexRange rows, size_t first_global_row) {
          visit(slice_table(table, first_global_row, rows.size()));
        });
  };
  const auto select_local_rows = [&](const Column& column) {
    std::vector<double> values(global_input.row_count());
    column.read({0, values.size()}, values.data());
    return Column::from_values(
        keep_alive(input.table.owners, select_local_values(values, distribution)).data());
  };
  input.labels = {select_local_rows(global_input.labels[0])};
  if (global_input.weights) input.weights = select_local_rows(*global_input.weights);
  return input;
}

void compare_distributed_fit(DataSpec spec, const std::string& assignments, size_t worker_count) {
  CAPTURE(assignments);
  const std::vector<uint64_t> partition_sizes = {301, 1, 98, 200};
  spec.row_count = 600;
  const TrainingInput global_input = make_training_input(spec);
  BoostingParameters parameters = parse_parameters(assignments);
  parameters.n_jobs = 1;
  const auto train_and_serialize = [&](const TrainingInput& input) {
    return serialize_model(train_gradient_boosting(input, nullptr, parameters, {}).model);
  };
  const std::string expected = train_and_serialize(global_input);
  const auto run_worker = [&](size_t rank, const std::shared_ptr<Communicator>& communicator) {
    return train_and_serialize(make_worker_input(
        global_input, distribute_round_robin(rank, communicator, partition_sizes)));
  };
  // The parentheses keep binary data out of the failure message.
  for (const std::string& actual : run_on_fake_cluster(worker_count, run_worker))
    CHECK((actual == expected));
}

TEST_CASE("Gradient boosting: the model is independent of the distribution of rows to workers") {
  compare_distributed_fit({.has_weights = true},
                          "n_estimators=3 max_leaf_nodes=8 subsample=0.6 max_features=0.5", 3);
  compare_distributed_fit({.class_count = 3}, "n_estimators=2 max_leaf_nodes=8", 2);
  compare_distributed_fit({}, "n_estimators=8 max_leaf_nodes=5 split_search=coarse", 3);
  compare_distributed_fit({.class_count = 5, .has_weights = true},
                          "n_estimators=3 sketch_size=2 subsample=0.4 sampling=gradient", 3);
}

}  // namespace
}  // namespace gbdt::testing
