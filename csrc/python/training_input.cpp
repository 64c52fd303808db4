#include "python/training_input.hpp"

#include <pybind11/stl.h>

#include "python/input.hpp"
#include "python/streams.hpp"
#include "runtime/types.hpp"

namespace gbdt::python {
namespace {

std::vector<RowIndex> copy_row_indices(const py::handle& row_indices) {
  const auto view = view_contiguous<RowIndex>(row_indices, py::len(row_indices));
  return {view.begin(), view.end()};
}

ClassInfo make_class_info(const py::list& labels) {
  ClassInfo classes;
  for (const py::handle& label : labels) {
    if (py::isinstance<py::bool_>(label)) classes.label_type = ClassInfo::LabelType::boolean;
    if (py::isinstance<py::float_>(label)) classes.label_type = ClassInfo::LabelType::real;
    if (std::optional<Category> category = convert_to_category(label))
      classes.labels.push_back(std::move(*category));
  }
  return classes;
}

}  // namespace

TrainingInput convert_to_training_input(const py::object& python_input) {
  TrainingInput input;
  input.table.row_count = py::len(python_input.attr("labels"));
  if (const py::object table = python_input.attr("table"); !table.is_none())
    input.table = table.cast<const PythonInput&>().input;
  if (const py::object binned = python_input.attr("binned_dataset"); !binned.is_none())
    input.binned_dataset = binned.cast<const BinnedDataset&>();
  if (const py::object stream = python_input.attr("stream"); !stream.is_none()) {
    input.batches = wrap_batch_stream(stream);
    if (py::hasattr(stream, "communicator")) input.row_distribution = make_row_distribution(stream);
  }
  const auto view_optional_column = [&](const char* name) -> std::optional<Column> {
    const std::vector<Column> columns = view_columns(python_input.attr(name), input.row_count());
    return columns.empty() ? std::nullopt : std::optional(columns[0]);
  };
  input.task = python_input.attr("task").cast<Task>();
  input.labels = view_columns(python_input.attr("labels"), input.row_count());
  input.class_count = python_input.attr("class_count").cast<size_t>();
  input.class_names = make_class_info(python_input.attr("class_names"));
  input.class_names.class_counts = python_input.attr("class_counts").cast<std::vector<uint32_t>>();
  input.weights = view_optional_column("weights");
  input.offsets = view_columns(python_input.attr("offsets"), input.row_count());
  input.group_ids = view_optional_column("group_ids");
  input.query_ids = view_optional_column("query_ids");
  for (const py::handle& split : python_input.attr("splits"))
    input.splits.push_back(
        {copy_row_indices(split[py::int_(0)]), copy_row_indices(split[py::int_(1)])});
  return input;
}

FortranMatrix copy_to_matrix(std::span<const Column> columns, size_t row_count) {
  FortranMatrix matrix({row_count, columns.size()});
  for (size_t k = 0; k < columns.size(); ++k)
    columns[k].read({0, row_count}, matrix.mutable_data() + k * row_count);
  return matrix;
}

FortranMatrix copy_to_matrix(const ScoreMatrix& scores, size_t row_count) {
  std::vector<Column> columns(scores.output_count());
  for (size_t k = 0; k < scores.output_count(); ++k)
    columns[k] = Column::from_values(scores.data_at(k, 0));
  return copy_to_matrix(columns, row_count);
}

void copy_scores(const py::handle& values, size_t row_count, ScoreMatrix& scores) {
  const std::vector<Column> columns = view_columns(values, row_count);
  for (size_t k = 0; k < scores.output_count(); ++k)
    columns.at(k).read({0, row_count}, scores.data_at(k, 0));
}

}  // namespace gbdt::python
