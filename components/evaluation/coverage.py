"""Accuracy against coverage: how right a system is on the turns that it is surest of."""

from collections import Counter
from collections.abc import Sequence
from numbers import Real
from typing import Any

_STEPS = 10


class Coverage:
    def __init__(self) -> None:
        self._turns: Counter[float] = Counter()  # by confidence
        self._right: Counter[float] = Counter()

    def add(self, confidence: Any, verdicts: Sequence[bool | None]) -> None:
        """Counts an episode's known turns. One without a confidence is the least sure of all."""
        given = confidence if isinstance(confidence, list) else [confidence]
        for turn, verdict in enumerate(verdicts):
            if verdict is not None:
                sure = given[turn] if len(given) == len(verdicts) else None
                level = (
                    round(float(sure), 4)
                    if isinstance(sure, Real) and 0 <= float(sure) <= 1
                    else 0.0
                )
                self._turns[level] += 1
                self._right[level] += verdict

    def curve(self) -> list[dict[str, float]]:
        """Returns a point for each tenth of the turns, surest first. Equal turns stay together."""
        points, total, covered, right, tenths = [], self._turns.total(), 0, 0, 0
        for level in sorted(self._turns, reverse=True) if any(self._turns) else ():
            covered, right = covered + self._turns[level], right + self._right[level]
            if _STEPS * covered // total > tenths:
                tenths = _STEPS * covered // total
                share, accuracy = 100 * covered / total, 100 * right / covered
                points.append({"coverage": share, "accuracy": accuracy, "min_confidence": level})
        return points
