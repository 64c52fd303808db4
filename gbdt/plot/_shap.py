"""Plots of SHAP values."""

from typing import Any

import numpy as np
from matplotlib import colors
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from gbdt._base import check_table
from gbdt._data import Array, select_subset
from gbdt.plot._axes import (
    BLUE,
    GRAY,
    RED,
    apply_fallback_fonts,
    format_label,
    format_value,
    get_or_create_axes,
    require_native_model,
    resolve_output_index,
    set_row_labels,
)

_MAX_ROW_COUNT = 2000
_COLORMAP = colors.LinearSegmentedColormap.from_list("", [BLUE, "#c9b3d6", RED]).with_extremes(
    bad=GRAY
)


def shap_summary(
    model: Any,
    X: Any,
    *,
    top: int = 15,
    output: Any = None,
    background: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Plots the distribution of each column's SHAP values as a beeswarm plot.

    Each point is a row. Its color is the rank of the row's value in the column, or gray for a
    categorical, text or missing value.

    Parameters
    ----------
    model : estimator or Model
        A fitted model.
    X : table
        The rows to explain. At most 2,000 are sampled.
    top : int, default=15
        The number of columns to show, ranked by mean absolute SHAP value.
    output : class label or int, optional
        The class or target index to explain. Required if there are more than two outputs; with two,
        the default is the second.
    background : table, optional
        The background data for the SHAP values, as in `Model.shap_values`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that contain the plot.
    """
    model, X, rng = require_native_model(model), check_table(X), np.random.default_rng(0)
    X = select_subset(X, rng.permutation(X.shape[0])[:_MAX_ROW_COUNT])
    explanation = model._compute_explanation(X, background, 0 if model.takes_offset else None, None)
    output_index = resolve_output_index(explanation.output_names, output)
    values = explanation.values[..., output_index]
    order = np.argsort(-np.abs(values).mean(axis=0), kind="stable")[:top]
    fields = model._predictor.schema.to_graph()["fields"]
    ax = get_or_create_axes(ax, 1.3 * len(order))
    ax.axvline(0, color=GRAY, linewidth=0.7)
    for position, column in enumerate(order):
        ranks = (rankdata(explanation.encoded_data[:, column], nan_policy="omit") - 0.5) / len(
            values
        )
        color_values = (
            ranks * np.nan
            if fields[column]["categorical"] or fields[column]["text"]
            else ranks / (np.isfinite(ranks).mean() or 1)
        )
        heights = position + 0.4 * _compute_jitter_scale(values[:, column]) * rng.uniform(
            -1, 1, len(values)
        )
        style = {"cmap": _COLORMAP, "vmin": 0, "vmax": 1, "linewidths": 0, "plotnonfinite": True}
        points = ax.scatter(values[:, column], heights, 7, color_values, rasterized=True, **style)
    colorbar = ax.figure.colorbar(
        points, ax=ax, ticks=[0, 1], aspect=40, label="The column's value"
    )
    colorbar.set_ticklabels(["low", "high"])
    set_row_labels(ax, [format_label(explanation.feature_names[column]) for column in order])
    ax.set_xlabel(
        "SHAP value" + _format_class_suffix(model, explanation.output_names[output_index])
    )
    return apply_fallback_fonts(ax)


def shap_waterfall(
    model: Any,
    X: Any,
    row: int = 0,
    *,
    top: int = 12,
    output: Any = None,
    background: Any = None,
    offset: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plots one row's SHAP values, from the expected raw score to the row's raw score.

    Parameters
    ----------
    model : estimator or Model
        A fitted model.
    X : table or dict
        A table that contains the row, or a single row as a dict.
    row : int, default=0
        The positional index of the row in `X`.
    top : int, default=12
        The number of columns to show individually. The remaining columns are summed in one bar.
    output : class label or int, optional
        The class or target index to explain. Required if there are more than two outputs; with two,
        the default is the second.
    background : table, optional
        The background data for the SHAP values, as in `Model.shap_values`.
    offset : array-like, optional
        The offset of the explained row.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that contain the plot.
    """
    model = require_native_model(model)
    X = X if isinstance(X, dict) else select_subset(check_table(X), np.array([row]))
    explanation = model._compute_explanation(X, background, offset, None)
    output_index = resolve_output_index(explanation.output_names, output)
    values, base_value = (
        explanation.values[0, :, output_index],
        explanation.base_values[0, output_index],
    )
    order = np.argsort(-np.abs(values), kind="stable")
    top_indices, remaining_indices = np.split(order, [len(order) if len(order) <= top + 1 else top])
    names = [
        f"{format_label(explanation.feature_names[j], 28)} = "
        f"{format_value(explanation.display_data[0, j])}"
        for j in top_indices
    ]
    contributions = values[top_indices]
    if len(remaining_indices):
        names, contributions = (
            [*names, f"{len(remaining_indices)} other columns"],
            np.append(contributions, values[remaining_indices].sum()),
        )
    starts = base_value + contributions.sum() - np.cumsum(contributions)
    ax = get_or_create_axes(ax, len(contributions) + 1, 8.5)
    bars = ax.barh(
        range(len(contributions)),
        contributions,
        0.7,
        starts,
        color=np.where(contributions > 0, RED, BLUE),
    )
    ax.bar_label(
        bars,
        [
            ("+" if contribution > 0 else "") + format_label(contribution)
            for contribution in contributions
        ],
        padding=3,
        fontsize="small",
    )
    for value, name, style in (
        (base_value, "expected", ":"),
        (base_value + contributions.sum(), "this row", "-"),
    ):
        ax.axvline(
            value,
            color=GRAY,
            linestyle=style,
            linewidth=1,
            zorder=0,
            label=f"{name}: {format_label(value)}",
        )
    ax.use_sticky_edges = False
    ax.margins(x=0.2)
    set_row_labels(ax, names)
    ax.set_xlabel("Raw score" + _format_class_suffix(model, explanation.output_names[output_index]))
    ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return apply_fallback_fonts(ax)


def _compute_jitter_scale(values: Array) -> Array:
    """Returns the square root of each value's histogram count, relative to the maximum count."""
    bins = ((values - values.min()) / (np.ptp(values) or 1) * 40).astype(np.intp)
    counts = np.bincount(bins)
    return np.asarray(np.sqrt(counts[bins] / counts.max()))


def _format_class_suffix(model: Any, name: str) -> str:
    return "" if model.classes is None else f" for {format_label(name)}"
