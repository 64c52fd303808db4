"""Validates class labels and converts them to and from class indices."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from gbdt._data.arrays import (
    Array,
    check_no_missing,
    check_numeric_array,
    check_row_array,
    factorize,
    to_array,
    to_numeric_array,
)
from gbdt._runtime import INTERVAL_LOSSES, InputError, mark_argument, mark_row

_CHUNK_ROW_COUNT = 1 << 16  # bounds the size of temporary arrays


def check_labels(y: Any, row_count: int, name: str) -> Array:
    """Returns 1D or 2D labels. A single column is flattened, with scikit-learn's warning."""
    if np.asarray(y).shape[1:] == (1,):
        from sklearn.utils import column_or_1d  # slow to import, and not needed for inference

        y = column_or_1d(to_array(y), warn=True)
    return check_row_array(y, row_count, name, allow_2d=True)


def read_targets(y: Any, row_count: int, name: str, loss: Any) -> Array:
    """Returns the numeric labels of `loss`. Accepts scikit-survival's structured arrays."""
    if fields := getattr(getattr(y, "dtype", None), "names", None):
        # A boolean field is the event indicator, and is sorted last.
        columns = sorted(
            (y[field] for field in fields), key=lambda column: column.dtype.kind == "b"
        )
        if loss in INTERVAL_LOSSES and len(columns) == 2 and columns[1].dtype.kind == "b":
            columns[1] = np.where(columns[1], columns[0], np.inf)
        y = np.column_stack(columns)
    return check_numeric_array(y, row_count, name, allow_2d=True)


def find_classes(y: Array, weights: Array | None) -> Array:
    """Returns the sorted distinct labels of the rows with positive weight."""
    check_no_missing(y, "y")
    if weights is not None and (weights > 0).any():
        y = y[weights > 0]
    if y.dtype.kind == "O":
        y = np.fromiter(factorize(y)[1], dtype=object)
        if all(isinstance(label, Real | np.bool_) for label in y):
            y = make_label_array(y.tolist())
    try:
        parts = [
            np.unique(y[start : start + _CHUNK_ROW_COUNT])
            for start in range(0, len(y), _CHUNK_ROW_COUNT)
        ]
        classes: Array = np.unique(np.concatenate([y[:0], *parts]))
    except TypeError as error:
        raise InputError(
            mark_argument("y"), f" mixes labels of different types: {error}"
        ) from error
    if classes.dtype.kind == "f" and (classes != np.trunc(classes)).any():
        raise ValueError(
            "Unknown label type: y is continuous. Use a regressor for a numeric target, "
            "or loss='cross_entropy' for probabilities"
        )
    return classes


def check_known_classes(
    classes: Array, fitted_classes: Array, argument_name: str = "warm_start"
) -> Array:
    """Returns `fitted_classes`, which continued training keeps. Raises for a new label."""
    if not set(classes.tolist()) <= set(fitted_classes.tolist()):
        raise InputError(
            mark_argument(argument_name),
            f" keeps the classes {fitted_classes}, but y has {classes}",
        )
    return fitted_classes


def make_label_array(labels: list[Any]) -> Array:
    """Converts labels to an array without rounding integers.

    `np.array` alone converts a mix of small integers and integers of at least 2**63 to floats.
    """
    are_integers = all(isinstance(label, Integral) for label in labels)
    if not are_integers or max(labels, default=0) < 2**63:
        return np.array(labels)
    fits_uint64 = min(labels) >= 0 and max(labels) < 2**64
    return np.array(labels, np.uint64 if fits_uint64 else object)


def get_class_names(classes: Array) -> list[Any]:
    """Returns the labels as a model file stores them: numbers or strings."""
    return list((classes if classes.dtype.kind in "biuf" else classes.astype(str)).tolist())


def serialize_classes(classes: Array) -> dict[str, Any]:
    label_type = {"b": "boolean", "f": "real"}.get(classes.dtype.kind, "as_stored")
    return {"labels": get_class_names(classes), "type": label_type}


def deserialize_classes(classes: dict[str, Any]) -> Array:
    dtype = {"boolean": bool, "real": float}.get(classes["type"])
    return np.array(classes["labels"], dtype) if dtype else make_label_array(classes["labels"])


def encode_labels(y: Array, classes: Array, weights: Array | None, name: str) -> Array:
    """Returns each label's index in `classes`. A row with weight 0 may have an unknown label."""
    check_no_missing(y, name)
    labels_are_indices = y.dtype.kind in "biuf" and np.array_equal(classes, np.arange(len(classes)))
    if labels_are_indices and name == "y" and weights is None:
        return to_numeric_array(y)  # avoids a copy
    index_by_label = {label: index for index, label in enumerate(classes.tolist())}
    codes, labels = factorize(y) if y.dtype.kind == "O" else _factorize_sorted(y)
    indices = np.array([index_by_label.get(label, -1) for label in labels], dtype=np.int32)[codes]
    is_unknown = (indices < 0) if weights is None else (indices < 0) & (weights > 0)
    if is_unknown.any():
        row = is_unknown.argmax()
        label = labels[codes[row]]
        raise InputError(
            mark_argument(name),
            f" has the label {label!r} in row ",
            mark_row(row),
            ", which is not among the training labels",
        )
    return np.maximum(indices, 0).astype(np.min_scalar_type(len(classes)))


def compute_class_weights(
    class_weight: Any, classes: Array, indices: Array, weights: Array | None
) -> Array:
    """Resolves the `class_weight` parameter to a weight for each of `classes`."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(indices.astype(np.intp), weights, len(classes))
        return np.asarray(totals.mean() / np.where(totals > 0, totals, np.inf))
    if not isinstance(class_weight, Mapping):
        raise InputError(
            mark_argument("class_weight"),
            f" must be None, 'balanced' or a mapping, not {class_weight!r}",
        )
    labels = classes.tolist()
    # A fold may lack a class, so an unknown key is an error only if some class has no key.
    if (unknown_labels := class_weight.keys() - set(labels)) and set(labels) - class_weight.keys():
        raise InputError(
            mark_argument("class_weight"),
            f" has {unknown_labels}, but the labels of y are {labels}",
        )
    class_weights = np.array([class_weight.get(label, 1) for label in labels], dtype=np.float64)
    if not (np.isfinite(class_weights) & (class_weights >= 0)).all():
        raise InputError(
            mark_argument("class_weight"),
            f" must be finite and not negative, but is {class_weight}",
        )
    return class_weights


def decode_raw_scores(scores: Array, classes: Array) -> Array:
    """Converts raw scores to labels. 1D `scores` are the log-odds of the last class."""
    class_indices = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0) * (len(classes) - 1)
    return np.asarray(classes[class_indices])


def decode_probabilities(probabilities: Array | list[Array], classes: Any) -> Array:
    """Each row's most probable class. With several targets, both arguments are lists."""
    if isinstance(probabilities, list):
        return np.column_stack(list(map(decode_probabilities, probabilities, classes)))
    return np.asarray(classes[probabilities.argmax(axis=1)])


def _factorize_sorted(y: Array) -> tuple[Array, list[Any]]:
    labels = np.unique(y)
    return np.searchsorted(labels, y), labels.tolist()
