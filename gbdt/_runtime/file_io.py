"""Atomic file output, implemented in csrc/runtime/file_io.cpp."""

import os

from gbdt import _core

PathLike = str | os.PathLike[str]


def write_atomically(path: PathLike, data: bytes) -> None:
    _core.write_chunks_atomically(path, [data])
