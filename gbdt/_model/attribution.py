"""The methods of `Model` that compute importances and SHAP values."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from gbdt import _core
from gbdt._data import (
    FloatArray,
    check_optional_numeric,
    get_raw_table,
)
from gbdt._model.prediction import PredictionMethods

if TYPE_CHECKING:
    from gbdt._model.explanation import Explanation


class AttributionMethods(PredictionMethods):
    def importances(self, kind: Literal["gain", "split"] = "gain") -> FloatArray:
        """Compute the importance of each column.

        Parameters
        ----------
        kind : {"gain", "split"}, default="gain"
            "gain" is the total gain of the column's splits and linear term. "split" is the number
            of splits on the column.

        Returns
        -------
        ndarray of shape (n_features,)
            The unnormalized importances.
        """
        if kind not in ("gain", "split"):
            raise ValueError(f"kind must be 'gain' or 'split', not {kind!r}")
        return self._predictor.compute_importances(uses_gain=kind == "gain")

    def shap_values(
        self,
        X: Any,
        *,
        background: Any = None,
        interactions: bool = False,
        n_jobs: int | None = None,
    ) -> FloatArray:
        """Compute SHAP values: each column's contribution to each row's raw scores.

        A row's SHAP values, `expected_value()` and any offset sum to `predict_raw`.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows to explain.
        background : table, optional
            The rows that supply the values of absent columns (interventional SHAP). By default,
            absent columns follow the distribution of the training rows at each split
            (path-dependent SHAP).
        interactions : bool, default=False
            Whether to decompose each value into a main effect and pairwise interactions.
        n_jobs : int, optional
            The number of threads.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The values, in the model's column order. `interactions` adds an axis of length
            `n_features`. A model with several raw scores adds a last axis for them.
        """
        background_source = None if background is None else self._make_source(background, n_jobs)
        values = _core.compute_shap_values(
            self._predictor,
            self._make_source(X, n_jobs),
            background=background_source,
            interactions=interactions,
            n_jobs=n_jobs,
        )
        return values[..., 0] if values.shape[-1] == 1 else values

    def expected_value(self, background: Any = None) -> Any:
        """Return the mean raw score over `background`, or by default over the training rows.

        This is the base value of `shap_values`. It is an array if the model has several raw scores.
        """
        background_source = None if background is None else self._make_source(background, None)
        means = _core.compute_expected_scores(self._predictor, background_source)
        return means[0] if len(means) == 1 else np.array(means)

    def explain(
        self,
        X: Any,
        *,
        background: Any = None,
        offset: ArrayLike | None = None,
        n_jobs: int | None = None,
    ) -> Any:
        """Return the SHAP values as a `shap.Explanation`, for the plots of the shap package.

        `background` and `n_jobs` are as in `shap_values`. `offset` is added to the base values.
        """
        return self._compute_explanation(X, background, offset, n_jobs).to_shap()

    def _compute_explanation(
        self, X: Any, background: Any, offset: ArrayLike | None, n_jobs: int | None
    ) -> "Explanation":
        # Deferred to keep `import gbdt` fast.
        from gbdt._model.explanation import Explanation, make_display_data

        X = get_raw_table(X)
        values = np.atleast_3d(self.shap_values(X, background=background, n_jobs=n_jobs))
        base_values = np.tile(self.expected_value(background), (len(values), 1))
        if (offset is None) == self.takes_offset:
            self.predict_raw(X, offset=offset)  # raises for a missing or unexpected offset
        if offset is not None:
            offsets = check_optional_numeric(offset, len(values), "offset", allow_2d=True)
            raw_scores = self.predict_raw(X, offset=offsets).reshape(base_values.shape)
            base_values = raw_scores - values.sum(axis=1)
        encoded = self._predictor.schema.read_columns(
            self._make_source(X, n_jobs), [*range(self.n_features)]
        )
        display_data = make_display_data(X, encoded, self.feature_names, self.categories)
        return Explanation(
            values, base_values, encoded, display_data, self._display_names, self._score_names
        )
