"""The base classes of all estimators, and of those whose fitted state is a `Model`."""

import functools
import inspect
from dataclasses import fields
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from gbdt import _core
from gbdt._base.shap_mixin import ShapMixin
from gbdt._base.validation import set_feature_attributes
from gbdt._data import (
    Dataset,
    FloatArray,
    TrainingInput,
    check_optional_numeric,
    get_batch_stream,
    get_binned_dataset,
    get_raw_table,
    make_source,
)
from gbdt._model import Model
from gbdt._runtime import PathLike, VersionedState, to_builtin

_PREDICTIONS = _core.OutputKind.predictions


class Estimator(VersionedState, BaseEstimator):
    """The base class of every estimator in the three packages."""

    @classmethod
    @functools.cache
    def _get_param_names(cls) -> Any:
        """Cached, since inspecting the signature for each clone can take longer than a fit."""
        return super()._get_param_names()

    @classmethod
    @functools.cache
    def _get_default_params(cls) -> dict[str, Any]:
        parameters = inspect.signature(cls.__init__).parameters.values()
        return {
            parameter.name: parameter.default
            for parameter in parameters
            if parameter.default is not parameter.empty
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A parameter that was added after the estimator was pickled gets its default value."""
        super().__setstate__(self._get_default_params() | state)

    def set_params(self, **params: Any) -> Self:
        parameter_names = list(self.get_params(deep=False))
        for name in params:
            if name.partition("__")[0] not in parameter_names:
                raise ValueError(_core.format_unknown_parameter_error(name, parameter_names))
        return super().set_params(**params)  # type: ignore[no-any-return]


class NativeEstimator(ShapMixin, Estimator):
    """An estimator that the core trains, and whose fitted state is `model_`."""

    _parameter_table: ClassVar[str]  # the name of the core's parameter table
    _attributes_doc: ClassVar[str]  # the subclass's entries in the Attributes docstring section
    _task: ClassVar[_core.Task]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    @property
    def feature_importances_(self) -> FloatArray:
        """Each column's fraction of the total gain."""
        gains = self._get_model().importances()
        return gains / gains.sum() if gains.any() else gains

    def apply(self, X: Any) -> NDArray[np.int32]:
        """Return each row's leaf index in each tree, with shape (n_samples, n_trees)."""
        return self._get_model().apply(X, n_jobs=self.n_jobs)

    def save(self, path: PathLike) -> None:
        """Write the model to the file `path`, which `gbdt.load` reads."""
        self._get_model().save(path)

    def _get_model(self) -> Model:
        if "model_" not in self.__dict__:  # check_is_fitted is slower than predicting a row
            check_is_fitted(self)
        model: Model = self.model_
        return model

    def _predict(
        self,
        X: Any,
        offset: ArrayLike | None = None,
        output: _core.OutputKind = _PREDICTIONS,
        n_rounds: int | None = None,
    ) -> FloatArray:
        model = self._get_model()._select_first_rounds(n_rounds)
        return model._predict_for_estimator(self, X, offset, output)

    def _get_core_parameters(self, **overrides: Any) -> dict[str, Any]:
        field_names = {field.name for field in fields(self)}
        names = (
            parameter.name
            for parameter in _core.describe_parameters(self._parameter_table)
            if parameter.name in field_names
        )
        parameters = {name: getattr(self, name) for name in names} | overrides
        return {name: to_builtin(value) for name, value in parameters.items()}

    def _make_unlabeled_input(
        self,
        X: Any,
        weights: ArrayLike | None,
        init_model: _core.Predictor | None,
        suffix: str = "",
        needs_raw_table: bool = False,
    ) -> TrainingInput:
        """Returns a TrainingInput for `X` whose labels are placeholder zeros.

        `suffix` is "" for training data and otherwise names an evaluation set. A binned Dataset is
        also read as a raw table if `needs_raw_table` is set or there is an `init_model`.
        """
        table = binned = None
        if isinstance(X, Dataset) and not suffix:
            binned = get_binned_dataset(X, self.n_jobs)
            row_count = len(binned)
        if (stream := get_batch_stream(X)) is not None:
            row_count = len(stream)
        elif isinstance(X, _core.BinnedDataset):  # a GPU array that was binned in place
            binned, row_count = X, len(X)
        elif binned is None or init_model is not None or needs_raw_table:
            table = make_source(
                get_raw_table(X), init_model.schema if init_model else None, self.n_jobs
            )
            row_count = len(table)
        weights = check_optional_numeric(weights, row_count, f"sample_weight{suffix}")
        return TrainingInput(
            table, self._task, np.broadcast_to(0, row_count), binned, stream, weights=weights
        )

    def _get_init_model(self) -> _core.Predictor | None:
        """Returns the model that a warm start continues training, or None."""
        if not isinstance(self.warm_start, bool | np.bool_):
            raise ValueError(f"warm_start must be True or False, not {self.warm_start!r}")
        return self.model_._predictor if self.warm_start and hasattr(self, "model_") else None

    def _set_fitted_model(self, predictor: _core.Predictor) -> None:
        self.model_ = Model(predictor)
        set_feature_attributes(self, self.model_.n_features, self.model_.feature_names)


def resolve_seed(random_state: Any) -> Any:
    """Returns an integer `random_state` unchanged, and otherwise samples a seed from it."""
    if isinstance(random_state, Integral):
        return random_state
    return check_random_state(random_state).randint(2**31)


def check_target_present(estimator: Estimator, y: Any) -> None:
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None")
