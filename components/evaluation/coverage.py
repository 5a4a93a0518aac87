"""Accuracy against coverage: how right a system is on the turns that it is surest of."""

from collections import Counter
from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any

Levels = Counter[tuple[float, bool]]  # turns, by their confidence and whether they are right


def levels(confidence: Any, verdicts: Sequence[bool | None]) -> Iterator[tuple[float, bool]]:
    """Yields an episode's known turns. One without a confidence is the least sure of all."""
    given = confidence if isinstance(confidence, list) else [confidence]
    for turn, verdict in enumerate(verdicts):
        sure = given[turn] if len(given) == len(verdicts) else None
        if verdict is not None:
            is_chance = isinstance(sure, Real) and not sure < 0 and sure <= 1
            yield round(float(sure or 0), 4) if is_chance else 0.0, verdict


def curve(turns: Levels) -> Iterator[dict[str, float]]:
    """Yields a point for each tenth of the turns, surest first. Equal turns stay together."""
    found, total, kept, right = {level for level, _ in turns}, turns.total(), 0, 0
    for level in sorted(found, reverse=True) if any(found) else ():
        before, right = kept, right + turns[level, True]
        kept += turns[level, True] + turns[level, False]
        if 10 * kept // total > 10 * before // total:
            point = {"coverage": 100 * kept / total, "accuracy": 100 * right / kept}
            yield point | {"min_confidence": level}
