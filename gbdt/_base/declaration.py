"""Generates an estimator's constructor and docstring from its dataclass fields."""

import functools
import inspect
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, TypeVar, dataclass_transform

from gbdt import _core
from gbdt._runtime import get_parameter_specs

T = TypeVar("T", bound=type[Any])

_COMMON_ATTRIBUTES_DOC = """\
model_ : Model
    The trained model.
feature_importances_ : ndarray of shape (n_features,)
    Each column's fraction of the total gain.
n_features_in_ : int
    The number of columns seen during `fit`.
feature_names_in_ : ndarray of shape (n_features,)
    The column names seen during `fit`. Defined only if `X` had column names."""


@dataclass_transform(eq_default=False, kw_only_default=True)
def estimator_dataclass(cls: T) -> T:
    """Generates the explicit `__init__` that scikit-learn requires, and completes the docstring."""
    dataclass(eq=False, repr=False, kw_only=True)(cls)
    dataclass_init = cls.__init__
    parameter_names = [field.name for field in fields(cls)]

    @functools.wraps(dataclass_init)
    def checked_init(self: Any, *args: Any, **parameters: Any) -> None:
        for name in parameters.keys() - parameter_names:
            raise TypeError(_core.format_unknown_parameter_error(name, parameter_names))
        dataclass_init(self, *args, **parameters)

    cls.__init__ = checked_init
    if "fit" in vars(cls):
        cls.fit = _add_keyword_check(cls.fit)
    _expand_docstring(cls)
    return cls


def _add_keyword_check(fit: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `fit` so that an unknown keyword raises a TypeError that suggests a valid name."""
    argument_names = list(inspect.signature(fit).parameters)[1:]

    @functools.wraps(fit)
    def checked_fit(self: Any, *args: Any, **arguments: Any) -> Any:
        for name in arguments.keys() - argument_names:
            parameter_names = list(self.get_params(deep=False))
            if name in parameter_names:
                raise TypeError(f"{name!r} is a constructor parameter, not an argument of fit")
            valid_names = [*argument_names, *parameter_names]
            raise TypeError(f"in fit, {_core.format_unknown_parameter_error(name, valid_names)}")
        return fit(self, *args, **arguments)

    return checked_fit


def _expand_docstring(cls: type[Any]) -> None:
    """Expands {shared}, or {parameters} and {attributes}, in the docstring of `cls`."""
    if "{shared}" in (cls.__doc__ or ""):
        cls.__doc__ = str(cls.__doc__).replace("{shared}", cls._shared_doc)
    if "{parameters}" not in (cls.__doc__ or ""):
        return
    defaults = {field.name: field.default for field in fields(cls)}
    entries = (
        f"{name} : {allowed_values}, default={defaults[name]!r}\n"
        + textwrap.fill(description, 92, initial_indent="    ", subsequent_indent="    ")
        for name, _, allowed_values, description in get_parameter_specs(cls._parameter_table)
        if name in defaults
    )
    sections = {
        "parameters": "\n".join(entries),
        "attributes": f"{cls._attributes_doc}\n{_COMMON_ATTRIBUTES_DOC}",
    }
    for name, text in sections.items():
        before, marker, after = (cls.__doc__ or "").partition(f"{{{name}}}")
        indent = before[len(before.rstrip(" ")) :]
        cls.__doc__ = before + (text.replace("\n", "\n" + indent) if marker else "") + after
