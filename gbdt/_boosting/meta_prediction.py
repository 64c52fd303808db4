"""The prediction that `BoostingRegressor` and `BoostingClassifier` share."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from gbdt import _core
from gbdt._base import match_columns
from gbdt._boosting.regressor import GBDTRegressor
from gbdt._data import Array, check_optional_numeric, make_source, squeeze_column
from gbdt._model import check_round_count


class MetaPredictionMixin:
    """Sums the base estimators' predictions, using the attributes that fitting sets."""

    estimators_: list[list[Any]]
    estimator_weights_: Array
    _base_scores: Array
    _max_steps: Array
    _link_name: str
    _has_offset: bool

    def _add_round_predictions(
        self, raw_scores: Array, predictions: Array, step_sizes: Array
    ) -> Array:
        return np.asarray(
            raw_scores + np.clip(predictions * step_sizes, -self._max_steps, self._max_steps)
        )

    def _make_initial_scores(self, offset: ArrayLike | None, row_count: int) -> Array:
        offsets = _core.broadcast_offsets(
            check_optional_numeric(offset, row_count, "offset", allow_2d=True),
            row_count=row_count,
            score_count=len(self._base_scores),
            link_name=self._link_name,
            takes_offset=self._has_offset,
        )
        return np.add(self._base_scores, offsets, order="C")

    def _iterate_raw_scores(self, X: Any, offset: ArrayLike | None) -> Iterator[Array]:
        """Yield the raw scores before the first round and after every round."""
        X = match_columns(self, X)
        raw_scores = self._make_initial_scores(offset, X.shape[0])
        yield raw_scores
        X = _convert_shared_input(self.estimators_[0], X) if self.estimators_ else X
        for base_estimators, step_sizes in zip(
            self.estimators_, self.estimator_weights_, strict=True
        ):
            raw_scores = self._add_round_predictions(
                raw_scores, predict_base_estimators(base_estimators, X), step_sizes
            )
            yield raw_scores

    def _convert_to_output(self, scores: Array, raw_scores: bool) -> Array:
        return squeeze_column(scores if raw_scores else _core.apply_link(self._link_name, scores))

    def _iterate_stages(
        self, X: Any, offset: ArrayLike | None, raw_scores: bool = False
    ) -> Iterator[Array]:
        return (
            self._convert_to_output(scores, raw_scores)
            for scores in islice(self._iterate_raw_scores(X, offset), 1, None)
        )

    def _predict(
        self,
        X: Any,
        offset: ArrayLike | None,
        output: _core.OutputKind = _core.OutputKind.predictions,
        n_rounds: int | None = None,
    ) -> Array:
        stages = self._iterate_raw_scores(X, offset)
        if n_rounds is not None:
            check_is_fitted(self)
            check_round_count(n_rounds, len(self.estimators_))
            stages = islice(stages, n_rounds + 1)
        final_scores = deque(stages, maxlen=1)[0]
        return self._convert_to_output(final_scores, output == _core.OutputKind.raw_scores)


def _convert_shared_input(base_estimators: list[Any], X: Any) -> Any:
    """Convert `X` once for all `GBDTRegressor` base estimators. A single row is not converted."""
    can_share_input = type(base_estimators[0]) is GBDTRegressor and X.shape[0] > 1
    return make_source(X, None, base_estimators[0].n_jobs) if can_share_input else X


def predict_base_estimators(base_estimators: list[Any], X: Any) -> Array:
    return np.column_stack(
        [base_estimator.predict(X) for base_estimator in base_estimators]
    ).astype(np.float64)
