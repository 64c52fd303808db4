"""Trains a booster without the estimator classes.

The estimators import scikit-learn, which takes about as long as fitting a million rows.
"""

import secrets
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gbdt import _core
from gbdt._cli.arguments import format_option_name
from gbdt._cli.labeled_data import LabeledData
from gbdt._cli.messages import UsageError, format_count
from gbdt._data import (
    Array,
    BatchStream,
    TrainingInput,
    check_known_classes,
    check_numeric_array,
    check_optional_numeric,
    compute_class_weights,
    encode_groups,
    encode_labels,
    find_classes,
    format_eval_suffix,
    get_class_names,
    infer_groups_for_cv,
    make_cv_splits,
    make_source,
)
from gbdt._model import Model
from gbdt._runtime import SOFT_LABEL_LOSSES, check_checkpoint_seed, monitor_rounds, to_builtin

_REGRESSION_PARAMETERS = {
    loss.parameter_name
    for loss in _core.get_losses()
    if loss.parameter_name and loss.task == _core.Task.regression
}
_UNSUPPORTED_PARAMETERS = {
    "regression": {"class_weight", "sketch_size"},
    "classification": _REGRESSION_PARAMETERS,
    "ranking": {
        "class_weight",
        "vector_leaves",
        "sketch_size",
        "ordered_boosting",
        *_REGRESSION_PARAMETERS,
    },
}


class FitResult(NamedTuple):
    model: Model
    size: str  # such as "100 rounds"
    metrics: dict[str, float]  # keyed by the names of the set and the metric


def fit_booster(
    task: str,
    parameters: Mapping[str, Any],
    training: LabeledData,
    validation: LabeledData | None,
    eval_sets: Mapping[str, LabeledData],
    init_model: Model | None,
    show_progress: bool,
) -> FitResult:
    _check_parameters(task, parameters, validation is not None)
    core_parameters = make_core_parameters(parameters)
    training_input = make_training_input(training, task, parameters, "")
    validation_input = (
        make_training_input(validation, task, parameters, "_val") if validation else None
    )
    eval_inputs = {
        name: make_training_input(data, task, parameters, format_eval_suffix(name))
        for name, data in eval_sets.items()
    }
    if task == "classification":
        init_classes = None if init_model is None else init_model.classes
        inputs_by_suffix = {format_eval_suffix(name): value for name, value in eval_inputs.items()}
        inputs_by_suffix |= {"_val": validation_input} if validation_input else {}
        encode_classes(training_input, inputs_by_suffix, parameters, init_classes)
    if parameters.get("cv") is not None:
        infer_groups_for_cv(parameters["cv"], training_input, parameters.get("n_jobs"))
        training_input.splits = make_cv_splits(
            parameters["cv"], training_input.labels, training_input
        )
    with monitor_rounds([], show_progress) as monitor:
        result = _core.train_gradient_boosting(
            training_input,
            core_parameters,
            validation_input=validation_input,
            eval_inputs=eval_inputs,
            on_round_end=monitor.on_round_end,
            write_log_line=monitor.write_log_line,
            init_model=None if init_model is None else init_model._predictor,
        )
    metrics = {
        f"{subset} {metric}": values[result.round_count - result.init_round_count]
        for (subset, metric), values in result.history.items()
        if subset != "training"
    }
    return FitResult(Model(result.predictor), format_count(result.round_count, "round"), metrics)


def refit_booster(
    task: str, parameters: Mapping[str, Any], training: LabeledData, model: Model, decay: float
) -> FitResult:
    _check_parameters(task, parameters, has_validation=False)
    parameters = {"loss": model.metadata.get("loss", "auto")} | dict(parameters)
    training_input = make_training_input(training, task, parameters, "")
    if task == "classification":
        encode_classes(training_input, {}, parameters, model.classes)
    predictor = _core.refit_leaves(
        model._predictor,
        training_input,
        make_core_parameters(parameters),
        decay=decay,
        custom_loss=None,
    )
    return FitResult(Model(predictor), "refitted leaves", {})


def make_core_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    core_parameters = {name: to_builtin(value) for name, value in parameters.items()}
    for name in "class_weight", "cv":
        core_parameters.pop(name, None)
    if parameters.get("random_state", 0) is None:
        core_parameters["random_state"] = secrets.randbits(31)
    return core_parameters


def _check_parameters(task: str, parameters: Mapping[str, Any], has_validation: bool) -> None:
    for name in _UNSUPPORTED_PARAMETERS[task].intersection(parameters):
        raise UsageError(f"{format_option_name(name)} has no effect on {task}")
    check_checkpoint_seed(parameters.get("checkpoint_path"), parameters.get("random_state", 0))
    conflicts = {
        "--validation": has_validation,
        "--validation-fraction": parameters.get("validation_fraction") is not None,
        "--no-early-stopping": parameters.get("early_stopping") is False,
    }
    for option, is_set in conflicts.items():
        if is_set and parameters.get("cv") is not None:
            raise UsageError(
                f"--cv chooses the validation rows, so it cannot be used with {option}"
            )


def make_training_input(
    data: LabeledData, task: str, parameters: Mapping[str, Any], suffix: str
) -> TrainingInput:
    """Class labels are not encoded here: see `encode_classes`."""
    arrays, row_count, X = data.arrays, data.row_count, data.X
    labels = arrays["y"]
    if task != "classification" or _has_numeric_labels(labels, parameters):
        labels = check_numeric_array(labels, row_count, f"y{suffix}", allow_2d=task != "ranking")
    is_stream = isinstance(X, BatchStream)
    return TrainingInput(
        None if is_stream else make_source(X, None, parameters.get("n_jobs")),
        _core.Task.__members__[task],
        labels,
        stream=BatchStream(X.batch_factory, row_count, parameters.get("n_jobs"))
        if is_stream
        else None,
        weights=check_optional_numeric(
            arrays.get("sample_weight"), row_count, f"sample_weight{suffix}"
        ),
        offsets=check_optional_numeric(
            arrays.get("offset"), row_count, f"offset{suffix}", allow_2d=True
        ),
        group_ids=encode_groups(arrays.get("groups"), row_count, "groups"),
        query_ids=encode_groups(arrays.get("qid"), row_count, f"qid{suffix}"),
    )


def _has_numeric_labels(labels: Array, parameters: Mapping[str, Any]) -> bool:
    """Whether a classifier's targets are probabilities, or multilabel indicators."""
    return labels.ndim == 2 or parameters.get("loss") in SOFT_LABEL_LOSSES


def encode_classes(
    training: TrainingInput,
    eval_inputs: Mapping[str, TrainingInput],
    parameters: Mapping[str, Any],
    init_classes: Array | None,
) -> None:
    """`eval_inputs` is keyed by the suffix of each set's argument names."""
    subsets = {"y": training} | {f"y{suffix}": value for suffix, value in eval_inputs.items()}
    class_weight = parameters.get("class_weight")
    if _has_numeric_labels(training.labels, parameters):
        if class_weight is not None:
            raise UsageError("--class-weight requires one label per row: use --weight instead")
        for training_input in subsets.values():
            training_input.class_count = 0 if parameters.get("loss") in SOFT_LABEL_LOSSES else 2
            training_input.class_names = list(
                range(training_input.labels.shape[1] if training_input.labels.ndim == 2 else 2)
            )
        return
    classes = find_classes(training.labels, training.weights)
    if init_classes is not None:
        classes = check_known_classes(classes, init_classes, "init_model")
    for name, training_input in subsets.items():
        training_input.labels = encode_labels(
            training_input.labels, classes, training_input.weights, name
        )
        training_input.class_count, training_input.class_names = (
            len(classes),
            get_class_names(classes),
        )
    if isinstance(class_weight, dict):  # the command line does not distinguish '1' from 1
        labels = {str(label).lower(): label for label in classes.tolist()}
        class_weight = {labels.get(str(k).lower(), k): w for k, w in class_weight.items()}
    # The core reports a negative weight.
    if class_weight is not None and (training.weights is None or (training.weights >= 0).all()):
        factors = compute_class_weights(class_weight, classes, training.labels, training.weights)
        for training_input in subsets.values():
            row_factors = factors[training_input.labels.astype(np.intp)]
            training_input.weights = row_factors * (
                1 if training_input.weights is None else training_input.weights
            )
