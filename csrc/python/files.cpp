// Atomic file output for Python, and the location of its time zone database.
#include <pybind11/stl/filesystem.h>

#include "data/zone_database.hpp"
#include "python/bindings.hpp"
#include "runtime/file_io.hpp"
#include "runtime/platform.hpp"

namespace gbdt::python {
namespace {

namespace py = pybind11;

void throw_if_signal_handler_raises() {
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

// Opens `path` before it takes the first of `chunks`, so an unwritable path fails before a
// generator does any work. Opening or writing a FIFO may block, so neither holds the GIL.
void write_chunks_atomically(const std::filesystem::path& path, const py::iterable& chunks) {
  const py::gil_scoped_release released;
  AtomicFileWriter writer(platform::format_path(path), throw_if_signal_handler_raises);
  {
    const py::gil_scoped_acquire gil;
    for (const py::handle& chunk : chunks) {
      const auto bytes = chunk.cast<std::string_view>();
      const py::gil_scoped_release released_for_write;
      writer.write(bytes);
    }
  }
  writer.commit();
}

}  // namespace

void bind_files(py::module_& module) {
  module.def("write_chunks_atomically", write_chunks_atomically, "path"_a, "chunks"_a);
  module.def("set_fallback_zone_directory", set_fallback_zone_directory, "directory"_a);
}

}  // namespace gbdt::python
