"""Gradient boosting for learning to rank."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from gbdt import _core
from gbdt._base import estimator_dataclass
from gbdt._boosting.custom_objectives import is_custom_loss
from gbdt._boosting.fit_arguments import EvalSets, FitArguments
from gbdt._boosting.gradient_boosting import BaseGradientBoosting
from gbdt._data import (
    FloatArray,
    TrainingInput,
    check_numeric_array,
    check_optional_numeric,
    encode_groups,
)
from gbdt._model import Model
from gbdt._runtime import Callback, PathLike, set_module


@set_module("gbdt")
@estimator_dataclass
class GBDTRanker(BaseGradientBoosting):
    """Gradient-boosted trees for ranking, trained with LambdaMART.

    The loss 'lambdarank' maximizes NDCG, 'map' maximizes the mean average precision, and 'pairwise'
    weights all pairs equally.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from gbdt import GBDTRanker
    >>> X, grades, qid = [[1], [2], [3]] * 2, [0, 2, 1] * 2, ["a"] * 3 + ["b"] * 3
    >>> (-GBDTRanker().fit(X, grades, qid=qid).predict(X[:3])).argsort()
    array([1, 2, 0])
    """

    label_gain: Any = "auto"

    _task = _core.Task.ranking

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        qid: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
        qid_val: ArrayLike | None = None,
        offset_val: ArrayLike | None = None,
        eval_sets: EvalSets | None = None,
        callbacks: Callback | Sequence[Callback] | None = None,
        init_model: Model | PathLike | None = None,
    ) -> Self:
        """Fit the model to relevance grades. See `GBDTRegressor.fit` for the other arguments.

        Parameters
        ----------
        y : array-like of shape (n_samples,)
            Relevance labels of any range. `label_gain` converts them to gains.
        qid, qid_val : array-like of shape (n_samples,)
            The query ID of each row. The rows of a query need not be contiguous. A set in
            `eval_sets` has its IDs in the option "qid".
        """
        validation = FitArguments(X_val, y_val, sample_weight_val, offset_val, qid_val)
        return self._fit(
            FitArguments(X, y, sample_weight, offset, qid),
            validation,
            groups,
            callbacks,
            self._parse_eval_sets(eval_sets),
            init_model,
        )

    def predict(
        self, X: Any, *, offset: ArrayLike | None = None, n_rounds: int | None = None
    ) -> FloatArray:
        """Predict a score for each row. Within a query, a higher score ranks first.

        With `n_rounds`, only the first `n_rounds` rounds are used.
        """
        return self._predict(X, offset, n_rounds=n_rounds)

    def staged_predict(self, X: Any, *, offset: ArrayLike | None = None) -> Iterator[FloatArray]:
        """Yield the result of `predict` after each boosting round."""
        return self._iterate_stages(X, offset)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        qid: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return the mean NDCG@10 over the queries in `qid`."""
        return self._compute_ndcg(self.predict(X, offset=offset), y, sample_weight, qid)

    def _compute_ndcg(self, scores: FloatArray, y: Any, sample_weight: Any, qid: Any) -> float:
        row_count = len(scores)
        training_input = TrainingInput(
            None,
            self._task,
            check_numeric_array(y, row_count, "y"),
            weights=check_optional_numeric(sample_weight, row_count, "sample_weight"),
            query_ids=encode_groups(qid, row_count, "qid"),
        )
        label_gain = self.model_.metadata.get("label_gain", "exponential")
        return _core.compute_metric(
            training_input, scores, metric="ndcg@10", loss="lambdarank", label_gain=label_gain
        )

    def _read_labels(self, training_input: TrainingInput, y: Any, suffix: str) -> None:
        if is_custom_loss(self.loss):
            raise ValueError("loss cannot be a function: a ranker supports only built-in losses")
        training_input.labels = check_numeric_array(y, len(training_input.labels), f"y{suffix}")
