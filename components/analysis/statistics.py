"""Metrics, intervals and a paired test, from counts of the episodes that went the same way.

Working on counts makes resampling cost the same for a million episodes as for a hundred.
"""

from collections import Counter
from typing import Any

import numpy as np

from worldstep.components.analysis.judging import Verdicts
from worldstep.data.worlds.base import World

RESAMPLES = 10_000
LEVEL = 95

_SEED = 0


def metric_names(world: World) -> tuple[str, ...]:
    return ("exact_match",) if world.scored_by == "actions" else ("acc_final", "acc_all")


def credit(metric: str, verdicts: Verdicts) -> tuple[int, int]:
    """What one episode adds to a metric: to its right answers, and to its known ones."""
    considered = verdicts[-1:] if metric == "acc_final" else verdicts
    known = [verdict for verdict in considered if verdict is not None]
    if metric == "exact_match":
        return int(bool(known) and all(known)), int(bool(known))
    return sum(known), len(known)


def summary(world: World, outcomes: Counter[Verdicts]) -> dict[str, Any]:
    """A figure is None where no gold bears on it."""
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
    """The percentile bootstrap over episodes, whose turns stay together."""
    credits: Counter[tuple[int, int]] = Counter()
    for verdicts, count in outcomes.items():
        credits[credit(metric, verdicts)] += count
    return _bootstrap(credits)


def paired(metric: str, outcomes: Counter[tuple[Verdicts, Verdicts]]) -> dict[str, Any] | None:
    """The first system's lead, with its interval and a two-sided sign-flip test over episodes."""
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
        "interval": _bootstrap(leads),
        "p_value": (as_extreme + 1) / (RESAMPLES + 1),
        "first_better": int(counts[lead > 0].sum()),
        "second_better": int(counts[lead < 0].sum()),
    }


def _percent(credits: list[tuple[tuple[int, int], int]]) -> float | None:
    known = sum(count * credit[1] for credit, count in credits)
    return 100 * sum(count * credit[0] for credit, count in credits) / known if known else None


def _bootstrap(credits: Counter[tuple[int, int]]) -> list[float] | None:
    rows = [(*credit, count) for credit, count in sorted(credits.items()) if credit[1]]
    if not rows:
        return None
    right, known, counts = np.array(rows).T
    drawn = np.random.default_rng(_SEED).multinomial(counts.sum(), counts / counts.sum(), RESAMPLES)
    tail = (100 - LEVEL) / 2
    return list(np.percentile(100 * (drawn @ right) / (drawn @ known), [tail, 100 - tail]).tolist())
