"""XGBoost's plots. They require Matplotlib."""

from typing import Any

from gbdt.compat._shared import plotting
from gbdt.compat.xgboost._booster import Booster


def _get_booster(model: Any) -> Booster:
    booster: Booster = model if isinstance(model, Booster) else model.get_booster()
    return booster


def plot_importance(
    booster: Any,
    *,
    ax: Any = None,
    height: float = 0.2,
    xlim: tuple[float, float] | None = None,
    ylim: tuple[float, float] | None = None,
    title: str | None = "Feature importance",
    xlabel: str | None = "Importance score",
    ylabel: str | None = "Features",
    importance_type: str = "weight",
    max_num_features: int | None = None,
    grid: bool = True,
    show_values: bool = True,
    values_format: str = "{v}",
    **kwargs: Any,
) -> Any:
    """Plot the importances of a Booster, an estimator or a dict, and return the axes."""
    if not isinstance(booster, dict):
        booster = _get_booster(booster).get_score(importance_type=importance_type)
    ax = plotting.get_axes(ax)
    format_value = (lambda value: values_format.format(v=value)) if show_values else None
    plotting.draw_importances(ax, booster, max_num_features, format_value, height=height, **kwargs)
    return plotting.decorate_axes(
        ax, grid, xlim=xlim, ylim=ylim, title=title, xlabel=xlabel, ylabel=ylabel
    )


def plot_tree(
    booster: Any,
    *,
    num_trees: int | None = None,
    ax: Any = None,
    tree_idx: int = 0,
    **graphviz_options: Any,
) -> Any:
    """Draw one tree with `gbdt.plot.tree`, to which the Graphviz options do not apply."""
    booster = _get_booster(booster)
    index = tree_idx if num_trees is None else num_trees
    return plotting.draw_tree(booster._get_model(), booster._get_display_names(), index, ax)
