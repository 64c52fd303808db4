#include "learner/backend_factory.hpp"

#include <charconv>
#include <mutex>
#include <set>

#include "backend/cpu/cpu_boosting_backend.hpp"
#include "backend/cuda/cuda_boosting_backend.hpp"
#include "learner/device_check.hpp"
#include "runtime/error.hpp"

namespace gbdt {

std::optional<int> parse_device(std::string_view device) {
  constexpr std::string_view kIndexPrefix = "cuda:";
  if (device == "cpu") return std::nullopt;
  if (device == "cuda") return 0;
  if (device.starts_with(kIndexPrefix)) {
    int index = -1;
    const char* end = device.data() + device.size();
    if (std::from_chars(device.data() + kIndexPrefix.size(), end, index).ptr == end && index >= 0)
      return index;
  }
  throw_input_error(ErrorArgument{"device"},
                    " must be 'cpu', 'cuda' or a CUDA device index such as 'cuda:1', not '", device,
                    "'");
}

cuda::Device open_cuda_device(int index) {
  static std::mutex mutex;
  static std::set<int> checked_indices;
  const cuda::Device device(index);
  const std::scoped_lock lock(mutex);
  if (!checked_indices.contains(index)) check_cuda_device(device);
  checked_indices.insert(index);
  return device;
}

std::unique_ptr<BackendFactory> make_backend_factory(std::string_view device) {
  if (const std::optional<int> index = parse_device(device))
    return std::make_unique<cuda::CudaBackendFactory>(open_cuda_device(*index));
  return std::make_unique<CpuBackendFactory>();
}

}  // namespace gbdt
