"""SHAP values, for every estimator that has a `Model`."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from gbdt._data import FloatArray
from gbdt._model import Model


class ShapMixin:
    _get_model: Callable[[], Model]
    n_jobs: int | None

    def shap_values(
        self, X: Any, *, background: Any = None, interactions: bool = False
    ) -> FloatArray:
        """Compute the SHAP values of the raw scores. See `gbdt.Model.shap_values`."""
        return self._get_model().shap_values(
            X, background=background, interactions=interactions, n_jobs=self.n_jobs
        )

    def expected_value(self, background: Any = None) -> Any:
        """Return the base value of the SHAP values. See `gbdt.Model.expected_value`."""
        return self._get_model().expected_value(background)

    def explain(self, X: Any, *, background: Any = None, offset: ArrayLike | None = None) -> Any:
        """Return the SHAP values as a `shap.Explanation`. See `gbdt.Model.explain`."""
        return self._get_model().explain(
            X, background=background, offset=offset, n_jobs=self.n_jobs
        )
