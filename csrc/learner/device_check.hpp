// Guards against a compiler, driver or device that computes differently from the CPU.
#pragma once

#include "backend/cuda/device.hpp"

namespace gbdt {

// Trains small models on `device` and on the CPU. Throws DeviceError unless the models, their
// metrics and their predictions are identical.
void check_cuda_device(const cuda::Device& device);

}  // namespace gbdt
