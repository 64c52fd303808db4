#include "python/streams.hpp"

#include <pybind11/stl.h>

#include "python/input.hpp"

namespace gbdt::python {
namespace {

// `communicator` is a gbdt.dask._communicator.DaskCommunicator.
class PythonCommunicator final : public Communicator {
 public:
  explicit PythonCommunicator(py::handle communicator)
      : Communicator(communicator.attr("rank").cast<size_t>(), py::len(communicator)),
        communicator_(communicator) {}

  void all_to_all(std::span<const std::string_view> messages,
                  const MessageHandler& on_message) override {
    const py::gil_scoped_acquire gil;
    py::list views;
    for (const std::string_view message : messages)
      views.append(
          py::memoryview::from_memory(message.empty() ? "" : message.data(), std::ssize(message)));
    for (const py::handle& reply : communicator_.attr("all_to_all")(views)) {
      const auto [worker, buffer] = reply.cast<std::pair<size_t, py::buffer>>();
      const py::buffer_info bytes = buffer.request();
      on_message(worker, {static_cast<const char*>(bytes.ptr), static_cast<size_t>(bytes.size)});
    }
  }

  void save_checkpoint(std::string_view serialized_tree) override {
    const py::gil_scoped_acquire gil;
    communicator_.attr("save_checkpoint")(py::bytes(serialized_tree));
  }

  std::optional<std::string> load_checkpoint() override {
    const py::gil_scoped_acquire gil;
    return communicator_.attr("load_checkpoint")().cast<std::optional<std::string>>();
  }

 private:
  py::handle communicator_;
};

}  // namespace

InputBatchSource wrap_batch_stream(py::handle stream) {
  return [stream](const auto& visit) {
    const py::gil_scoped_acquire gil;
    for (const py::handle& batch : stream.attr("iterate_sources")()) {
      const InputTable& input = batch.cast<const PythonInput&>().input;
      const py::gil_scoped_release released;
      visit(input);
    }
  };
}

RowDistribution make_row_distribution(py::handle worker_stream) {
  return {std::make_shared<PythonCommunicator>(worker_stream.attr("communicator")),
          worker_stream.attr("partition_sizes").cast<std::vector<uint64_t>>()};
}

}  // namespace gbdt::python
