"""Renders and closes matplotlib figures."""

import io
import warnings

import matplotlib
import pytest
from matplotlib import pyplot

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def render_labels(ax):
    """Renders the figure of `ax`, failing on a missing glyph, and returns its visible strings."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        ax.figure.savefig(io.BytesIO(), dpi=40)
    return [
        text.get_text() for text in ax.figure.findobj(matplotlib.text.Text) if text.get_visible()
    ]
