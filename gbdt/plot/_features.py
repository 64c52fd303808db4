"""Plots of feature importance and partial dependence."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from gbdt._inspection import feature_effects
from gbdt._model import get_classes
from gbdt.plot._axes import (
    BLUE,
    GRAY,
    apply_fallback_fonts,
    format_label,
    get_or_create_axes,
    require_native_model,
    resolve_output_index,
    set_row_labels,
)


def importances(
    model: Any, *, kind: Literal["gain", "split"] = "gain", top: int = 20, ax: Axes | None = None
) -> Axes:
    """Plots feature importances as horizontal bars.

    Parameters
    ----------
    model : estimator, Model or PermutationImportance
        A fitted model, or the result of `gbdt.permutation_importance`.
    kind : {"gain", "split"}, default="gain"
        The importance type. Ignored for permutation importances.
    top : int, default=20
        The maximum number of columns to show.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that contain the plot.
    """
    errors = None
    if isinstance(model, feature_effects.PermutationImportance):
        (names, values, errors), title = model, "Increase in loss when permuted"
    else:
        native_model = require_native_model(model)
        names, values = native_model._display_names, native_model.importances(kind)
        values = values / (values.sum() or 1)
        title = "Fraction of total gain" if kind == "gain" else "Fraction of splits"
    order = np.argsort(-values, kind="stable")[:top]
    ax = get_or_create_axes(ax, len(order))
    ax.barh(
        range(len(order)),
        values[order],
        xerr=None if errors is None else errors[order],
        color=BLUE,
        ecolor=GRAY,
    )
    set_row_labels(ax, [format_label(names[j]) for j in order])
    ax.set_xlabel(title)
    return apply_fallback_fonts(ax)


def partial_dependence(
    model: Any, X: Any, columns: Any, *, output: Any = None, ax: Axes | None = None, **options: Any
) -> Axes:
    """Plots the mean prediction as a function of one or two columns.

    Parameters
    ----------
    model : estimator or Model
        A fitted model.
    X : table
        The rows to average over.
    columns : str, int or sequence of these
        The names or indices of one or two columns. Two columns are drawn as a heatmap.
    output : class label or int, optional
        The class or target index to plot. By default, a one-column plot shows all outputs, or the
        positive class of a binary classifier.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.
    **options
        Keyword arguments for `gbdt.partial_dependence`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that contain the plot.
    """
    dependence = feature_effects.partial_dependence(model, X, columns, **options)
    if len(dependence.grid) > 2:
        raise ValueError(f"columns must specify one column or two, not {len(dependence.grid)}")
    means = dependence.average.reshape(*map(len, dependence.grid), -1)
    classes = get_classes(model)
    output_names = list(map(str, range(means.shape[-1]) if classes is None else classes.tolist()))
    output_indices = list(range(len(output_names)))
    if (
        output is not None
        or len(dependence.grid) == 2
        or (classes is not None and len(output_names) == 2)
    ):
        output_indices = [resolve_output_index(output_names, output)]
    title = "Mean prediction" if classes is None else "Mean probability"
    if classes is not None and len(output_indices) == 1:
        title += f" of {format_label(output_names[output_indices[0]])}"
    if len(dependence.grid) == 2:
        return _plot_heatmap(
            dependence, means[..., output_indices[0]], title, get_or_create_axes(ax, 16)
        )
    [grid], [name], [is_categorical] = dependence.grid, dependence.names, dependence.categorical
    ax = get_or_create_axes(ax, len(grid) if is_categorical else 12)
    if is_categorical:
        order = np.argsort(-means[:, output_indices[0]], kind="stable")
        lines = ax.plot(means[order][:, output_indices], range(len(grid)), "o")
        set_row_labels(ax, [format_label(category) for category in grid[order]])
        ax.grid(axis="y", alpha=0.3)
        ax.set(xlabel=title, title=format_label(name, 60))
    else:
        is_numeric = grid.dtype.kind in "biufM"
        lines = ax.plot(
            grid if is_numeric else range(len(grid)), means[:, output_indices], marker="."
        )
        if not is_numeric:
            _set_grid_ticks(ax.xaxis, grid, False)
        ax.set(xlabel=format_label(name, 70), ylabel=title)
    if len(output_indices) > 1:
        ax.legend(lines, [format_label(name) for name in output_names], frameon=False)
    return apply_fallback_fonts(ax)


def _set_grid_ticks(axis: Any, grid: Any, labels_every_value: bool) -> None:
    """Labels an axis whose coordinates are indices into `grid`."""
    ticks = range(0, len(grid), 1 if labels_every_value else -(-len(grid) // 8))
    axis.set_ticks(ticks, [format_label(grid[tick], 20) for tick in ticks])


def _plot_heatmap(
    dependence: feature_effects.PartialDependence, means: Any, title: str, ax: Axes
) -> Axes:
    image = ax.pcolormesh(*map(np.arange, means.shape), means.T)
    ax.figure.colorbar(image, ax=ax, label=title)
    for axis, name, grid, is_categorical in zip(
        (ax.xaxis, ax.yaxis), dependence.names, dependence.grid, dependence.categorical, strict=True
    ):
        _set_grid_ticks(axis, grid, is_categorical)
        axis.set_label_text(format_label(name, 44))
    ax.tick_params(axis="x", labelrotation=90 * dependence.categorical[0])
    apply_fallback_fonts(image.colorbar.ax)
    return apply_fallback_fonts(ax)
