"""The base class of the scikit-learn estimators, whose constructors accept any keyword."""

import inspect
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags


class BoosterEstimator(BaseEstimator):
    """Stores the parameters in `_defaults`, and any other keyword, as attributes."""

    _defaults: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        """Gives a class that declares `_defaults` a signature, which scikit-learn inspects."""
        super().__init_subclass__(**options)
        if "_defaults" not in vars(cls):
            return

        def initialize(self: Any, **kwargs: Any) -> None:
            BoosterEstimator.__init__(self, **kwargs)

        parameter = inspect.Parameter
        self_parameter, other_parameters = inspect.signature(initialize).parameters.values()
        named_parameters = [
            parameter(name, parameter.KEYWORD_ONLY, default=default)
            for name, default in cls._defaults.items()
        ]
        signature = inspect.Signature([self_parameter, *named_parameters, other_parameters])
        initialize.__dict__["__signature__"] = signature
        type.__setattr__(cls, "__init__", initialize)

    def __init__(self, **kwargs: Any) -> None:
        self._extra_names: list[str] = []
        BoosterEstimator.set_params(self, **self._defaults | kwargs)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        names = *self._get_param_names(), *self._defaults, *self._extra_names
        return {name: getattr(self, name) for name in names}

    def set_params(self, **params: Any) -> Self:
        new_names = params.keys() - self._defaults.keys() - set(self._extra_names)
        self._extra_names = [*self._extra_names, *(name for name in params if name in new_names)]
        self.__dict__.update(params)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_Booster" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def _get_fitted_booster(self) -> Any:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted: call fit first")
        return self._Booster

    def _get_booster_parameters(self, *excluded_names: str) -> dict[str, Any]:
        """Returns the parameters that are set, with a random generator replaced by a seed."""
        parameters = {
            name: value
            for name, value in self.get_params().items()
            if value is not None and name not in excluded_names
        }
        seed = parameters.get("random_state")
        if isinstance(seed, np.random.Generator):
            parameters["random_state"] = int(seed.integers(2**31))
        elif isinstance(seed, np.random.RandomState):
            parameters["random_state"] = seed.randint(2**31)
        return parameters


def select_item(items: Any, index: int) -> Any:
    """Returns the entry of one evaluation set from an optional list or dict."""
    if isinstance(items, dict):
        return items.get(index)
    return items[index] if items is not None and index < len(items) else None
