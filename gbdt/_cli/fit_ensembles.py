"""Trains a forest or a stack."""

import importlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from gbdt import _core
from gbdt._cli.arguments import format_option_name
from gbdt._cli.fit import FitResult, encode_classes, make_core_parameters, make_training_input
from gbdt._cli.labeled_data import LabeledData
from gbdt._cli.messages import UsageError, format_count
from gbdt._data import BatchStream
from gbdt._model import Model


def fit_forest(
    task: str,
    parameters: Mapping[str, Any],
    training: LabeledData,
    has_random_cuts: bool,
    show_progress: bool,
) -> FitResult:
    parameters = dict(parameters)
    training_input = make_training_input(training, task, parameters, "")
    is_balanced_subsample = False
    if task == "classification":
        if training_input.labels.ndim > 1:
            raise UsageError("a classification forest takes one --target column")
        if is_balanced_subsample := parameters.get("class_weight") == "balanced_subsample":
            del parameters["class_weight"]
        encode_classes(training_input, {}, parameters, None)
        parameters = {"criterion": "gini", "max_features": "sqrt"} | parameters
    elif names := {"class_weight", "voting"} & parameters.keys():
        raise UsageError(f"{format_option_name(min(names))} has no effect on regression")
    with _show_tree_progress(show_progress) as on_progress:
        result = _core.train_forest(
            training_input,
            {"bootstrap": not has_random_cuts} | make_core_parameters(parameters),
            random_cuts=has_random_cuts,
            balanced_subsample=is_balanced_subsample,
            on_progress=on_progress,
        )
    return FitResult(Model(result.predictor), format_count(result.predictor.tree_count, "tree"), {})


@contextmanager
def _show_tree_progress(is_enabled: bool) -> Iterator[Callable[[int], object] | None]:
    if not is_enabled:
        yield None
        return
    from tqdm.auto import tqdm

    with tqdm(unit=" trees") as progress_bar:
        yield lambda tree_count: progress_bar.update(max(tree_count - progress_bar.n, 0))


def fit_stack(
    task: str, parameters: Mapping[str, Any], training: LabeledData, show_progress: bool
) -> FitResult:
    # `stacking` is a higher layer than `gbdt`, so it is loaded by name, as a plug-in.
    stacking = importlib.import_module("stacking")
    is_classifier = task == "classification"
    stack_class = stacking.StackingClassifier if is_classifier else stacking.StackingRegressor
    stack = stack_class(**parameters, verbose=show_progress)
    try:
        stack._check_parameters()
    except (TypeError, ValueError) as error:
        raise UsageError(str(error)) from None
    X = training.X
    stack.fit(X.read_rows() if isinstance(X, BatchStream) else X, **training.arrays)
    return FitResult(stack.model_, format_count(len(stack.named_estimators_), "base learner"), {})
