"""The CUDA emulator, and arrays that present themselves as being in its device memory."""

import ctypes
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

USES_GPU = bool(os.environ.get("GBDT_TEST_GPU"))
ROOT_DIRECTORY = Path(__file__).parents[2]
DLPACK_CUDA = 2


def build_emulator(directory):
    """Compiles the real kernels against tests/cuda/emulator, unless `directory` has the result."""
    path = directory / "libgbdt_cuda_emulator.so"
    if not path.exists():
        temporary_path = path.with_suffix(f".{os.getpid()}")
        options = "-x c++ -std=c++20 -O2 -ffp-contract=off -fvisibility=hidden -shared -fPIC"
        sources = "-Icsrc -Itests/cuda/emulator csrc/backend/cuda/kernels/library.cu"
        command = [os.environ.get("CXX", "c++"), *options.split(), *sources.split()]
        subprocess.run([*command, "-o", temporary_path], cwd=ROOT_DIRECTORY, check=True)
        temporary_path.replace(path)
    return path


class EmulatedDeviceArray:
    """Exports a NumPy array through DLPack as CUDA memory, and counts its copies to the host."""

    def __init__(self, values):
        self._values = values
        self.shape = values.shape
        self.host_copy_count = 0

    def __len__(self):
        return len(self._values)

    def __array__(self, *arguments, **keywords):
        raise TypeError("implicit conversion to a host array is not allowed")

    def __dlpack_device__(self):
        return DLPACK_CUDA, 0

    def __dlpack__(self, *, stream=None, dl_device=None, **keywords):
        if dl_device is not None:
            self.host_copy_count += 1
            return self._values.__dlpack__(dl_device=dl_device, **keywords)
        assert stream == 1
        capsule = self._values.__dlpack__()
        prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor_address = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        device_type_address = tensor_address + ctypes.sizeof(ctypes.c_void_p)
        ctypes.c_int32.from_address(device_type_address).value = DLPACK_CUDA
        return capsule


def get_array_libraries():
    return ["cupy", "torch"] if USES_GPU else ["emulator"]


def make_device_array(library, values, index=np.s_[:]):
    """Returns `values[index]` as a view of a device copy of `values`."""
    if library == "emulator":
        return EmulatedDeviceArray(np.array(values)[index])
    module = pytest.importorskip(library)
    return (module.asarray(values) if library == "cupy" else module.tensor(values).cuda())[index]
