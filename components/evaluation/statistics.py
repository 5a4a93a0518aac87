"""Metrics, intervals and a paired test, from counts of the episodes that went the same way.

Working on counts makes the cost the same for a million episodes as for a hundred.
"""

import math
from collections import Counter
from typing import Any

import numpy as np

from worldstep.components.evaluation.judging import Verdicts
from worldstep.data.worlds.base import BaseWorld

RESAMPLES = 10_000

_Z = 1.959964  # the normal quantile of a 95% interval
_SEED = 0


def metric_names(world: BaseWorld) -> tuple[str, ...]:
    return ("exact_match",) if world.scored_by == "actions" else ("acc_final", "acc_all")


def credit(metric: str, verdicts: Verdicts) -> tuple[int, int]:
    """Returns one episode's number of right answers and of known ones, for a metric."""
    considered = verdicts[-1:] if metric == "acc_final" else verdicts
    known = [verdict for verdict in considered if verdict is not None]
    if metric == "exact_match":
        return int(bool(known) and all(known)), int(bool(known))
    return sum(known), len(known)


def summary(world: BaseWorld, outcomes: Counter[Verdicts]) -> dict[str, Any]:
    """Returns the count and the world's metrics. A metric with no gold to go on is None."""
    found: dict[str, Any] = {"count": outcomes.total()}
    for metric in metric_names(world):
        found[metric] = _percent([(credit(metric, v), count) for v, count in outcomes.items()])
    if world.scored_by == "states":
        found["acc_by_step"] = [
            _percent([(credit("acc_all", v[turn : turn + 1]), n) for v, n in outcomes.items()])
            for turn in range(max(map(len, outcomes), default=0))
        ]
    return found


def interval(metric: str, outcomes: Counter[Verdicts]) -> list[float] | None:
    """Returns Wilson's 95% interval, which has some width even at 0% and 100%.

    An episode's turns are not independent, so they count as a smaller, effective sample.
    """
    credits: Counter[tuple[int, int]] = Counter()
    for verdicts, count in outcomes.items():
        credits[credit(metric, verdicts)] += count
    episodes = sum(count for (_, known), count in credits.items() if known)
    if not episodes:
        return None
    share, variance = _ratio(credits)
    turns = sum(known * count for (_, known), count in credits.items())
    size = min(turns, share * (1 - share) / variance) if variance else episodes
    centre = share + _Z**2 / (2 * size)
    margin = _Z * math.sqrt(share * (1 - share) / size + _Z**2 / (4 * size**2))
    low, high = (100 * (centre + side * margin) / (1 + _Z**2 / size) for side in (-1, 1))
    return [0.0 if share == 0 else low, 100.0 if share == 1 else high]


def paired(metric: str, outcomes: Counter[tuple[Verdicts, Verdicts]]) -> dict[str, Any] | None:
    """Returns the first system's lead, with its interval and a two-sided sign-flip test."""
    leads: Counter[tuple[int, int]] = Counter()
    for (first, second), count in outcomes.items():
        (right, known), (other, _) = credit(metric, first), credit(metric, second)
        leads[right - other, known] += count
    difference = _percent(list(leads.items()))
    if difference is None:
        return None
    lead, counts = np.array([(lead, count) for (lead, _), count in sorted(leads.items())]).T
    kept = np.random.default_rng(_SEED).binomial(counts, 0.5, (RESAMPLES, len(counts)))
    as_extreme = int(np.sum(abs((2 * kept - counts) @ lead) >= abs(counts @ lead)))
    return {
        "difference": difference,
        "interval": _lead_interval(leads),
        "p_value": (as_extreme + 1) / (RESAMPLES + 1),
        "first_better": int(counts[lead > 0].sum()),
        "second_better": int(counts[lead < 0].sum()),
    }


def _percent(credits: list[tuple[tuple[int, int], int]]) -> float | None:
    known = sum(count * credit[1] for credit, count in credits)
    return 100 * sum(count * credit[0] for credit, count in credits) / known if known else None


def _lead_interval(leads: Counter[tuple[int, int]]) -> list[float]:
    """Returns the adjusted Wald interval, which adds one episode that each system wholly wins."""
    known = max(known for _, known in leads)
    lead, variance = _ratio(leads + Counter([(known, known), (-known, known)]))
    margin = _Z * math.sqrt(variance)
    return [100 * max(-1, lead - margin), 100 * min(1, lead + margin)]


def _ratio(credits: Counter[tuple[int, int]]) -> tuple[float, float]:
    """Returns right answers over known ones, and that ratio's variance over samples of episodes."""
    right, known, counts = np.array([(*key, count) for key, count in credits.items()], float).T
    ratio = counts @ right / (counts @ known)
    return float(ratio), float(counts @ (right - ratio * known) ** 2 / (counts @ known) ** 2)
