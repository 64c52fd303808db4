"""Compiles the benchmarks' C++ against libgbdt, and calls it."""

import ctypes
import os
import subprocess
import sysconfig
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gbdt
from benches.harness.job import Array, Job

SOURCE_DIRECTORY = Path(__file__).parents[1]


def build_library(directory: Path, *sources: str, flags: Sequence[str] = ()) -> Path:
    """Links `sources` and the static libgbdt into a shared library, and returns its path.

    The linker omits an object file of libgbdt if `sources` define all its symbols.
    """
    path = directory / f"{Path(sources[0]).stem}.so"
    command = os.environ.get("CXX", "c++"), "-std=c++20", "-O2", "-shared", "-fPIC", "-pthread"
    include_flags = f"-I{gbdt.get_include()}", f"-I{SOURCE_DIRECTORY.parent / 'csrc'}"
    input_paths = (
        *(SOURCE_DIRECTORY / source for source in sources),
        Path(gbdt.get_library_dir(), "libgbdt.a"),
    )
    subprocess.run([*command, *include_flags, *flags, *input_paths, "-o", path], check=True)
    return path


def build_core_module(directory: Path, source: str) -> Path:
    """Builds a copy of `gbdt._core` in which `source` replaces an object file of libgbdt."""
    import pybind11

    bindings = sorted((SOURCE_DIRECTORY.parent / "csrc" / "python").glob("*.cpp"))
    unity_path = directory / "bindings.cpp"
    unity_path.write_text("".join(f'#include "{path}"\n' for path in bindings))
    # The bindings have no hot loop, and a higher optimization level takes minutes to compile.
    flags = "-O1", f"-I{pybind11.get_include()}", f"-I{sysconfig.get_path('include')}"
    return build_library(directory, source, str(unity_path), flags=flags)


def get_matrix_arguments(X: Array) -> tuple[Any, ...]:
    """Returns the pointer, row count and column count of a row-major float32 matrix."""
    return ctypes.c_void_p(X.ctypes.data), *map(ctypes.c_size_t, X.shape)


def fit_native(library: ctypes.CDLL, job: Job, X: Array, y: Array) -> Any:
    """Trains through train_and_predict.cpp, and returns the prediction function."""
    labels = y.astype(np.float64)
    loss = job.loss.encode()
    library.fit(
        *get_matrix_arguments(X),
        labels.ctypes,
        loss,
        job.tree_count,
        job.leaf_count,
        job.thread_count,
    )
    return partial(_predict, library, job)


def _predict(library: ctypes.CDLL, job: Job, X: Array) -> Array:
    predictions = np.empty((len(X), job.class_count if job.is_classification else 1))
    library.predict(*get_matrix_arguments(X), job.thread_count, predictions.ctypes)
    return predictions
