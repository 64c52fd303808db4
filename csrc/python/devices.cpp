#include <pybind11/stl.h>

#include "backend/cuda/cuda_binning.hpp"
#include "backend/cuda/cuda_prediction.hpp"
#include "learner/backend_factory.hpp"
#include "python/bindings.hpp"
#include "python/dlpack.hpp"
#include "python/input.hpp"
#include "python/parameters.hpp"
#include "python/predictor.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt::python {
namespace {

// Returns body(device, pool), which runs without the GIL.
template <class Body>
auto run_on_device(int device_index, std::optional<int64_t> n_jobs, const Body& body) {
  const py::gil_scoped_release released;
  ThreadPool pool(resolve_thread_count(n_jobs.value_or(0)), make_signal_callback());
  return body(open_cuda_device(device_index), pool);
}

BinnedDataset bin_device_array(const DeviceArray& array, const py::dict& parameter_dict) {
  const auto parameters = parse_parameters<BoostingParameters>(parameter_dict);
  return run_on_device(
      array.device_index, parameters.n_jobs, [&](const cuda::Device& device, ThreadPool& pool) {
        return cuda::bin_device_table(device, array.table, parameters.get_max_bins(), pool);
      });
}

BinnedDataset apply_bins_to_device_array(const DeviceArray& array, const BinnedDataset& training,
                                         std::optional<int64_t> n_jobs) {
  if (array.table.columns.size() != training.schema->columns.size()) {
    throw_input_error(ErrorArgument{"X_val"}, " has ", array.table.columns.size(),
                      " columns, but X has ", training.schema->columns.size());
  }
  return run_on_device(
      array.device_index, n_jobs, [&](const cuda::Device& device, ThreadPool& pool) {
        return cuda::apply_bins_to_device_table(device, array.table, training, pool);
      });
}

py::array_t<double> predict_on_device(const PythonPredictor& predictor, const py::object& table,
                                      OutputKind output_kind, int device_index,
                                      const py::object& offsets, std::optional<int64_t> n_jobs) {
  const bool is_in_place = py::isinstance<DeviceArray>(table);
  const auto* array = is_in_place ? table.cast<const DeviceArray*>() : nullptr;
  const auto* source = is_in_place ? nullptr : table.cast<const PythonInput*>();
  const size_t row_count = py::len(table);
  const std::vector<Column> offset_columns = view_columns(offsets, row_count);
  py::array_t<double> result({row_count, predictor.get_output_count(output_kind)});
  double* out = result.mutable_data();
  run_on_device(device_index, n_jobs, [&](const cuda::Device& device, ThreadPool& pool) {
    const Model& model = predictor.model();
    const cuda::DevicePredictionRequest request{device, model, output_kind, offset_columns};
    if (is_in_place) {
      cuda::predict_device_table(request, array->table, pool, out);
    } else {
      cuda::predict_host_table(request, apply_schema(model.schema, source->input, pool), pool, out);
    }
  });
  return result;
}

}  // namespace

void bind_devices(py::module_& module) {
  py::class_<DeviceArray>(module, "DeviceArray")
      .def("__len__", [](const DeviceArray& self) { return self.table.row_count; })
      .def("bin", bin_device_array, "parameters"_a)
      .def("apply_bins", apply_bins_to_device_array, "training"_a, "n_jobs"_a)
      .def(
          "can_predict_in_place",
          [](const DeviceArray& self, const PythonPredictor& predictor) {
            return cuda::can_predict_in_place(predictor.model(), self.table.columns.size());
          },
          "predictor"_a);
  module.def("view_device_array", view_device_array, "capsule"_a);
  module.def("parse_device", parse_device, "device"_a);
  module.def("predict_on_device", predict_on_device, "predictor"_a, "table"_a, "output_kind"_a,
             py::kw_only(), "device_index"_a, "offsets"_a, "n_jobs"_a);
}

}  // namespace gbdt::python
