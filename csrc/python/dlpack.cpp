#include "python/dlpack.hpp"

namespace gbdt::python {
namespace {

constexpr int32_t kDlpackCudaDevice = 2;
constexpr uint8_t kDlpackFloat = 2;

// The layout of DLTensor, which is the first member of the struct in a "dltensor" capsule.
struct DlpackTensor {
  const std::byte* data;
  int32_t device_type;
  int32_t device_index;
  int32_t dimension_count;
  uint8_t type_code;
  uint8_t bit_count;
  uint16_t lane_count;
  const int64_t* shape;
  const int64_t* strides;  // in elements; null for a contiguous row-major array
  uint64_t byte_offset;
};

}  // namespace

std::optional<DeviceArray> view_device_array(const pybind11::capsule& capsule) {
  const auto* tensor = static_cast<DlpackTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
  if (tensor == nullptr) throw pybind11::error_already_set();
  const bool is_float = tensor->type_code == kDlpackFloat && tensor->lane_count == 1 &&
                        (tensor->bit_count == 32 || tensor->bit_count == 64);
  if (tensor->device_type != kDlpackCudaDevice || !is_float || tensor->dimension_count != 2 ||
      tensor->shape[0] == 0 || tensor->shape[1] == 0)
    return std::nullopt;
  const std::byte* data = tensor->data + tensor->byte_offset;
  const ptrdiff_t value_bytes = tensor->bit_count / 8;
  if (reinterpret_cast<uintptr_t>(data) % value_bytes != 0) return std::nullopt;
  const int64_t row_stride = tensor->strides != nullptr ? tensor->strides[0] : tensor->shape[1];
  const int64_t column_stride = tensor->strides != nullptr ? tensor->strides[1] : 1;
  cuda::DeviceTable table{.row_count = static_cast<size_t>(tensor->shape[0]), .columns = {}};
  for (int64_t column = 0; column < tensor->shape[1]; ++column) {
    table.columns.push_back({.data = data + column * column_stride * value_bytes,
                             .stride = row_stride * value_bytes,
                             .is_float32 = tensor->bit_count == 32});
  }
  return DeviceArray{capsule, tensor->device_index, std::move(table)};
}

}  // namespace gbdt::python
