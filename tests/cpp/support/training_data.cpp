#include "support/training_data.hpp"

#include <cmath>
#include <sstream>

#include "params/value_parser.hpp"
#include "runtime/random.hpp"

namespace gbdt::testing {
namespace {

constexpr size_t kColumnCount = 7;
constexpr size_t kCategoricalColumn = 4;
constexpr int64_t kCategoryCount = 9;

using Row = std::array<double, kColumnCount>;

Row sample_row(uint64_t seed) {
  uint64_t counter = 0;
  const auto sample = [&] { return sample_uniform(seed, counter++); };
  Row row{2 * sample() - 1,
          2 * sample() - 1,
          std::floor(3 * sample()),
          std::floor(4 * sample()),
          std::floor(kCategoryCount * sample()),
          2 * sample() - 1,
          2 * sample() - 1};
  for (const size_t column : {1, 4, 6}) {
    if (sample() < 0.15) row[column] = NAN;
  }
  for (const size_t column : {5, 6}) {
    if (sample() < 0.9) row[column] = 0;
  }
  return row;
}

double compute_signal(Row row) {
  for (double& value : row) value = std::isnan(value) ? -2 : value;
  return row[0] + row[0] * row[1] + 0.4 * (row[2] - row[3]) + 0.7 * std::fmod(row[4], 3) +
         3 * row[5] + 2 * row[6];
}

void store_dense_columns(std::vector<Row> values, InputTable& table) {
  const std::vector<Row>& rows = keep_alive(table.owners, std::move(values));
  table.columns.resize(kColumnCount);
  for (size_t column = 0; column < kColumnCount; ++column) {
    table.columns[column].values = {.data = &rows[0][column], .stride = sizeof(Row)};
  }
  AlignedBuffer<int32_t> category_ids(rows.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    const double value = rows[row][kCategoricalColumn];
    category_ids[row] = std::isnan(value) ? -1 : static_cast<int32_t>(value);
  }
  Dictionary dictionary(kCategoryCount);
  for (int64_t category = 0; category < kCategoryCount; ++category) dictionary[category] = category;
  set_dictionary(table.columns[kCategoricalColumn], std::move(category_ids), std::move(dictionary),
                 table.owners);
}

void store_sparse_rows(const std::vector<Row>& rows, InputTable& table) {
  auto& row_offsets = keep_alive(table.owners, std::vector<int64_t>{0});
  auto& column_indices = keep_alive(table.owners, std::vector<int32_t>());
  auto& values = keep_alive(table.owners, std::vector<double>());
  for (const Row& row : rows) {
    for (size_t column = 0; column < kColumnCount; ++column) {
      if (row[column] == 0) continue;
      column_indices.push_back(static_cast<int32_t>(column));
      values.push_back(row[column]);
    }
    row_offsets.push_back(std::ssize(values));
  }
  table.sparse = {.column_count = kColumnCount,
                  .row_offsets = row_offsets.data(),
                  .column_indices = column_indices.data(),
                  .values = Column::from_values(values.data())};
}

}  // namespace

TrainingInput make_training_input(const DataSpec& spec) {
  TrainingInput input;
  input.table.row_count = spec.row_count;
  input.task = spec.class_count > 0 ? Task::classification : Task::regression;
  input.class_count = spec.class_count;
  for (size_t k = 0; k < spec.class_count; ++k)
    input.class_names.labels.push_back(make_category(k));
  auto& labels = keep_alive(input.table.owners, std::vector<double>(spec.row_count));
  auto& weights = keep_alive(input.table.owners, std::vector<double>(spec.row_count));
  std::vector<Row> rows;
  for (size_t row = 0; row < spec.row_count; ++row) {
    const uint64_t seed = derive_seed(spec.seed, row);
    rows.push_back(sample_row(derive_seed(seed, 0)));
    labels[row] = std::abs(compute_signal(rows.back()) + sample_uniform(seed, 1) + 1);
    if (spec.class_count > 0) {
      labels[row] = std::min(std::floor(labels[row]), static_cast<double>(spec.class_count - 1));
    }
    if (spec.outlier_label != 0 && row % 200 == 100) labels[row] = spec.outlier_label;
    weights[row] = std::exp(4 * sample_uniform(seed, 2));
  }
  input.labels = {Column::from_values(labels.data())};
  if (spec.has_weights) input.weights = Column::from_values(weights.data());
  if (spec.is_sparse) {
    store_sparse_rows(rows, input.table);
  } else {
    store_dense_columns(std::move(rows), input.table);
  }
  return input;
}

BoostingParameters parse_parameters(const std::string& assignments) {
  BoostingParameters parameters;
  std::istringstream stream(assignments);
  for (std::string assignment; stream >> assignment;) {
    const std::string name = assignment.substr(0, assignment.find('='));
    set_parameter(parameters.get_specs(), name,
                  parse_parameter_value(name, assignment.substr(name.size() + 1)));
  }
  return parameters;
}

}  // namespace gbdt::testing
