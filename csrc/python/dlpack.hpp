// Reads the description of an array from a DLPack capsule.
#pragma once

#include <pybind11/pybind11.h>

#include <optional>

#include "backend/cuda/device_table.hpp"

namespace gbdt::python {

// `table` views memory that `capsule` keeps alive.
struct DeviceArray {
  pybind11::capsule capsule;
  int device_index;
  cuda::DeviceTable table;
};

// Returns nullopt unless `capsule` describes a non-empty, aligned matrix of float32 or float64 in
// the memory of a CUDA device. The capsule is not consumed, so its destructor releases the array.
std::optional<DeviceArray> view_device_array(const pybind11::capsule& capsule);

}  // namespace gbdt::python
