"""Partial dependence and permutation importance, for every supported table type."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.utils import check_scalar

from gbdt._base import check_table, normalize_sample_weight, resolve_seed
from gbdt._data import (
    Array,
    check_row_array,
    get_column_names,
    get_column_values,
    make_column_names,
    permute_column,
    read_encoded_columns,
    select_subset,
)
from gbdt._model import get_classes, get_native_model, get_predict_method, select_argument_rows
from gbdt._runtime import QUANTILE_LOSSES, RELATIVE_SCORE_LOSSES, set_module

_MAX_ROW_COUNT = 10_000


@set_module("gbdt")
class PartialDependence(NamedTuple):
    """The result of `partial_dependence`: the mean prediction at each point of a grid.

    Attributes
    ----------
    names : list of str
        The names of the selected columns.
    grid : list of ndarray
        The grid values of each column, in the same type as in `X`.
    average : ndarray
        The mean predictions, with one axis per column, and a final axis if there are several
        classes or targets.
    categorical : list of bool
        Whether each column's values are unordered. The grid of an ordered categorical column, or
        of numbers or dates stored as strings, is in ascending order.
    """

    names: list[str]
    grid: list[Array]
    average: Array
    categorical: list[bool]


@set_module("gbdt")
class PermutationImportance(NamedTuple):
    """The result of `permutation_importance`: the increase in loss when a column is shuffled.

    Attributes
    ----------
    names : list of str
        The column names.
    mean, std : ndarray of shape (n_features,)
        The mean and the standard deviation of the increase over the repeats.
    """

    names: list[str]
    mean: Array
    std: Array


def partial_dependence(
    model: Any,
    X: Any,
    columns: str | int | Sequence[str | int],
    *,
    points: int = 30,
    sample_weight: ArrayLike | None = None,
    **arguments: Any,
) -> PartialDependence:
    """Compute the partial dependence of the predictions or probabilities on `columns`.

    Parameters
    ----------
    model : fitted estimator or Model
    X : table of shape (n_samples, n_features)
        The rows to average over. At most 10,000 are sampled at random.
    columns : str, int or sequence of these
        The names or indices of the columns to vary jointly.
    points : int, default=30
        The maximum number of grid values per column. They are values that occur in `X`: the
        quantiles of a numeric column, or the most frequent categories.
    sample_weight : array-like of shape (n_samples,), optional
        Row weights for the mean.
    **arguments
        Passed to the prediction method, such as `offset=0`.

    Returns
    -------
    PartialDependence

    Examples
    --------
    >>> import gbdt
    >>> X, y = [[0, 5], [1, 5], [0, 6], [1, 6]], [0, 2, 1, 3]
    >>> model = gbdt.GBDTRegressor(200).fit(X, y)
    >>> gbdt.partial_dependence(model, X, 0).average.round(2)
    array([0.5, 2.5])
    """
    check_scalar(points, "points", Integral, min_val=2)
    X = check_table(X)
    predict = _get_numeric_predict_method(model)
    weights = normalize_sample_weight(sample_weight, X.shape[0])
    rows = np.flatnonzero(weights)
    if len(rows) > _MAX_ROW_COUNT:
        rows = np.sort(np.random.default_rng(0).choice(rows, _MAX_ROW_COUNT, replace=False))
    arguments = select_argument_rows(arguments, rows)
    X, weights, names = select_subset(X, rows), weights[rows], _get_display_names(X)
    requested_columns = [columns] if isinstance(columns, str | Integral) else list(columns)  # type: ignore[arg-type]
    if not requested_columns:
        raise ValueError("columns is empty: pass at least one column name or index")
    labels = list(X.columns) if hasattr(X, "iloc") else names  # pandas labels may be numbers
    column_indices = [_find_column_index(column, labels) for column in requested_columns]
    grid_rows, categorical = zip(
        *(
            _find_grid_rows(model, X, column_index, names, points)
            for column_index in column_indices
        ),
        strict=True,
    )
    means = []
    for source_rows in product(*grid_rows):
        table = X
        for column_index, source_row in zip(column_indices, source_rows, strict=True):
            table = permute_column(table, column_index, np.full(len(rows), source_row))
        means.append(np.average(predict(table, **arguments), axis=0, weights=weights))
    grid = [
        get_column_values(X, column_index)[row_indices]
        for column_index, row_indices in zip(column_indices, grid_rows, strict=True)
    ]
    average = np.reshape(means, (*map(len, grid), *np.shape(means[0])))
    return PartialDependence(
        [names[column_index] for column_index in column_indices], grid, average, list(categorical)
    )


def permutation_importance(
    model: Any,
    X: Any,
    y: ArrayLike,
    *,
    metric: Callable[..., float] | None = None,
    n_repeats: int = 5,
    sample_weight: ArrayLike | None = None,
    random_state: int | np.random.RandomState | None = 0,
    **arguments: Any,
) -> PermutationImportance:
    """Compute the increase in loss when each column of `X` is shuffled.

    Parameters
    ----------
    model : fitted estimator or Model
    X : table of shape (n_samples, n_features)
        Use rows that the model was not trained on.
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
    metric : function, optional
        A loss, called as `metric(y, predictions, sample_weight=...)`. The default is the log loss
        of `predict_proba` for a classifier, and otherwise the mean squared error.
    n_repeats : int, default=5
        The number of permutations of each column.
    sample_weight : array-like of shape (n_samples,), optional
    random_state : int, RandomState or None, default=0
    **arguments
        Passed to the prediction method, such as `offset`.

    Returns
    -------
    PermutationImportance

    Examples
    --------
    >>> import gbdt
    >>> X, y = [[0, 5], [1, 5], [0, 6], [1, 6]] * 9, [0, 2, 0, 2] * 9
    >>> model = gbdt.GBDTRegressor(50).fit(X, y)
    >>> gbdt.permutation_importance(model, X, y).mean > 1
    array([ True, False])
    """
    check_scalar(n_repeats, "n_repeats", Integral, min_val=1)
    X = check_table(X)
    predict = get_predict_method(model) if metric else _get_numeric_predict_method(model)
    weights = normalize_sample_weight(sample_weight, X.shape[0])
    rows = np.flatnonzero(weights)
    y = check_row_array(y, len(weights), "y", allow_2d=True)[rows]
    arguments = select_argument_rows(arguments, rows)
    X, weights = select_subset(X, rows), weights[rows]
    predictions = predict(X, **arguments)
    evaluate_metric = partial(
        metric or _get_default_metric(model, y, predictions), y, sample_weight=weights
    )

    def compute_loss(table: Any) -> float:
        return evaluate_metric(predict(table, **arguments))

    baseline_loss = evaluate_metric(predictions)
    rng = np.random.default_rng(resolve_seed(random_state))
    permutations = [rng.permutation(len(rows)) for _ in range(n_repeats)]
    loss_increases = [
        [
            compute_loss(permute_column(X, column, permutation)) - baseline_loss
            for permutation in permutations
        ]
        for column in range(X.shape[1])
    ]
    return PermutationImportance(
        _get_display_names(X), np.mean(loss_increases, axis=1), np.std(loss_increases, axis=1)
    )


def _get_default_metric(model: Any, y: Array, predictions: Array) -> Callable[..., float]:
    classes, native_model = get_classes(model), get_native_model(model)
    loss_name = native_model.metadata.get("loss") if native_model else getattr(model, "loss", None)
    has_matching_shape = predictions.shape == y.shape if classes is None else y.ndim == 1
    if loss_name in QUANTILE_LOSSES + RELATIVE_SCORE_LOSSES or not has_matching_shape:
        raise ValueError(
            "the model does not predict a mean of y, or one class per row: "
            "pass metric= to score its predictions"
        )
    return partial(mean_squared_error) if classes is None else partial(log_loss, labels=classes)


def _get_display_names(X: Any) -> list[str]:
    return make_column_names(get_column_names(X), X.shape[1])


def _get_numeric_predict_method(model: Any) -> Callable[..., Any]:
    if hasattr(model, "classes_") and not hasattr(model, "predict_proba"):
        raise TypeError(
            f"model must predict probabilities, but {type(model).__name__} has no predict_proba"
        )
    return get_predict_method(model)


def _find_column_index(column: Any, labels: list[Any]) -> int:
    """Find `column` by label or, if the labels are strings, by position."""
    if column in labels:
        return labels.index(column)
    if (
        isinstance(column, Integral)
        and isinstance(labels[0], str)
        and 0 <= int(column) < len(labels)
    ):
        return int(column)
    raise ValueError(f"X has no column {column!r}")


def _find_grid_rows(
    model: Any, X: Any, column_index: int, names: list[str], points: int
) -> tuple[Array, bool]:
    """Return the indices of rows that contain the grid values, and whether they are categories."""
    encoded, schema = read_encoded_columns(select_subset(X, columns=np.array([column_index])), [0])
    [field] = schema.to_graph()["fields"]
    values, categorical = encoded[:, 0], field["categorical"] or field["text"]
    if native_model := get_native_model(model):
        model_names = native_model.feature_names if get_column_names(X) else None
        model_index = (
            model_names.index(names[column_index])
            if model_names and names[column_index] in model_names
            else column_index
        )
        categorical |= model_index in native_model.categories
    finite_rows = np.flatnonzero(np.isfinite(values))
    if not len(finite_rows):
        raise ValueError(f"column {names[column_index]!r} has no values")
    unique_values, first_indices, counts = np.unique(
        values[finite_rows], return_index=True, return_counts=True
    )
    if categorical:
        first_indices = first_indices[np.argsort(-counts, kind="stable")[:points]]
    elif len(unique_values) > points:
        ranks = np.linspace(0.01, 0.99, points) * len(finite_rows)
        first_indices = first_indices[np.unique(np.searchsorted(np.cumsum(counts), ranks))]
    return finite_rows[first_indices], categorical
