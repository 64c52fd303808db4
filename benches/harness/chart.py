"""The README's chart."""

from pathlib import Path

from matplotlib.figure import Figure

COLORS = ("#d1495b", "#00798c", "#edae49", "#30638e", "#8d96a3", "#66a182")


def draw_chart(fit_seconds: dict[str, dict[str, float]], thread_count: int, path: Path) -> None:
    """Plots each library's fit time relative to gbdt's, using each peer's fastest variant."""
    libraries = list(
        dict.fromkeys(name.partition("/")[0] for row in fit_seconds.values() for name in row)
    )
    figure = Figure(figsize=(10, 4), layout="constrained")
    axes = figure.subplots()
    bar_width = 0.85 / len(libraries)
    for index, (library, color) in enumerate(zip(libraries, COLORS * 2, strict=False)):
        ratios = [
            1.0
            if library == "gbdt"
            else min(seconds for name, seconds in row.items() if name.partition("/")[0] == library)
            / row["gbdt"]
            for row in fit_seconds.values()
        ]
        positions = [
            x + (index - (len(libraries) - 1) / 2) * bar_width for x in range(len(fit_seconds))
        ]
        axes.bar(positions, ratios, bar_width, label=library, color=color)
    axes.set_xticks(range(len(fit_seconds)), list(fit_seconds), fontsize=9, rotation=30, ha="right")
    axes.set_ylabel("fit time, as a multiple of gbdt's")
    axes.set_title(
        f"Same trees, leaves, learning rate and bins, on {thread_count} threads. Lower is better."
    )
    axes.legend(ncols=len(libraries), frameon=False, loc="upper left")
    axes.margins(x=0.01, y=0.15)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
