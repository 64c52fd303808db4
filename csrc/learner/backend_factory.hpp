// Resolves the `device` parameter.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "backend/cuda/device.hpp"
#include "boosting/boosting_backend.hpp"

namespace gbdt {

// Returns the index of the CUDA device that `device` names, or nullopt for "cpu". Throws InputError
// for any other name.
std::optional<int> parse_device(std::string_view device);

// Runs check_cuda_device() unless the device has already passed it in this process.
cuda::Device open_cuda_device(int index);

std::unique_ptr<BackendFactory> make_backend_factory(std::string_view device);

}  // namespace gbdt
