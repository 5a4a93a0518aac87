"""Scores one split's predictions. Every figure is a percentage."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from worldstep.components.analysis.judging import (
    Judgement,
    Verdicts,
    gold_of,
    judge,
    predicted_states,
    why_unparsable,
)
from worldstep.components.analysis.slices import Slices, label, span
from worldstep.components.analysis.statistics import interval, metric_names, paired, summary
from worldstep.data.episode import SYNTHETIC, Episode, Prediction
from worldstep.data.errors import InputError, excerpt, located
from worldstep.data.formats.predictions import Predictions
from worldstep.data.worlds.base import World
from worldstep.data.worlds.registry import get_world

EXAMPLES_KEPT = 25  # of the right ones, and as many of the wrong


def score(
    episodes: Iterable[Episode],
    predictions: Iterable[Prediction],
    world: str | None = None,
    *,
    details: bool = False,
) -> dict[str, Any]:
    """One split's metrics. Predictions are matched by id, and a missing one counts as wrong.

    `world` is `module:Class`, for episodes in a world of your own. `details` adds intervals, the
    first wrong step and slices.
    """
    pool = Predictions()
    for prediction in predictions:
        pool.add(prediction)
    (tally,), _ = tally_systems(episodes, [pool], world, details)
    return tally.metrics() | (tally.details() if details else {})


def tally_systems(
    episodes: Iterable[Episode], systems: Sequence[Predictions], world: str | None, details: bool
) -> tuple[list["Tally"], dict[str, Any] | None]:
    """Each system's tally and, if there are two, how they compare."""
    tallies: list[Tally] = []
    pairs: Counter[Any] = Counter()
    seen: set[str] = set()
    for episode in episodes:
        if episode.id in seen:
            raise located(episode.place, f"two episodes have the id {excerpt(episode.id)}")
        seen.add(episode.id)
        if not tallies:
            played = get_world(world or episode.world)
            tallies = [Tally(played, details and not index) for index in range(len(systems))]
        judged = [
            t.add(episode, pool.take(episode)) for t, pool in zip(tallies, systems, strict=True)
        ]
        pairs[judged[0].verdicts, judged[-1].verdicts] += 1
    for pool in systems:
        pool.check_all_taken()
    if not tallies:
        raise InputError("there are no episodes to score")
    if len(tallies) == 1:
        return tallies, None
    tests = {metric: paired(metric, pairs) for metric in metric_names(tallies[0].world)}
    return tallies, {"second": tallies[1].metrics(), "tests": tests}


class Tally:
    """Counts right answers, one episode at a time. Turns whose gold is not known are left out."""

    def __init__(self, world: World, details: bool) -> None:
        self.world = world
        self.synthetic = False
        self.unlabelled = 0
        self.first_unparsable = ""  # its id and the cause
        self._outcomes: Counter[Verdicts] = Counter()
        self._faults: Counter[str] = Counter()
        self._slips: Counter[tuple[int, int]] = Counter()
        self._states_alone: Counter[bool] = Counter()
        self._slices = Slices(world) if details else None
        self._examples: dict[bool, list[dict[str, Any]]] = {True: [], False: []}

    def add(self, episode: Episode, prediction: Prediction | None) -> Judgement:
        if episode.world != self.world.name:
            raise located(episode.place, f"a {episode.world} episode among {self.world.name} ones")
        judged = judge(self.world, episode, prediction)
        self._outcomes[judged.verdicts] += 1
        self._faults[judged.fault] += 1
        if judged.first_wrong_action:
            self._slips[span(judged.first_wrong_action, exact_to=3)] += 1
        self.unlabelled += True not in judged.verdicts and False not in judged.verdicts
        if prediction and judged.fault == "unparsable" and not self.first_unparsable:
            cause = why_unparsable(self.world, episode, prediction)
            self.first_unparsable = f"{excerpt(episode.id)}: {cause}"
        self.synthetic |= episode.tags.get("source") == SYNTHETIC
        if prediction and judged.fault == "without_actions":
            ends = [
                predicted_states(self.world, episode, x)[-1] for x in (gold_of(episode), prediction)
            ]
            self._states_alone[ends[0] is not None and ends[0] == ends[1]] += 1
        if self._slices:
            self._slices.add(episode, judged.verdicts)
            kept = self._examples[judged.right]
            if len(kept) < EXAMPLES_KEPT and any(v is not None for v in judged.verdicts):
                answer = prediction and prediction.to_json()
                kept.append({"episode": episode.to_json(), "prediction": answer})
        return judged

    def metrics(self) -> dict[str, Any]:
        """A count of faults is there only if it is not 0."""
        found = summary(self.world, self._outcomes)
        faults = {fault: count for fault, count in sorted(self._faults.items()) if fault}
        if count := self._states_alone.total():
            found["state_match"] = 100 * self._states_alone[True] / count
        return {"count": found["count"]} | faults | found

    def details(self) -> dict[str, Any]:
        first_wrong = [0] * max(map(len, self._outcomes))
        for verdicts, count in self._outcomes.items():
            if False in verdicts:
                first_wrong[verdicts.index(False)] += count
        return {
            "intervals": {m: interval(m, self._outcomes) for m in metric_names(self.world)},
            "first_wrong_step": first_wrong,
            "first_wrong_action": {label(at): n for at, n in sorted(self._slips.items())},
            "slices": self._slices.results() if self._slices else {},
        }

    def examples(self) -> list[dict[str, Any]]:
        """The first wrong episodes and the first right ones, each with its prediction."""
        return [*self._examples[False], *self._examples[True]]
