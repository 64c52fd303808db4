"""LightGBM's plots. They require Matplotlib."""

from typing import Any

from gbdt.compat._shared import plotting
from gbdt.compat.lightgbm._booster import Booster


def _get_booster(model: Any) -> Booster:
    booster: Booster = model if isinstance(model, Booster) else model.booster_
    return booster


def plot_importance(
    booster: Any,
    ax: Any = None,
    height: float = 0.2,
    xlim: tuple[float, float] | None = None,
    ylim: tuple[float, float] | None = None,
    title: str | None = "Feature importance",
    xlabel: str | None = "Feature importance",
    ylabel: str | None = "Features",
    importance_type: str = "auto",
    max_num_features: int | None = None,
    ignore_zero: bool = True,
    figsize: tuple[float, float] | None = None,
    dpi: int | None = None,
    grid: bool = True,
    precision: int | None = 3,
    **kwargs: Any,
) -> Any:
    """Plot the feature importances of a Booster or an estimator, and return the axes."""
    if importance_type == "auto":
        importance_type = getattr(booster, "importance_type", "split")
    booster = _get_booster(booster)
    pairs = zip(booster.feature_name(), booster.feature_importance(importance_type), strict=True)
    is_rounded = importance_type == "gain" and precision is not None
    ax = plotting.get_axes(ax, figsize=figsize, dpi=dpi)
    plotting.draw_importances(
        ax,
        {name: value for name, value in pairs if value > 0 or not ignore_zero},
        max_num_features,
        lambda value: f"{value:.{precision}f}" if is_rounded else str(value),
        height=height,
        **kwargs,
    )
    xlabel = xlabel and xlabel.replace("@importance_type@", importance_type)
    return plotting.decorate_axes(
        ax, grid, xlim=xlim, ylim=ylim, title=title, xlabel=xlabel, ylabel=ylabel
    )


def plot_metric(
    booster: Any,
    metric: str | None = None,
    dataset_names: list[str] | None = None,
    ax: Any = None,
    xlim: tuple[float, float] | None = None,
    ylim: tuple[float, float] | None = None,
    title: str | None = "Metric during training",
    xlabel: str | None = "Iterations",
    ylabel: str | None = "@metric@",
    figsize: tuple[float, float] | None = None,
    dpi: int | None = None,
    grid: bool = True,
) -> Any:
    """Plot one metric of an estimator, or of the dict of `record_evaluation`."""
    history = booster if isinstance(booster, dict) else booster.evals_result_
    if not history:
        raise ValueError("no metrics were recorded: train with a validation set")
    dataset_names = dataset_names or list(history)
    metric_name = metric or list(history[dataset_names[0]])[-1]
    ax = plotting.get_axes(ax, figsize=figsize, dpi=dpi)
    for name in dataset_names:
        ax.plot(history[name][metric_name], label=name)
    ax.legend()
    ylabel = ylabel and ylabel.replace("@metric@", metric_name)
    return plotting.decorate_axes(
        ax, grid, xlim=xlim, ylim=ylim, title=title, xlabel=xlabel, ylabel=ylabel
    )


def plot_tree(
    booster: Any,
    ax: Any = None,
    tree_index: int = 0,
    figsize: tuple[float, float] | None = None,
    dpi: int | None = None,
    **graphviz_options: Any,
) -> Any:
    """Draw one tree with `gbdt.plot.tree`, to which the Graphviz options do not apply."""
    booster = _get_booster(booster)
    ax = plotting.get_axes(ax, figsize=figsize, dpi=dpi) if figsize or dpi else ax
    return plotting.draw_tree(booster._get_model(), booster.feature_name(), tree_index, ax)
