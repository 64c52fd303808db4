"""LightGBM's `train` and `cv`."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from gbdt._runtime import PathLike, write_atomically
from gbdt.compat._shared import folds as fold_splits
from gbdt.compat._shared.parameters import ParameterReader, split_list
from gbdt.compat.lightgbm._booster import Booster
from gbdt.compat.lightgbm._dataset import Dataset
from gbdt.compat.lightgbm._parameters import PARAMETER_TABLE
from gbdt.compat.lightgbm.callback import (
    CallbackEnv,
    EarlyStopException,
    EvalResult,
    early_stopping,
)

Callback = Callable[[CallbackEnv], None]


class CVBooster:
    """The Booster of each fold. Calling a Booster's method returns a list of the folds' results."""

    _train_data_name = "train"

    def __init__(self, model_file: PathLike | None = None) -> None:
        self.boosters: list[Booster] = []
        self.best_iteration = -1
        if model_file is not None:
            self.model_from_string(Path(model_file).read_text("utf-8"))

    def __getattr__(self, name: str) -> Callable[..., list[Any]]:
        if name.startswith("_"):
            raise AttributeError(name)
        methods = [getattr(booster, name) for booster in self.boosters]
        return lambda *args, **kwargs: [method(*args, **kwargs) for method in methods]

    def model_to_string(self, *args: Any, **kwargs: Any) -> str:
        """Return the folds' models as JSON. The arguments are those of the Booster's method."""
        texts = [booster.model_to_string(*args, **kwargs) for booster in self.boosters]
        return json.dumps({"boosters": texts, "best_iteration": self.best_iteration})

    def model_from_string(self, model_str: str) -> Self:
        document = json.loads(model_str)
        self.boosters = [Booster(model_str=text) for text in document["boosters"]]
        self.best_iteration = document["best_iteration"]
        return self

    def save_model(self, filename: PathLike, *args: Any, **kwargs: Any) -> Self:
        write_atomically(filename, self.model_to_string(*args, **kwargs).encode())
        return self


def train(
    params: Mapping[str, Any],
    train_set: Dataset,
    num_boost_round: int = 100,
    valid_sets: Sequence[Dataset] | Dataset | None = None,
    valid_names: Sequence[str] | str | None = None,
    feval: Any = None,
    init_model: PathLike | Booster | None = None,
    keep_training_booster: bool = False,
    callbacks: Sequence[Callback] | None = None,
) -> Booster:
    """Train a Booster. The arguments are those of `lightgbm.train`.

    Examples
    --------
    >>> import gbdt.compat.lightgbm as lgb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> lgb.train({"objective": "binary"}, lgb.Dataset(X, y), 10).predict(X).shape
    (569,)
    """
    booster = _make_booster(params, train_set, init_model)
    names = [valid_names] if isinstance(valid_names, str) else list(valid_names or [])
    evaluates_train_set = False
    for index, valid_set in enumerate(split_list(valid_sets)):
        if valid_set is train_set:
            evaluates_train_set = True
            booster._eval_sets.append(train_set)
            booster.set_train_data_name(names[index] if index < len(names) else "training")
        else:
            booster.add_valid(valid_set, names[index] if index < len(names) else f"valid_{index}")

    def evaluate() -> list[EvalResult]:
        training_results = booster.eval_train(feval) if evaluates_train_set else []
        return training_results + booster.eval_valid(feval)

    booster.best_iteration, results = _run_iterations(
        booster, [booster], params, num_boost_round, evaluate, callbacks
    )
    for dataset_name, metric_name, value, *_ in results:
        booster.best_score[dataset_name][metric_name] = value
    if not keep_training_booster:
        booster.free_dataset()._set_model(booster._select_iterations(0, None))
    return booster


def cv(
    params: Mapping[str, Any],
    train_set: Dataset,
    num_boost_round: int = 100,
    folds: Any = None,
    nfold: int = 5,
    stratified: bool = True,
    shuffle: bool = True,
    metrics: Any = None,
    feval: Any = None,
    init_model: PathLike | Booster | None = None,
    fpreproc: Callable[..., Any] | None = None,
    seed: int = 0,
    callbacks: Sequence[Callback] | None = None,
    eval_train_metric: bool = False,
    return_cvbooster: bool = False,
) -> dict[str, Any]:
    """Cross-validate, with the folds of `lightgbm.cv`. The data is binned once for all folds."""
    params = dict(params) | ({} if metrics is None else {"metric": metrics})
    cv_booster = CVBooster()
    Booster(params, train_set)  # gives `categorical_feature` to the Dataset, which the folds share
    for split in _make_splits(train_set, folds, nfold, stratified, shuffle, seed):
        training, validation = map(train_set.subset, split)
        fold_params = params
        if fpreproc is not None:
            training, validation, fold_params = fpreproc(training, validation, dict(params))
        booster = _make_booster(fold_params, training, init_model)
        if eval_train_metric:
            booster.add_valid(training, "train")
        cv_booster.boosters.append(booster.add_valid(validation, "valid"))
    history: dict[str, Any] = defaultdict(list)

    def evaluate() -> list[EvalResult]:
        results = []
        for fold_results in zip(*cv_booster.eval_valid(feval), strict=True):
            values = np.array([result.metric_value for result in fold_results])
            dataset_name, metric_name, _, maximize = fold_results[0]
            mean, std = float(values.mean()), float(values.std())
            history[f"{dataset_name} {metric_name}-mean"].append(mean)
            history[f"{dataset_name} {metric_name}-stdv"].append(std)
            results.append(EvalResult(dataset_name, metric_name, mean, maximize, std))
        return results

    first_iteration = cv_booster.boosters[0].current_iteration()
    boosters = cv_booster.boosters
    has_user_objective = any(callable(b._parameters.get("objective")) for b in boosters)
    with fold_splits.open_fold_executor(boosters, train_set, has_user_objective) as map_folds:
        best_iteration, _ = _run_iterations(
            cv_booster, boosters, params, num_boost_round, evaluate, callbacks, map_folds
        )
    if best_iteration > 0:
        history = {
            key: values[: best_iteration - first_iteration] for key, values in history.items()
        }
        cv_booster.best_iteration = best_iteration
    for booster in cv_booster.boosters if return_cvbooster else []:
        booster.best_iteration = cv_booster.best_iteration
        booster._close_trainer()
    return dict(history) | ({"cvbooster": cv_booster} if return_cvbooster else {})


def _make_booster(
    params: Mapping[str, Any], train_set: Dataset, init_model: PathLike | Booster | None
) -> Booster:
    booster = Booster(params, train_set)
    if init_model is not None:
        source = init_model if isinstance(init_model, Booster) else Booster(model_file=init_model)
        booster._set_model(source._select_iterations(0, None))
        booster._category_lists = source._category_lists
    return booster


def _make_splits(
    data: Dataset, folds: Any, fold_count: int, stratified: bool, shuffle: bool, seed: int
) -> list[fold_splits.Split]:
    if folds is not None:
        return fold_splits.split_with_splitter(folds, data)
    if data.get_group() is not None:
        from sklearn.model_selection import GroupKFold  # slow to import

        return fold_splits.split_with_splitter(GroupKFold(fold_count), data)
    if stratified:
        return fold_splits.split_stratified(data, fold_count, shuffle, seed)
    return fold_splits.split_randomly(data, fold_count, shuffle, seed)


def _run_iterations(
    model: Booster | CVBooster,
    boosters: list[Booster],
    params: Mapping[str, Any],
    iteration_count: int,
    evaluate: Callable[[], list[EvalResult]],
    callbacks: Sequence[Callback] | None,
    map_boosters: Callable[..., Iterator[Any]] = map,
) -> tuple[int, Sequence[Any]]:
    """Returns the best iteration and its results, or 0 and the last results."""
    reader = ParameterReader(PARAMETER_TABLE, params, has_categories=False)
    iteration_count = reader["num_iterations"] if "num_iterations" in reader else iteration_count
    if iteration_count <= 0:
        raise ValueError(f"num_boost_round must be positive, not {iteration_count}")
    for booster in boosters:
        booster.params["num_iterations"] = iteration_count
    callbacks = list(callbacks or [])
    if (stopping_rounds := reader["early_stopping_round"]) > 0:
        is_verbose, min_delta = reader["verbosity"] > 0, reader["early_stopping_min_delta"]
        callbacks.append(
            early_stopping(stopping_rounds, reader["first_metric_only"], is_verbose, min_delta)
        )
    callbacks.sort(key=lambda callback: getattr(callback, "order", -1))
    before = [callback for callback in callbacks if getattr(callback, "before_iteration", False)]
    after = [callback for callback in callbacks if callback not in before]
    begin = boosters[0].current_iteration()
    end, shared_params = begin + iteration_count, dict(params)
    for iteration in range(begin, end):
        for callback in before:
            callback(CallbackEnv(model, shared_params, iteration, begin, end, None))
        list(map_boosters(Booster.update, boosters))
        results = evaluate()
        try:
            for callback in after:
                callback(CallbackEnv(model, shared_params, iteration, begin, end, results))
        except Exception as error:  # by name, so that LightGBM's own callbacks work too
            if type(error).__name__ != EarlyStopException.__name__:
                raise
            return vars(error)["best_iteration"] + 1, vars(error)["best_score"]
    return 0, results
