"""A Matplotlib figure as inline SVG."""

import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure

_PANEL_WIDTH = 4.2  # inches; shrunk to a phone's width, its labels are still 12 pixels high


def panel(title: str, height: float) -> tuple[Figure, Axes]:
    """Starts a plot. The page sets as many side by side as it has room for."""
    figure = Figure(figsize=(_PANEL_WIDTH, height), layout="constrained")
    axes = figure.subplots()
    axes.set_title(title, fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def inline(figure: Figure) -> str:
    svg = io.StringIO()
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(svg, format="svg", metadata={**blank, "Title": figure.axes[0].get_title()})
    return svg.getvalue()[svg.getvalue().index("<svg") :]
