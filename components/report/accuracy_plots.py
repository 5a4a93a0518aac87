"""The accuracy of each system or split, by step and against coverage, as inline SVG."""

from itertools import cycle
from typing import Any

from matplotlib.ticker import MaxNLocator

from worldstep.components.report.svg import inline, panel
from worldstep.data.errors import printable

Points = list[tuple[float, float]]

_LONGEST_NAME = 40


def accuracy_plots(metrics: dict[str, dict[str, Any]]) -> list[str]:
    """Returns the plots that have something to show."""
    by_step: dict[str, Points] = {}
    by_coverage: dict[str, Points] = {}
    for name, found in metrics.items():
        steps = enumerate(found.get("acc_by_step", ()), start=1)
        by_step[name] = [(step, score) for step, score in steps if score is not None]
        curve = found.get("acc_by_coverage", ())
        by_coverage[name] = [(point["coverage"], point["accuracy"]) for point in curve]
    plots = (
        ("Accuracy by step", "Step", by_step),
        ("Accuracy against coverage", "Turns kept, surest first (%)", by_coverage),
    )
    return [_plot(*plot) for plot in plots if any(len(points) > 1 for points in plot[2].values())]


def _plot(title: str, across: str, lines: dict[str, Points]) -> str:
    figure, axes = panel(title, height=2.9 + 0.21 * sum(map(bool, lines.values())))
    drawn, names = [], []
    for number, ((name, points), marker) in enumerate(zip(lines.items(), cycle("osD^vPX*"))):
        if points:  # A system keeps its colour in every plot.
            style: dict[str, Any] = {"marker": marker, "markersize": 4, "color": f"C{number}"}
            drawn += axes.plot(*zip(*points, strict=True), clip_on=False, **style)
            # A dollar sign would start mathematics.
            names.append(printable(name[-_LONGEST_NAME:]).replace("$", r"\$"))
    axes.set(xlabel=across, ylabel="Turns right (%)", ylim=(0, 100))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    figure.legend(drawn, names, loc="outside lower left", frameon=False)
    return inline(figure)
