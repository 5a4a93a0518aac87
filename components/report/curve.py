"""The learning curve, as inline SVG."""

from typing import Any

from worldstep.components.report.svg import inline, panel

_PANELS = {
    "loss": "Loss for each token",
    "exact": "Turns exactly right (%)",
    "matching": "Changes matched to their instruction (%)",
}
_STYLES: dict[str, dict[str, Any]] = {
    "train": {"color": "#94a3b8", "linewidth": 1},
    "dev": {"color": "#2563eb", "marker": "o", "markersize": 3.5},
}


def learning_curve(curve: dict[str, list[dict[str, float]]], best_step: int) -> list[str]:
    """Returns a plot for each measure that the run has."""
    return [_plot(curve, measure, best_step) for measure in _PANELS if measure in curve["dev"][0]]


def _plot(curve: dict[str, list[dict[str, float]]], measure: str, best_step: int) -> str:
    figure, axes = panel(_PANELS[measure], height=3)
    for split, points in curve.items():
        if curve_of := {point["step"]: point[measure] for point in points if measure in point}:
            axes.plot([*curve_of], [*curve_of.values()], label=split, **_STYLES[split])
    axes.axvline(best_step, color="#16a34a", linestyle=":", label="exported")
    axes.set_xlabel("Step")
    if measure == "loss":
        axes.set_yscale("log")  # the first steps would otherwise flatten the rest
        axes.yaxis.set_major_formatter("{x:g}")
        axes.legend(frameon=False)
    else:
        axes.set_ylim(0, 102)
    return inline(figure)
