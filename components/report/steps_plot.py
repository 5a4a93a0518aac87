"""Each system's accuracy by step, as inline SVG."""

from itertools import cycle

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from worldstep.components.report.svg import inline
from worldstep.data.errors import printable


def accuracy_by_step(systems: dict[str, list[float | None]]) -> str:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    axes, lines = figure.subplots(), []
    for scores, marker in zip(systems.values(), cycle("osD^vPX*")):
        known = [(step, score) for step, score in enumerate(scores, start=1) if score is not None]
        lines += axes.plot(*zip(*known, strict=True), marker=marker, clip_on=False)
    axes.set(xlabel="Step", ylabel="States right (%)", ylim=(0, 100))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    names = [printable(name).replace("$", r"\$") for name in systems]  # or it would be mathematics
    figure.legend(lines, names, loc="outside right upper", frameon=False)
    return inline(figure)
