#include <pybind11/stl.h>

#include <cerrno>
#include <system_error>

#include "python/bindings.hpp"
#include "runtime/error.hpp"
#include "runtime/file_io.hpp"
#include "runtime/system_resources.hpp"
#include "simd/isa.hpp"

namespace {

namespace py = pybind11;

// Returns a str, or a gbdt._runtime.errors.MessageField.
py::object convert_message_part(const gbdt::MessagePart& part, const py::module_& errors_module) {
  using enum gbdt::MessagePart::Kind;
  // A message may quote input that is not valid UTF-8.
  py::object decoded = py::bytes(part.text).attr("decode")("utf-8", "backslashreplace");
  const py::object field_class = errors_module.attr("MessageField");
  switch (part.kind) {
    case argument:
      return field_class("argument", decoded, decoded);
    case row:
      return field_class("row_index", part.index, decoded);
    case column:
      return field_class("column_index", part.index, decoded);
    case model_name:
      return field_class("model_name", decoded, decoded);
    case text:
      break;
  }
  return decoded;
}

void set_input_error(const gbdt::InputError& error) {
  const py::module_ errors_module = py::module_::import("gbdt._runtime.errors");
  py::list parts;
  for (const gbdt::MessagePart& part : error.parts())
    parts.append(convert_message_part(part, errors_module));
  const py::object error_class = errors_module.attr("InputError");
  py::set_error(error_class, error_class(*parts));
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  using namespace py::literals;
  gbdt::get_active_isa();  // makes the import fail if GBDT_SIMD is invalid
  // NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature
  py::register_local_exception_translator([](std::exception_ptr exception) {
    try {
      if (exception) std::rethrow_exception(exception);
    } catch (const gbdt::InputError& error) {
      set_input_error(error);
    } catch (const gbdt::TimeoutError& error) {
      py::set_error(PyExc_TimeoutError, error.what());
    } catch (const gbdt::FileError& error) {
      errno = error.code().value();
      PyErr_SetFromErrnoWithFilename(PyExc_OSError, error.path());
    } catch (const std::system_error& error) {
      py::set_error(PyExc_OSError, py::make_tuple(error.code().value(), error.what()));
    }
  });
  module.def("instruction_set", [] { return gbdt::get_isa_name(gbdt::get_active_isa()); });
  module.def("get_available_cpu_count", gbdt::get_available_cpu_count);
  module.def("require_memory", gbdt::require_memory, "byte_count"_a, "purpose"_a);
  gbdt::python::bind_data(module);
  gbdt::python::bind_files(module);
  gbdt::python::bind_number_lists(module);
  gbdt::python::bind_model(module);
  gbdt::python::bind_devices(module);
  gbdt::python::bind_graph_builder(module);
  gbdt::python::bind_explanations(module);
  gbdt::python::bind_objective(module);
  gbdt::python::bind_loss_registry(module);
  gbdt::python::bind_parameters(module);
  gbdt::python::bind_training(module);
  gbdt::python::bind_training_rules(module);
  gbdt::python::bind_forests(module);
}
