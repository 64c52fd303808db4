"""The plots that both modules offer. Each function imports Matplotlib."""

from collections.abc import Callable, Mapping
from typing import Any

from gbdt._model import Model
from gbdt.compat._shared import models


def get_axes(ax: Any, **figure_options: Any) -> Any:
    from matplotlib import pyplot

    return pyplot.subplots(**figure_options)[1] if ax is None else ax


def decorate_axes(ax: Any, grid: bool, **properties: Any) -> Any:
    """Sets each of `properties`, such as `title` or `xlim`, that is not None."""
    ax.set(**{name: value for name, value in properties.items() if value is not None})
    ax.grid(grid)
    return ax


def draw_importances(
    ax: Any,
    importances: Mapping[str, Any],
    max_feature_count: int | None,
    format_value: Callable[[Any], str] | None,
    **bar_options: Any,
) -> None:
    """Draws a horizontal bar for each of the most important features, the largest on top."""
    if not importances:
        raise ValueError("the model has no splits, so there are no importances to plot")
    names = sorted(importances, key=importances.__getitem__)[-(max_feature_count or 0) :]
    values = [importances[name] for name in names]
    bars = ax.barh(range(len(names)), values, tick_label=names, **bar_options)
    if format_value is not None:
        ax.bar_label(bars, list(map(format_value, values)), padding=2)
    ax.margins(x=0.1)


def draw_tree(model: Model, feature_names: list[str], tree_index: int, ax: Any) -> Any:
    from gbdt import plot

    return plot.tree(models.rename_columns(model, feature_names), tree_index, ax=ax)
