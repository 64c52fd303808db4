"""XGBoost's `train` and `cv`."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from gbdt.compat._shared import folds as fold_splits
from gbdt.compat._shared.parameters import split_list
from gbdt.compat.xgboost._booster import Booster, Parameters, UserFunction, collect_parameters
from gbdt.compat.xgboost._dmatrix import DMatrix
from gbdt.compat.xgboost.callback import EarlyStopping, EvaluationMonitor, TrainingCallback


class _IndexableScore(float):
    """A score that is its own element 0, as the mean is of a score in `cv`.

    Optuna's pruning callback reads element 0 unless the model is an instance of XGBoost's Booster.
    """

    def __getitem__(self, index: int) -> float:
        return (float(self),)[index]


class _Fold(NamedTuple):
    bst: Booster
    dtrain: DMatrix
    dtest: DMatrix


class _FoldBoosters:
    """The model that callbacks receive in `cv`. Its attributes are those of the first fold."""

    def __init__(self, cvfolds: list[_Fold]) -> None:
        self.cvfolds = cvfolds

    def __getattr__(self, name: str) -> Any:
        if name == "cvfolds" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.cvfolds[0].bst, name)

    def set_attr(self, **kwargs: Any) -> None:
        for fold in self.cvfolds:
            fold.bst.set_attr(**kwargs)

    def set_param(self, params: Any, value: Any = None) -> None:
        for fold in self.cvfolds:
            fold.bst.set_param(params, value)


def train(
    params: Parameters,
    dtrain: DMatrix,
    num_boost_round: int = 10,
    evals: Sequence[tuple[DMatrix, str]] | None = None,
    obj: UserFunction | None = None,
    *,
    maximize: bool | None = None,
    early_stopping_rounds: int | None = None,
    evals_result: dict[str, Any] | None = None,
    verbose_eval: bool | int | None = True,
    xgb_model: Any = None,
    callbacks: Sequence[TrainingCallback] | None = None,
    custom_metric: UserFunction | None = None,
) -> Booster:
    """Train a Booster. The arguments are those of `xgboost.train`.

    Examples
    --------
    >>> import gbdt.compat.xgboost as xgb
    >>> from sklearn.datasets import load_breast_cancer
    >>> data = xgb.DMatrix(*load_breast_cancer(return_X_y=True))
    >>> xgb.train({"objective": "binary:logistic"}, data, 10).predict(data).shape
    (569,)
    """
    named_sets = list(evals or [])
    booster = Booster(params, model_file=xgb_model)
    booster._eval_sets = [data for data, _ in named_sets]
    has_foreign_callback = not all(isinstance(c, TrainingCallback) for c in callbacks or [])
    score_type = _IndexableScore if has_foreign_callback else float

    def run_iteration(iteration: int) -> dict[tuple[str, str], Any]:
        booster.update(dtrain, iteration, obj)
        scores = booster._evaluate_sets(named_sets, custom_metric, is_raw=obj is not None)
        return {key: score_type(score) for key, score in scores.items()}

    all_callbacks = _collect_callbacks(
        callbacks, verbose_eval, False, early_stopping_rounds, maximize
    )
    if num_boost_round == 0:
        booster._start_trainer(dtrain, None)
    result, history, _ = _run_iterations(booster, num_boost_round, run_iteration, all_callbacks)
    if evals_result is not None:
        for name, metrics in history.items():
            evals_result[name] = {key: list(map(float, values)) for key, values in metrics.items()}
    final_booster: Booster = result.reset()
    return final_booster


def cv(
    params: Parameters,
    dtrain: DMatrix,
    num_boost_round: int = 10,
    nfold: int = 3,
    stratified: bool = False,
    folds: Any = None,
    metrics: Any = (),
    *,
    obj: UserFunction | None = None,
    maximize: bool | None = None,
    early_stopping_rounds: int | None = None,
    fpreproc: Callable[..., Any] | None = None,
    as_pandas: bool = True,
    verbose_eval: bool | int | None = None,
    show_stdv: bool = True,
    seed: int = 0,
    callbacks: Sequence[TrainingCallback] | None = None,
    shuffle: bool = True,
    custom_metric: UserFunction | None = None,
) -> Any:
    """Cross-validate, with the folds of `xgboost.cv`. The data is binned once for all folds."""
    params = collect_parameters(params)
    if metric_names := split_list(metrics):
        params["eval_metric"] = metric_names
    cvfolds = []
    for split in _make_splits(dtrain, folds, nfold, stratified, shuffle, seed):
        training, test = map(dtrain._select_rows, split)
        fold_params = params
        if fpreproc is not None:
            training, test, fold_params = fpreproc(training, test, dict(params))
        cvfolds.append(_Fold(Booster(fold_params), training, test))
        cvfolds[-1].bst._eval_sets = [training, test]
    score_keys: list[tuple[str, str]] = []  # in the order of the result's columns

    def run_iteration(iteration: int) -> dict[tuple[str, str], Any]:
        list(map_folds(lambda fold: fold.bst.update(fold.dtrain, iteration, obj), cvfolds))
        fold_scores = []
        for booster, training, test in cvfolds:
            evals = (training, "train"), (test, "test")
            fold_scores.append(booster._evaluate_sets(evals, custom_metric, obj is not None))
        table = np.array([list(scores.values()) for scores in fold_scores])
        statistics = zip(table.mean(axis=0).tolist(), table.std(axis=0).tolist(), strict=True)
        score_keys[:] = fold_scores[0]
        return dict(zip(score_keys, statistics, strict=True))

    all_callbacks = _collect_callbacks(
        callbacks, verbose_eval, show_stdv, early_stopping_rounds, maximize
    )
    boosters = [fold.bst for fold in cvfolds]
    with fold_splits.open_fold_executor(boosters, dtrain, obj is not None) as map_folds:
        model, history, has_stopped = _run_iterations(
            _FoldBoosters(cvfolds), num_boost_round, run_iteration, all_callbacks
        )
    end = model.best_iteration + 1 if has_stopped and model.attr("best_iteration") else None
    columns = {
        f"{name}-{metric}-{statistic}": [value[index] for value in history[name][metric][:end]]
        for name, metric in score_keys
        for index, statistic in enumerate(("mean", "std"))
    }
    if not as_pandas or find_spec("pandas") is None:
        return columns
    import pandas as pd

    return pd.DataFrame(columns)


def _make_splits(
    data: DMatrix, folds: Any, fold_count: int, stratified: bool, shuffle: bool, seed: int
) -> list[fold_splits.Split]:
    if folds is not None:
        return fold_splits.split_with_splitter(folds, data)
    if stratified:
        return fold_splits.split_stratified(data, fold_count, True, seed)
    return fold_splits.split_randomly(data, fold_count, shuffle, seed)


def _collect_callbacks(
    callbacks: Sequence[TrainingCallback] | None,
    log_period: bool | int | None,
    shows_std: bool,
    early_stopping_rounds: int | None,
    maximize: bool | None,
) -> list[TrainingCallback]:
    all_callbacks = list(callbacks or [])
    if log_period:
        all_callbacks.append(EvaluationMonitor(period=int(log_period), show_stdv=shows_std))
    if early_stopping_rounds:
        all_callbacks.append(EarlyStopping(rounds=early_stopping_rounds, maximize=maximize))
    return all_callbacks


def _run_iterations(
    model: Any,
    iteration_count: int,
    run_iteration: Callable[[int], dict[tuple[str, str], Any]],
    callbacks: list[TrainingCallback],
) -> tuple[Any, TrainingCallback.EvalsLog, bool]:
    """Returns the final model, the scores, and whether a callback stopped the training."""
    history: TrainingCallback.EvalsLog = {}
    has_stopped = True
    for callback in callbacks:
        model = callback.before_training(model)
    for iteration in range(iteration_count):
        if any(callback.before_iteration(model, iteration, history) for callback in callbacks):
            break
        for (name, metric), score in run_iteration(iteration).items():
            history.setdefault(name, {}).setdefault(metric, []).append(score)
        if any(callback.after_iteration(model, iteration, history) for callback in callbacks):
            break
    else:
        has_stopped = False
    for callback in callbacks:
        model = callback.after_training(model)
    return model, history, has_stopped
