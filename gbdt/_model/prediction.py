"""The prediction methods of `Model`."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gbdt import _core
from gbdt._data import (
    Array,
    BatchStream,
    FloatArray,
    check_optional_numeric,
    decode_probabilities,
    decode_raw_scores,
    get_batch_stream,
    get_single_record,
    squeeze_column,
)
from gbdt._model.batch_prediction import predict_batches
from gbdt._model.device_prediction import is_device_worthwhile, predict_on_device
from gbdt._model.rounds import RoundMethods
from gbdt._runtime import InputError

_PREDICTIONS = _core.OutputKind.predictions
_RAW_SCORES = _core.OutputKind.raw_scores


class PredictionMethods(RoundMethods):
    def predict(
        self,
        X: Any,
        *,
        offset: ArrayLike | None = None,
        n_rounds: int | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> Array:
        """Predict class labels or target values.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows to predict.
        offset : array-like, optional
            Values added to the raw scores. Required if `takes_offset` is true.
        n_rounds : int, optional
            The number of rounds to use, starting with the first. By default, all are used.
        n_jobs : int, optional
            The number of threads.
        device : str, default="cpu"
            The device that evaluates the trees: "cpu", "cuda", or a GPU's index such as "cuda:1".
            The result is the same NumPy array on every device.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predictions. For the Gaussian loss, the columns are the mean and the standard
            deviation.
        """
        model = self if n_rounds is None else self._select_first_rounds(n_rounds)
        if self._classes is None:
            return model._predict_output(X, _PREDICTIONS, offset, n_jobs, device)
        return self._decode_labels(model._predict_output(X, _RAW_SCORES, offset, n_jobs, device))

    def _apply_link(self, scores: FloatArray) -> FloatArray:
        """Applies the link function to raw scores. The result has a column for each output."""
        return _core.apply_link(self._graph_outline["nodes"][-1]["function"], scores)

    def _decode_labels(self, scores: FloatArray) -> Array:
        """Converts a classifier's raw scores to class labels."""
        classes = self._classes
        assert classes is not None
        if self.multi_label:
            return (scores > 0).astype(np.int64)
        target_boundaries = np.cumsum(self._graph_outline["classes"]["sizes"])[:-1]
        if len(target_boundaries):
            return decode_probabilities(
                np.split(scores, target_boundaries, axis=1), np.split(classes, target_boundaries)
            )
        return decode_raw_scores(scores, classes)

    def predict_proba(
        self,
        X: Any,
        *,
        offset: ArrayLike | None = None,
        n_rounds: int | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> FloatArray:
        """Predict the probability of each of `classes`, with shape (n_samples, n_classes).

        The parameters are those of `predict`. Raises ValueError if the model is not a classifier.
        """
        if (classes := self._classes) is None:
            raise ValueError("this model is not a classifier: use predict")
        model = self if n_rounds is None else self._select_first_rounds(n_rounds)
        return model._predict_output(X, _PREDICTIONS, offset, n_jobs, device).reshape(
            -1, len(classes)
        )

    def predict_raw(
        self,
        X: Any,
        *,
        offset: ArrayLike | None = None,
        n_rounds: int | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> FloatArray:
        """Predict raw scores: the sum of the trees and `offset`, before the link function.

        The parameters are those of `predict`.
        """
        model = self if n_rounds is None else self._select_first_rounds(n_rounds)
        return model._predict_output(X, _RAW_SCORES, offset, n_jobs, device)

    def apply(self, X: Any, *, n_jobs: int | None = None) -> NDArray[np.int32]:
        """Return each row's leaf index in each tree, with shape (n_samples, n_trees)."""
        return self._predictor.find_leaves(self._make_source(X, n_jobs), n_jobs)

    def _predict_output(
        self,
        X: Any,
        output: _core.OutputKind,
        offset: ArrayLike | None,
        n_jobs: int | None,
        device: str,
    ) -> FloatArray:
        if device != "cpu":
            return predict_on_device(self, X, output, offset, n_jobs, device)
        if offset is None:
            if (prediction := self._predictor.predict_row(X, output)) is not None:
                return prediction
            needs_dtypes = self._input_check is not None and self._input_check.code_columns
            record = None if needs_dtypes else get_single_record(X)
            if (prediction := self._predictor.predict_row(record, output)) is not None:
                return prediction
        if (stream := get_batch_stream(X)) is not None:
            return self._predict_stream(stream, output, offset, n_jobs)
        source = self._make_source(X, n_jobs)
        offsets = check_optional_numeric(offset, len(source), "offset", allow_2d=True)
        return squeeze_column(
            self._predictor.predict(source, output, offsets=offsets, n_jobs=n_jobs)
        )

    def _predict_stream(
        self,
        stream: BatchStream,
        output: _core.OutputKind,
        offset: ArrayLike | None,
        n_jobs: int | None,
    ) -> FloatArray:
        offsets = check_optional_numeric(offset, len(stream), "offset", allow_2d=True)
        sources = (self._make_source(source, n_jobs) for source in stream.iterate_sources())
        predict_source = partial(self._predictor.predict, output_kind=output, n_jobs=n_jobs)
        return predict_batches(predict_source, sources, offsets)

    def _predict_for_estimator(
        self,
        estimator: Any,
        X: Any,
        offset: ArrayLike | None = None,
        output: _core.OutputKind = _PREDICTIONS,
    ) -> FloatArray:
        device = getattr(estimator, "device", "cpu")
        try:
            if device != "cpu" and is_device_worthwhile(X):
                # The CPU returns the same bits, so an unusable GPU is no reason to fail.
                with suppress(RuntimeError, MemoryError):
                    return self._predict_output(X, output, offset, estimator.n_jobs, device)
            return self._predict_output(X, output, offset, estimator.n_jobs, "cpu")
        except InputError as error:  # scikit-learn's conventions name the estimator
            error._replace_fields(model_name=type(estimator).__name__)
            raise

    def _iterate_stages(
        self,
        X: Any,
        round_count: int,
        raw_scores: bool,
        offset: ArrayLike | None,
        n_jobs: int | None,
    ) -> Iterator[FloatArray]:
        """Yields the predictions after each round, evaluating each tree once."""
        source = self._make_source(X, n_jobs)
        offsets = check_optional_numeric(offset, len(source), "offset", allow_2d=True)
        output = _RAW_SCORES if raw_scores else _PREDICTIONS
        predict = self._predictor.predict
        trees_per_round = self._predictor.tree_count // max(round_count, 1)
        sums: Array | None = None
        for first_tree in range(0, round_count * trees_per_round, max(trees_per_round, 1)):
            tree_range = first_tree, first_tree + trees_per_round
            sums = predict(
                source,
                _core.OutputKind.tree_sums,
                n_jobs=n_jobs,
                tree_range=tree_range,
                initial_sums=sums,
            )
            predictions = predict(
                source, output, offsets=offsets, n_jobs=n_jobs, tree_range=(0, 0), initial_sums=sums
            )
            yield squeeze_column(predictions)
