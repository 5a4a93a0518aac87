"""Scores one split's predictions. Every figure is a percentage."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

from worldstep.components.evaluation.judging import (
    Judgement,
    Verdicts,
    gold_of,
    judge,
    predicted_states,
    why_unparsable,
)
from worldstep.components.evaluation.matching import Matcher
from worldstep.components.evaluation.slices import Slices, label, span
from worldstep.components.evaluation.statistics import (
    credit,
    interval,
    metric_names,
    paired,
    summary,
)
from worldstep.data.episode import SYNTHETIC, Episode, Prediction
from worldstep.data.errors import InputError, excerpt, located
from worldstep.data.predictions.answers import clean
from worldstep.data.predictions.reader import Entry, PredictionFile
from worldstep.data.predictions.text_answers import clean_text
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.data.worlds.registry import get_world

EXAMPLES_KEPT = 25  # of the right ones, and as many of the wrong
_EPISODES_SAMPLED = 1000


def score(
    episodes: Iterable[Episode],
    predictions: Iterable[Prediction],
    world: str | None = None,
    *,
    details: bool = False,
) -> dict[str, Any]:
    """Returns one split's metrics, as percentages.

    Args:
        episodes: The gold episodes.
        predictions: They are matched to episodes by id. A missing one counts as wrong.
        world: `module:Class`, for episodes in a world of your own.
        details: Whether to add the parse rate, credit by slot, intervals, first errors and slices.
    """
    matcher = Matcher(PredictionFile("predictions", list(map(Entry, predictions))))
    (accumulator,), _ = score_systems(episodes, [matcher], world, details)
    return accumulator.metrics() | (
        accumulator.partial_metrics() | accumulator.details() if details else {}
    )


def score_systems(
    episodes: Iterable[Episode], systems: Sequence[Matcher], world: str | None, details: bool
) -> tuple[list["MetricAccumulator"], dict[tuple[int, int], dict[str, Any]]]:
    """Returns each system's metrics, and each metric's paired test for each two of the systems."""
    accumulators: list[MetricAccumulator] = []
    outcomes: dict[tuple[int, ...], Counter[Any]] = {
        pair: Counter() for pair in combinations(range(len(systems)), 2)
    }
    for episode in episodes:
        if not accumulators:
            played = get_world(world or episode.world)
            accumulators = [MetricAccumulator(played, details) for _ in systems]
        judged = [
            accumulator.add(episode, matcher.take(episode))
            for accumulator, matcher in zip(accumulators, systems, strict=True)
        ]
        for (first, second), counts in outcomes.items():
            counts[judged[first].verdicts, judged[second].verdicts] += 1
    for matcher in systems:
        matcher.finish()
    if not accumulators:
        raise InputError("there are no episodes to score")
    names = metric_names(accumulators[0].world)
    return accumulators, {
        (first, second): {metric: paired(metric, counts) for metric in names}
        for (first, second), counts in outcomes.items()
    }


class MetricAccumulator:
    """Counts right answers, one episode at a time. Turns whose gold is not known are left out."""

    def __init__(self, world: BaseWorld, details: bool) -> None:
        self.world = world
        self.synthetic = False
        self.unlabelled = 0
        self.wrong_predictions = 0
        self.first_unparsable = ""  # its id and the cause
        self.first_cleaned: tuple[Any, Any] | None = None  # the answer, before and after
        self.sample: list[Episode] = []  # the first episodes, to tell which benchmark they are of
        self._outcomes: Counter[Verdicts] = Counter()
        self._faults: Counter[str] = Counter()
        self._first_wrong_actions: Counter[tuple[int, int]] = Counter()
        self._states_alone: Counter[bool] = Counter()
        self._unparsed = self._unanswered = 0  # turns
        self._partial = 0.0
        self._slices = Slices(world) if details else None
        self._examples: dict[bool, list[dict[str, Any]]] = {True: [], False: []}

    def add(self, episode: Episode, prediction: Prediction | None) -> Judgement:
        """Cleans and judges one prediction, counts it, and returns the judgement."""
        if episode.world != self.world.name:
            raise located(episode.place, f"a {episode.world} episode among {self.world.name} ones")
        prediction = prediction and self._cleaned(episode, prediction)
        judged = judge(self.world, episode, prediction)
        is_labelled = any(verdict is not None for verdict in judged.verdicts)
        self._outcomes[judged.verdicts] += 1
        self._faults[judged.fault] += 1
        self._unparsed += judged.unparsed
        self._unanswered += judged.unanswered
        self._partial += judged.partial
        self.unlabelled += not is_labelled
        self.synthetic |= episode.tags.get("source") == SYNTHETIC
        if prediction and False in judged.verdicts:
            self._note_error(episode, prediction, judged)
        if self._slices:
            self._slices.add(episode, judged.verdicts)
            if len(self.sample) < _EPISODES_SAMPLED:
                self.sample.append(episode)
            kept = self._examples[judged.right]
            if len(kept) < EXAMPLES_KEPT and is_labelled:
                answer = prediction and prediction.to_json()
                kept.append({"episode": episode.to_json(), "prediction": answer})
        return judged

    def metrics(self) -> dict[str, Any]:
        """Returns the scores, with each count of faults or cleaned answers that is not 0."""
        found = summary(self.world, self._outcomes)
        faults = {fault: count for fault, count in sorted(self._faults.items()) if fault and count}
        if count := self._states_alone.total():
            found["state_match"] = 100 * self._states_alone[True] / count
        return {"count": found["count"]} | faults | found

    def partial_metrics(self) -> dict[str, float | None]:
        """Returns the share of answers that parse and, for states, of slots that are right."""
        turns = [(credit("acc_all", verdicts), count) for verdicts, count in self._outcomes.items()]
        right, known = (sum(each[part] * count for each, count in turns) for part in (0, 1))
        answered = known - self._unanswered
        found = {"parse_rate": 100 - 100 * self._unparsed / answered if answered else None}
        if self.world.scored_by == "states":
            found["acc_slot"] = 100 * (right + self._partial) / known if known else None
        return found

    def details(self) -> dict[str, Any]:
        """Returns the intervals, the first wrong steps and actions, and the slices."""
        first_wrong = [0] * max(map(len, self._outcomes))
        for verdicts, count in self._outcomes.items():
            if False in verdicts:
                first_wrong[verdicts.index(False)] += count
        wrong_actions = sorted(self._first_wrong_actions.items())
        return {
            "intervals": {m: interval(m, self._outcomes) for m in metric_names(self.world)},
            "first_wrong_step": first_wrong,
            "first_wrong_action": {label(at): count for at, count in wrong_actions},
            "slices": self._slices.results() if self._slices else {},
        }

    def examples(self) -> list[dict[str, Any]]:
        """Returns the first wrong episodes and the first right ones, with their predictions."""
        return [*self._examples[False], *self._examples[True]]

    def _cleaned(self, episode: Episode, prediction: Prediction) -> Prediction:
        gold = getattr(episode, self.world.scored_by)
        as_lists = all(isinstance(x, list) for x in (prediction.states, prediction.actions or []))
        if as_lists and getattr(prediction, self.world.scored_by) == gold:
            return prediction
        if not isinstance(self.world, World):
            prediction, changes = clean_text(episode.states, prediction)
        else:
            prediction, changes = clean(self.world, len(episode.instructions), prediction)
        self._faults["cleaned"] += len(changes)
        if changes and not self.first_cleaned:
            self.first_cleaned = changes[0]
        return prediction

    def _note_error(self, episode: Episode, prediction: Prediction, judged: Judgement) -> None:
        self.wrong_predictions += 1
        if judged.first_wrong_action:
            self._first_wrong_actions[span(judged.first_wrong_action, exact_to=3)] += 1
        if judged.fault == "unparsable" and not self.first_unparsable:
            cause = why_unparsable(self.world, episode, prediction)
            self.first_unparsable = f"{excerpt(episode.id)}: {cause}"
        if judged.fault == "without_actions":
            gold = predicted_states(self.world, episode, gold_of(episode))[-1]
            guess = predicted_states(self.world, episode, prediction)[-1]
            self._states_alone[gold is not None and gold == guess] += 1
