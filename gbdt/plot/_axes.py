"""Plotting utilities: axes creation, colors, label formatting and font fallback."""

import functools
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import font_manager, pyplot, text
from matplotlib.axes import Axes

from gbdt._data import is_missing
from gbdt._model import Model

BLUE, RED, GRAY = "#2a6fbb", "#d1453b", "#8c8c8c"


def get_or_create_axes(ax: Axes | None, text_line_count: float = 12, width: float = 7.5) -> Axes:
    """Returns `ax`, or the axes of a new figure with a height of `text_line_count` lines."""
    if ax is None:
        _, ax = pyplot.subplots(
            figsize=(width, 1.2 + 0.28 * max(text_line_count, 4)), layout="constrained"
        )
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def require_native_model(model: Any) -> Model:
    native_model: Model = model if isinstance(model, Model) else model._get_model()
    return native_model


def format_label(value: Any, max_width: int = 34) -> str:
    """Formats `value` as one line, elided in the middle beyond `max_width`, with `$` escaped."""
    if isinstance(value, float | np.floating):
        value = f"{value:.0f}" if 1e4 <= abs(float(value)) < 1e12 else f"{value:.4g}"
    label = " ".join(str(value).split())
    widths = np.cumsum(
        [1 + (unicodedata.east_asian_width(character) in "WF") for character in label]
    )
    if len(label) and widths[-1] > max_width:
        head, tail = np.searchsorted(widths, [0.6 * max_width, widths[-1] - 0.35 * max_width])
        label = f"{label[:head]}…{label[tail + 1 :]}"
    return label.replace("$", r"\$")


def format_value(value: Any, max_width: int = 20) -> str:
    return "missing" if is_missing(value) else format_label(value, max_width)


def set_row_labels(ax: Axes, labels: Sequence[str]) -> None:
    """Sets the y-axis tick labels, from top to bottom."""
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def apply_fallback_fonts(ax: Axes) -> Axes:
    """Adds installed fallback fonts to each text whose font lacks a required glyph."""
    for text_artist in ax.findobj(text.Text):
        font = font_manager.get_font(font_manager.findfont(text_artist.get_fontproperties()))
        missing_code_points = {
            ord(c)
            for c in text_artist.get_text()
            if not c.isascii() and not font.get_char_index(ord(c))
        }
        if fallback_families := sorted(
            filter(None, set(map(_find_font_family, missing_code_points)))
        ):
            text_artist.set_fontfamily([*text_artist.get_fontfamily(), *fallback_families])
    return ax


@functools.cache
def _find_font_family(code_point: int) -> str | None:
    for font in font_manager.fontManager.ttflist:
        is_usable = "Last Resort" not in font.name and font.style == "normal"
        if is_usable and font_manager.get_font(font.fname).get_char_index(code_point):
            return str(font.name)
    return None


def resolve_output_index(names: list[str], output: Any) -> int:
    """Returns the index of `output` in `names`. With two outputs, the default is the second."""
    if output is None and len(names) > 2:
        raise ValueError(f"the model has several outputs: choose output= from {names}")
    if output is not None and str(output) not in names:
        raise ValueError(f"output must be one of {names}, not {output!r}")
    return len(names) - 1 if output is None else names.index(str(output))
