"""The learning curve, and what it decides: which weights are kept, and when to stop."""

from collections import Counter
from dataclasses import dataclass, field

Point = dict[str, float]


@dataclass
class History:
    """The learning curves. A point has a `step`, a `loss`, and a percentage of `exact` turns."""

    train: list[Point] = field(default_factory=list)
    dev: list[Point] = field(default_factory=list)
    best_step: int = 0
    steps: int = 0  # taken so far
    seconds: float = 0.0  # with validation

    def best_on_dev(self, after: int = 0) -> Point | None:
        """Returns the best point among those that are later than step `after`."""
        later = [point for point in self.dev if point["step"] > after]
        return max(later, key=lambda point: (point["exact"], -point["loss"]), default=None)

    def has_stalled(self, patience: int | None, after: int = 0) -> bool:
        """Returns whether `patience` validations have passed since the lowest dev loss."""
        losses = [point["loss"] for point in self.dev if point["step"] > after]
        return bool(patience and losses and len(losses) - 1 - losses.index(min(losses)) >= patience)


def mean_loss(sums: Counter[str]) -> float:
    return sums["loss"] / max(sums["tokens"], 1)


def point_of(sums: Counter[str], step: int) -> Point:
    point = {"step": step, "loss": mean_loss(sums)}
    if sums["examples"]:
        point["exact"] = 100 * sums["correct"] / sums["examples"]
    if sums["pairs"]:
        point["contrastive_loss"] = sums["contrastive_loss"] / sums["pairs"]
        point["matching"] = 100 * sums["matched"] / sums["pairs"]
    return point
