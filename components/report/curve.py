"""The learning curve, as inline SVG."""

from matplotlib.figure import Figure

from worldstep.components.report.svg import inline

_PANELS = {
    "loss": "Loss for each token",
    "exact": "Turns exactly right (%)",
    "matching": "Changes matched to their instruction (%)",
}
_STYLES: dict[str, dict[str, object]] = {
    "train": {"color": "#94a3b8", "linewidth": 1},
    "dev": {"color": "#2563eb", "marker": "o", "markersize": 3.5},
}


def learning_curve(curve: dict[str, list[dict[str, float]]], best_step: int) -> str:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    panels = {measure: title for measure, title in _PANELS.items() if measure in curve["dev"][0]}
    for axes, (measure, title) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        for split, points in curve.items():
            curve_of = {point["step"]: point[measure] for point in points if measure in point}
            axes.plot([*curve_of], [*curve_of.values()], label=split, **_STYLES[split])
        axes.axvline(best_step, color="#16a34a", linestyle=":", label="exported")
        axes.set_title(title, fontsize=11)
        axes.set_xlabel("Step")
        axes.spines[["top", "right"]].set_visible(False)
    loss, *percentages = figure.axes
    loss.set_yscale("log")  # the first steps would otherwise flatten the rest
    loss.yaxis.set_major_formatter("{x:g}")
    loss.legend(frameon=False)
    for axes in percentages:
        axes.set_ylim(0, 102)
    return inline(figure)
