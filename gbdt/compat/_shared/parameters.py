"""Reads another library's parameter dictionary, and reports all unsupported entries together."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True)
class ParameterTable:
    """The parameters of a library, grouped by how they are supported."""

    module_name: str
    # The default of each translated parameter. A bool, int or float also gives the value's type.
    defaults: dict[str, Any]
    # The parameters that cannot change a model or its predictions.
    ignored: frozenset[str]
    # The parameters that are accepted only at this default value.
    fixed: dict[str, Any]
    # The fixed parameters that accept any value if the data has no categorical feature.
    categorical: frozenset[str]
    aliases: dict[str, str]  # the space-separated aliases of each parameter

    @cached_property
    def main_names(self) -> dict[str, str]:
        """The main name of each accepted name."""
        names = {name: name for name in (*self.defaults, *self.ignored, *self.fixed)}
        return names | {
            alias: name for name, aliases in self.aliases.items() for alias in aliases.split()
        }

    def resolve_aliases(self, parameters: Mapping[str, Any] | None) -> dict[str, Any]:
        """Returns the entries that are not None, by main name.

        A main name takes precedence over its aliases, and a later alias over an earlier one.
        """
        entries = {name: value for name, value in (parameters or {}).items() if value is not None}
        resolved = {self.main_names.get(name, name): value for name, value in entries.items()}
        return resolved | {name: entries[name] for name in resolved if name in entries}


class ParameterReader:
    """Gives typed parameter values, and collects the errors that `raise_errors` reports."""

    def __init__(
        self, table: ParameterTable, parameters: Mapping[str, Any], has_categories: bool
    ) -> None:
        self._table = table
        self._values = table.resolve_aliases(parameters)
        self._errors: list[str] = []
        for name in self._values:
            if name not in table.main_names:
                suggestions = difflib.get_close_matches(name, table.main_names, 1)
                hint = f" (did you mean {suggestions[0]!r}?)" if suggestions else ""
                self.reject(name, f"unknown parameter{hint}")
            elif name in table.fixed and (has_categories or name not in table.categorical):
                self._check_fixed_value(name)

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def __getitem__(self, name: str) -> Any:
        default = self._table.defaults[name]
        try:
            return convert_value(self._values.get(name, default), default)
        except (TypeError, ValueError):
            self.reject(name, f"expected a value of type {type(default).__name__}")
            return default

    def get_choice(self, name: str, choices: Mapping[str, Any]) -> Any:
        """Returns the entry of `choices` for the parameter's value, in any letter case."""
        if (value := str(self[name]).lower()) in choices:
            return choices[value]
        self.reject(name, f"the supported values are {', '.join(choices)}")
        return choices[self._table.defaults[name]]

    def reject(self, name: str, reason: str) -> None:
        error = f"{name}={self._values.get(name)!r}: {reason}"
        if error not in self._errors:
            self._errors.append(error)

    def raise_errors(self) -> None:
        if self._errors:
            raise ValueError(
                f"{self._table.module_name} does not support these parameters:\n  "
                + "\n  ".join(self._errors)
            )

    def _check_fixed_value(self, name: str) -> None:
        default = self._table.fixed[name]
        try:
            value = convert_value(self._values[name], default)
            is_default = len(value) == 0 if default is None else value == default
        except (TypeError, ValueError):
            is_default = False
        if not is_default:
            self.reject(
                name, "not implemented" if default is None else f"only {default!r} is implemented"
            )


def convert_value(value: Any, default: Any) -> Any:
    """Converts `value`, which may be a string, to the type of a bool, int or float `default`."""
    if isinstance(default, bool):
        text = str(value).lower()
        if text not in ("true", "false", "1", "0"):
            raise ValueError(f"{value!r} is not a boolean")
        return text in ("true", "1")
    if isinstance(default, int):
        if not float(value).is_integer():
            raise ValueError(f"{value!r} is not an integer")
        return int(float(value))
    return float(value) if isinstance(default, float) else value


def split_list(value: Any) -> list[Any]:
    """Converts a sequence, a scalar or a comma-separated string to a list."""
    if isinstance(value, str):
        return [item.strip() for item in value.strip("()[] ").split(",") if item.strip()]
    if isinstance(value, list | tuple | set | np.ndarray):
        return list(value)
    return [] if value is None else [value]
