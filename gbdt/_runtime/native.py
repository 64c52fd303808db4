"""The interface to compiled code: library paths, Cython losses, and the bound classes."""

import sys
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gbdt import _core
from gbdt._runtime.pickling import VersionedState, set_module


def get_include() -> str:
    """Return the directory that contains `gbdt/gbdt.h`, for a compiler's `-I` option."""
    return str(Path(_core.__file__).parent / "include")


def get_library_dir() -> str:
    """Return the directory that contains libgbdt and its `cmake` and `pkgconfig` directories."""
    return str(Path(_core.__file__).parent / "lib")


@set_module("gbdt")
@dataclass(frozen=True)
class CompiledLoss(VersionedState):
    """A custom `loss` that a Cython module exports with `cdef api`.

    The function must have the type `gbdt.capi.gbdt_loss`. The core calls it from every thread,
    without the GIL. It is referenced by name, so an estimator that uses it can be cloned and
    pickled.

    Parameters
    ----------
    module : str
        The importable name of the Cython module.
    function : str
        The name of the exported function.
    """

    module: str
    function: str

    def _get_capsule(self) -> Any:
        exported = getattr(import_module(self.module), "__pyx_capi__", {})
        if self.function not in exported:
            raise ValueError(
                f"{self.module} exports no function {self.function!r}: declare it with `cdef api`"
            )
        return exported[self.function]


def _reduce_bound_object(instance: Any) -> tuple[Any, ...]:
    bound_class = type(instance)
    if not hasattr(bound_class, "__members__"):  # only enums have __members__
        raise TypeError(f"cannot pickle or copy a gbdt._core.{bound_class.__name__}")
    return bound_class, (int(instance),)


def _guard_bound_class(bound_class: Any) -> None:
    """Removes two ways in which generic Python code can crash on a pybind11 class.

    pybind11's `__new__` returns an instance whose C++ object is uninitialized, so construction
    moves from `__init__` into `__new__`. `object.__reduce__` instantiates pybind11's base class,
    which aborts the process, so it is overridden.
    """
    allocate, initialize = bound_class.__new__, bound_class.__init__

    def construct(cls: type, *args: Any, **kwargs: Any) -> Any:
        instance = allocate(cls)
        initialize(instance, *args, **kwargs)
        return instance

    bound_class.__new__ = staticmethod(construct)
    bound_class.__init__ = object.__init__
    bound_class.__reduce__ = _reduce_bound_object


for _attribute in vars(_core).values():
    if type(_attribute) is type(_core.Predictor):  # pybind11's metaclass
        _guard_bound_class(_attribute)

# Windows has no time zone database, so the core uses that of the tzdata package.
if sys.platform == "win32" and (_tzdata := find_spec("tzdata")) and _tzdata.origin:
    _core.set_fallback_zone_directory(Path(_tzdata.origin).parent / "zoneinfo")
