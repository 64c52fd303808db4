"""Training that the caller advances one round at a time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, Self

from gbdt import _core
from gbdt._data import FloatArray, squeeze_column
from gbdt._model import Model
from gbdt._runtime import set_module


@set_module("gbdt")
class TrainingSession:
    """A fit in progress, which a booster's `start_training` returns.

    The session keeps the bins and the scores between rounds, so a round costs what it does in
    `fit`. It reads the arrays that it was started with, which must not change until it is closed.
    A `set_name` is a key of `eval_sets`, or "training" if `training_metrics` enables that set.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from gbdt import GBDTRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> eval_sets = {"test": (X[300:], y[300:])}
    >>> with GBDTRegressor(100).start_training(X[:300], y[:300], eval_sets=eval_sets) as session:
    ...     while session.compute_metrics("test")["mse"] > 4000:
    ...         has_split = session.train_round()
    ...     model = session.get_model()
    """

    def __init__(self, core_arguments: dict[str, Any]) -> None:
        self._lock = threading.Lock()
        self._session: _core.TrainingSession | None = _core.TrainingSession(**core_arguments)
        self._core_arguments = core_arguments  # the core holds views of these

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a TrainingSession cannot be pickled: pickle the result of get_model()")

    @property
    def round_count(self) -> int:
        """The number of completed rounds, including those of a warm start."""
        with self._acquire_session() as session:
            return session.round_count

    def train_round(self, learning_rate: float | None = None) -> bool:
        """Train one round, and return whether any of its trees has a split.

        A `learning_rate` replaces that of the estimator, in this round and all later ones.
        """
        with self._acquire_session() as session:
            return session.train_round(learning_rate)

    def compute_metrics(self, set_name: str) -> dict[str, float]:
        """Compute the estimator's metrics on an evaluation set, for the completed rounds."""
        with self._acquire_session() as session:
            return dict(session.compute_metrics(set_name))

    def get_raw_scores(self, set_name: str) -> FloatArray:
        """Return the raw scores of an evaluation set's rows, except those of weight 0."""
        with self._acquire_session() as session:
            return squeeze_column(session.copy_scores(set_name, applies_link=False))

    def get_predictions(self, set_name: str) -> FloatArray:
        """Return `get_raw_scores` after the link function: probabilities for a classifier."""
        with self._acquire_session() as session:
            return squeeze_column(session.copy_scores(set_name, applies_link=True))

    def get_model(self) -> Model:
        """Return a model with a copy of the completed rounds."""
        with self._acquire_session() as session:
            return Model(session.build_predictor())

    def close(self) -> None:
        """Release the session's memory and threads."""
        if self._session is not None:
            with self._acquire_session():
                self._session, self._core_arguments = None, {}

    @contextmanager
    def _acquire_session(self) -> Iterator[_core.TrainingSession]:
        # Blocking would deadlock a custom loss or metric that calls the session.
        if not self._lock.acquire(blocking=False):
            raise RuntimeError("the training session is in use by another call")
        try:
            if self._session is None:
                raise ValueError("the training session is closed")
            yield self._session
        finally:
            self._lock.release()
