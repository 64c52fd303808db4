"""Plots of training diagnostics."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from gbdt._inspection import BiasVariance
from gbdt.plot._axes import (
    BLUE,
    GRAY,
    RED,
    apply_fallback_fonts,
    format_label,
    get_or_create_axes,
    set_row_labels,
)


def learning_curve(booster: Any, *, metric: str | None = None, ax: Axes | None = None) -> Axes:
    """Plots a metric against the boosting round, and marks the selected round.

    Parameters
    ----------
    booster : estimator
        A fitted boosting estimator with a nonempty `history_`.
    metric : str, optional
        The name of a metric in `history_`. The default is the first one.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that contain the plot.
    """
    check_is_fitted(booster)
    if not (history := getattr(booster, "history_", None)):
        raise ValueError("no metric was recorded: set metric=, or fit with validation data")
    metrics = list(next(iter(history.values())))
    if (metric := metric or metrics[0]) not in metrics:
        raise ValueError(f"metric must be one of {metrics}, not {metric!r}")
    ax = get_or_create_axes(ax)
    for subset_name, subset_history in history.items():
        ax.plot(
            subset_history[metric],
            color=BLUE if subset_name == "validation" else GRAY,
            label=subset_name,
        )
    if "validation" in history and booster.n_iter_ < len(values := history["validation"][metric]):
        label = f"round {booster.n_iter_}, kept: {values[booster.n_iter_]:.4g}"
        ax.plot(booster.n_iter_, values[booster.n_iter_], "o", color=RED, label=label)
    ax.set(xlabel="Round", ylabel=format_label(metric))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
    return apply_fallback_fonts(ax)


def out_of_bag(forest: Any, *, ax: Axes | None = None) -> Axes:
    """Plots a forest's out-of-bag error against the number of trees.

    Parameters
    ----------
    forest : estimator
        A forest fitted with `oob_score=True`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that contain the plot.
    """
    check_is_fitted(forest)
    if not hasattr(forest, "oob_errors_"):
        raise ValueError("forest must be fitted with oob_score=True")
    ax = get_or_create_axes(ax)
    ax.plot(np.arange(len(forest.oob_errors_)) + 1, forest.oob_errors_, color=BLUE)
    error = "misclassification rate" if is_classifier(forest) else "mean squared error"
    ax.set(xlabel="Trees", ylabel=f"Out-of-bag {error}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def bias_variance(
    found: BiasVariance | Mapping[str, BiasVariance], *, ax: Axes | None = None
) -> Axes:
    """Plots a bias-variance decomposition as stacked bars.

    Parameters
    ----------
    found : BiasVariance or mapping of str to BiasVariance
        One result of `gbdt.bias_variance`, or several results keyed by their labels.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that contain the plot.
    """
    results = {"": found} if isinstance(found, BiasVariance) else found
    has_noise_estimate = all(result.noise is not None for result in results.values())
    components = {
        "noise": (
            GRAY,
            [result.noise or 0 for result in results.values()] if has_noise_estimate else [],
        ),
        "bias²" if has_noise_estimate else "bias² + noise": (
            BLUE,
            [
                max(result.bias + (0 if has_noise_estimate else result.noise or 0), 0)
                for result in results.values()
            ],
        ),
        "variance": (RED, [result.variance for result in results.values()]),
    }
    ax, left = get_or_create_axes(ax, 2 * len(results) + 1), np.zeros(len(results))
    for name, (color, values) in components.items():
        if values:
            bars = ax.barh(range(len(results)), values, 0.6, left, color=color, label=name)
            left = left + values
    ax.bar_label(bars, [result.remedy for result in results.values()], padding=4)
    set_row_labels(ax, [format_label(name) for name in results])
    metric = next(iter(results.values())).metric
    ax.set(
        xlabel=f"{metric[0].upper()}{metric[1:]}, and its remedy", xlim=(0, 1.12 * left.max() or 1)
    )
    ax.legend(frameon=False, ncols=3, loc="lower left", bbox_to_anchor=(0, 1))
    return apply_fallback_fonts(ax)


def stack(fitted: Any, *, ax: Axes | None = None) -> Axes:
    """Plots validation loss against prediction time per row, for a stack and its base learners.

    Parameters
    ----------
    fitted : estimator
        A fitted stacking estimator.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that contain the plot.
    """
    check_is_fitted(fitted)
    rows = [row for row in fitted.leaderboard_ if not np.isnan(row["loss"] + row["row_seconds"])]
    rows = sorted((r for r in rows if r["name"] != f"layer {r['layer']}"), key=lambda r: -r["loss"])
    ax, losses = get_or_create_axes(ax, 15), [row["loss"] for row in rows]
    # The labels are evenly spaced and sorted by loss, so that they do not overlap.
    for row, height in zip(rows, np.linspace(0.97, 0.03, len(rows)), strict=True):
        point = 1e6 * row["row_seconds"], row["loss"]
        color = RED if row["name"] == "stack" else BLUE if row["kept"] else GRAY
        ax.plot(*point, "*" if row["name"] == "stack" else "o", color=color, markersize=9)
        label = format_label(row["name"], 26) + (
            f", weight {row['weight']:.2f}" if row["weight"] > 0 else ""
        )
        leader_line = {"arrowstyle": "-", "color": color, "alpha": 0.25, "relpos": (0, 0.5)}
        ax.annotate(
            label,
            point,
            (1.06, height),
            textcoords="axes fraction",
            color=color,
            va="center",
            arrowprops=leader_line,
        )
    loss = "log loss" if is_classifier(fitted) else "root mean squared error"
    ax.set(xscale="log", xlabel="Microseconds per row, in a batch", ylabel=f"Held-out {loss}")
    ax.set_yscale("log" if max(losses) > 3 * min(losses) > 0 else "linear")
    return apply_fallback_fonts(ax)
