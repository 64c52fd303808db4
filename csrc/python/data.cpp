#include <pybind11/stl.h>

#include "data/input_checksum.hpp"
#include "predict/slot_buffer.hpp"
#include "python/bindings.hpp"
#include "python/graph.hpp"
#include "python/input.hpp"
#include "python/parameters.hpp"
#include "python/streams.hpp"
#include "python/training_input.hpp"
#include "runtime/system_resources.hpp"
#include "runtime/types.hpp"
#include "training_data/binned_subset.hpp"

namespace gbdt::python {
namespace {

PythonInput make_python_input(const py::object& prepared_table, const Schema* expected_schema,
                              std::optional<int64_t> n_jobs) {
  return {prepared_table,
          convert_to_input_table(prepared_table, expected_schema, n_jobs.value_or(0))};
}

uint64_t compute_input_checksum(const PythonInput& source, size_t first_row,
                                std::optional<int64_t> n_jobs) {
  constexpr size_t kMinParallelValueCount = 100'000;
  const bool is_small =
      source.input.row_count * source.input.column_count() < kMinParallelValueCount;
  const py::gil_scoped_release released;
  ThreadPool pool(is_small ? 1 : resolve_thread_count(n_jobs.value_or(0)), make_signal_callback());
  return compute_checksum(source.input, first_row, pool);
}

BinnedDataset bin_table(const PythonInput& source, const py::dict& parameter_dict) {
  const BoostingParameters parameters = parse_parameters<BoostingParameters>(parameter_dict);
  const size_t row_count = source.input.row_count;
  if (row_count == 0 || row_count > kMaxTrainingRowCount)
    throw_input_error(ErrorArgument{"X"}, " has ", row_count, " rows, but must have from 1 to ",
                      kMaxTrainingRowCount);
  const py::gil_scoped_release released;
  ThreadPool pool(resolve_thread_count(parameters.n_jobs.value_or(0)), make_signal_callback());
  return make_dataset(source.input, std::nullopt, parameters, pool);
}

BinnedDataset bin_stream(const py::object& stream, const py::dict& parameter_dict,
                         const std::string& storage_directory) {
  const BoostingParameters parameters = parse_parameters<BoostingParameters>(parameter_dict);
  const InputBatchSource batches = wrap_batch_stream(stream);
  const py::gil_scoped_release released;
  ThreadPool pool(resolve_thread_count(parameters.n_jobs.value_or(0)), make_signal_callback());
  return make_dataset({batches, std::nullopt}, std::nullopt, parameters, storage_directory, pool);
}

BinnedDataset select_dataset_rows(const BinnedDataset& dataset, const py::array& index_array,
                                  std::optional<int64_t> n_jobs) {
  const auto row_indices = view_contiguous<RowIndex>(index_array, index_array.size());
  if (row_indices.empty() || std::ranges::max(row_indices) >= dataset.row_count()) {
    throw_input_error(
        "a subset needs at least one row index, and each must be less than the Dataset's row "
        "count, ",
        dataset.row_count());
  }
  const py::gil_scoped_release released;
  ThreadPool pool(resolve_thread_count(n_jobs.value_or(0)), make_signal_callback());
  return dataset.select_rows(row_indices, pool);
}

std::optional<std::vector<std::string>> get_column_names(const Schema& schema) {
  if (!schema.has_column_names) return std::nullopt;
  std::vector<std::string> names;
  names.reserve(schema.columns.size());
  for (const ColumnSchema& column : schema.columns) names.push_back(column.name);
  return names;
}

py::dict get_column_categories(const Schema& schema) {
  py::dict categories_by_column;
  for (size_t column = 0; column < schema.columns.size(); ++column) {
    if (!schema.columns[column].is_categorical) continue;
    py::list categories;
    for (const Category& category : schema.columns[column].categories)
      categories.append(convert_to_python(category));
    categories_by_column[py::int_(column)] = categories;
  }
  return categories_by_column;
}

// The selected `columns` of `source`, encoded as a model with this `schema` reads them.
FortranMatrix read_columns(const Schema& schema, const PythonInput& source,
                           const std::vector<size_t>& columns) {
  if (!columns.empty() && std::ranges::max(columns) >= schema.columns.size()) {
    throw_input_error("column index ", std::ranges::max(columns), " is out of range for ",
                      schema.columns.size(), " columns");
  }
  FortranMatrix matrix({source.input.row_count, columns.size()});
  ThreadPool pool(1, make_signal_callback());
  const TableView table = apply_schema(schema, source.input, pool);
  SlotBuffer slots(table, 0);
  for_each_block({0, table.row_count}, [&](IndexRange block) {
    slots.select_block(block);
    for (size_t c = 0; c < columns.size(); ++c)
      slots.read_values(columns[c], matrix.mutable_data() + c * table.row_count + block.begin);
  });
  return matrix;
}

}  // namespace

void bind_data(py::module_& module) {
  module.def("contains_only_strings", contains_only_strings, "objects"_a, "missing_marker"_a);
  py::class_<Schema> schema_class(module, "Schema");
  py::class_<PythonInput>(module, "Source")
      .def(py::init(&make_python_input), "prepared_table"_a, "expected_schema"_a, "n_jobs"_a)
      .def("__len__", [](const PythonInput& self) { return self.input.row_count; })
      .def("compute_checksum", compute_input_checksum, "first_row"_a, "n_jobs"_a);
  schema_class.def("__len__", [](const Schema& self) { return self.columns.size(); })
      .def("get_column_names", get_column_names)
      .def("get_categories", get_column_categories)
      .def("to_graph",
           [](const Schema& self) -> py::object {
             return convert_to_graph(Model{self, {}})["schema"];
           })
      .def("read_columns", read_columns, "source"_a, "columns"_a);
  py::class_<BinnedDataset>(module, "BinnedDataset")
      .def(py::init(&bin_table), "source"_a, "parameters"_a)
      .def_static("from_stream", bin_stream, "stream"_a, "parameters"_a, "storage_directory"_a)
      .def("__len__", &BinnedDataset::row_count)
      .def("select_rows", select_dataset_rows, "row_indices"_a, "n_jobs"_a)
      .def_property_readonly(
          "schema", [](const BinnedDataset& self) -> const Schema& { return *self.schema; });
}

}  // namespace gbdt::python
