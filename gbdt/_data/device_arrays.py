"""Arrays in GPU memory, such as those of CuPy and PyTorch, which are exchanged through DLPack."""

import sys
from contextlib import nullcontext
from typing import Any

import numpy as np

from gbdt import _core

_DLPACK_CUDA = 2
_DLPACK_CUDA_MANAGED = 13
_LEGACY_DEFAULT_STREAM = 1


def is_device_array(values: Any) -> bool:
    # An Arrow array is in host memory, and its __dlpack_device__ raises if it has strings or nulls.
    return (
        hasattr(type(values), "__dlpack_device__")
        and not hasattr(type(values), "__arrow_c_array__")
        and values.__dlpack_device__()[0] in (_DLPACK_CUDA, _DLPACK_CUDA_MANAGED)
    )


def _is_instance(values: Any, module_name: str, class_name: str) -> bool:
    module = sys.modules.get(module_name)
    return module is not None and isinstance(values, getattr(module, class_name))


def copy_to_host(values: Any) -> Any:
    """Returns a NumPy copy of a device array, and any other object unchanged."""
    if not is_device_array(values):
        return values
    # Only recent versions of PyTorch and CuPy can copy to the host through DLPack.
    if _is_instance(values, "torch", "Tensor"):
        return values.numpy(force=True)
    if _is_instance(values, "cupy", "ndarray"):
        return values.get()
    return np.from_dlpack(values, device="cpu", copy=True)


def _export_capsule(X: Any) -> Any:
    # PyTorch and CuPy synchronize the current stream of the current device.
    device_context = X.device if _is_instance(X, "cupy", "ndarray") else nullcontext()
    if _is_instance(X, "torch", "Tensor"):
        X, device_context = X.detach(), sys.modules["torch"].cuda.device(X.device)
    with device_context:
        # The producer orders its pending writes before this stream, for which the core's wait.
        return X.__dlpack__(stream=_LEGACY_DEFAULT_STREAM)


def view_in_place(X: Any, device: Any) -> _core.DeviceArray | None:
    """Returns a view of `X` if it is a float32 or float64 matrix in the memory of `device`."""
    if not (is_device_array(X) and isinstance(device, str)):
        return None
    if X.__dlpack_device__()[1] != _core.parse_device(device):
        return None
    return _core.view_device_array(_export_capsule(X))
