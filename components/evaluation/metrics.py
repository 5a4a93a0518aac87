"""Scores one split's predictions. Every figure is a percentage."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import Any

from worldstep.components.evaluation import coverage, judging, statistics
from worldstep.components.evaluation.form_scores import FieldScores
from worldstep.components.evaluation.judging import Judgement, Verdicts
from worldstep.components.evaluation.matching import Matcher
from worldstep.components.evaluation.near_misses import near_miss
from worldstep.components.evaluation.slices import Slices, label, span
from worldstep.components.evaluation.statistics import credit, metric_names
from worldstep.data.episode import SYNTHETIC, Episode, Prediction
from worldstep.data.errors import excerpt, located
from worldstep.data.predictions.answers import Unread
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.data.worlds.codecs.linearized import from_sentences
from worldstep.data.worlds.form.world import FormWorld
from worldstep.data.worlds.registry import get_world

EXAMPLES_KEPT = 25  # of the right ones, and as many of the wrong
_EPISODES_SAMPLED = 1000
_FAULTS = {
    "missing": "have no prediction, for some or all of their turns",
    "failed": "have a turn whose request failed, so that the model never answered it",
    "unparsable": "have an answer that is absent, illegal or does not parse",
    "without_actions": "have states but no actions, which exact match needs",
}


def score_systems(
    episodes: Iterable[Episode], systems: Sequence[Matcher], world: str | None, details: bool
) -> tuple[list["MetricAccumulator"], dict[tuple[int, int], dict[str, Any]]]:
    """Returns each system's metrics, and each metric's paired test for each two of the systems."""
    accumulators: list[MetricAccumulator] = []
    outcomes = {pair: Counter[Any]() for pair in combinations(range(len(systems)), 2)}
    for number, episode in enumerate(episodes, start=1):
        if not accumulators:
            played = get_world(world or episode.world)
            accumulators = [MetricAccumulator(played, details) for _ in systems]
        answers = [(each, m.take(episode)) for each, m in zip(accumulators, systems, strict=True)]
        judged = [accumulator.add(episode, given) for accumulator, given in answers]
        if any(number in accumulator.shown for accumulator in accumulators):
            for accumulator, given in answers:  # so that the systems can be set side by side
                accumulator.shown[number] = episode, given
        for (first, second), counts in outcomes.items():
            counts[judged[first].verdicts, judged[second].verdicts] += 1
    for matcher in systems:
        matcher.finish()
    names = metric_names(accumulators[0].world)
    tests = {pair: {m: statistics.paired(m, x) for m in names} for pair, x in outcomes.items()}
    return accumulators, tests


class MetricAccumulator:
    """Counts right answers, one episode at a time. Turns whose gold is not known are left out."""

    def __init__(self, world: BaseWorld, details: bool) -> None:
        self.world = world
        self.synthetic = False
        self.unlabelled = 0
        self.wrong_turns = 0  # of those that are not missing
        self.sample: list[Episode] = []  # the first episodes, to tell which benchmark they are of
        self._outcomes: Counter[Verdicts] = Counter()
        self._faults: Counter[str] = Counter()
        self._remarks: Counter[str] = Counter()
        self._first = {"missing": " To score only the first episodes, give --limit."}  # by cause
        self._levels: coverage.Levels = Counter()
        self._fields = FieldScores() if isinstance(world, FormWorld) else None
        self._first_wrong_actions: Counter[tuple[int, int]] = Counter()
        self._states_alone: Counter[bool] = Counter()
        self._unparsed = self._unanswered = 0  # turns
        self._partial = 0.0
        self._slices = Slices(world) if details else None
        self._kept: Counter[bool] = Counter()
        self.shown: dict[int, tuple[Episode, Prediction]] = {}  # by number, from 1

    def add(self, episode: Episode, given: Prediction) -> Judgement:
        """Cleans and judges one prediction, counts it, and returns the judgement."""
        if episode.world != self.world.name:
            raise located(episode.place, f"a {episode.world} episode among {self.world.name} ones")
        (prediction, changes), judged = judging.assess(self.world, episode, given)
        self._faults["cleaned"] += len(changes)
        for before, after in changes.values():
            self._remark("answers were cleaned", f"{excerpt(before)} was read as {excerpt(after)}")
            if isinstance(before, str) and from_sentences(before) != before:
                self._remark("sentences may lose the order of a place's contents", excerpt(before))
        if prediction.states == [] != given.states and given.actions:
            self._remark("episodes' actions miss their states, and are scored", excerpt(episode.id))
        self._levels.update(coverage.levels(prediction.confidence, judged.verdicts))
        if self._fields:
            self._fields.add(episode, judged.guesses)
        is_labelled = judged.right or False in judged.verdicts
        self._outcomes[judged.verdicts] += 1
        self._faults[judged.fault] += 1
        self._unparsed += judged.unparsed
        self._unanswered += judged.unanswered
        self._partial += judged.partial
        self.unlabelled += not is_labelled
        self.synthetic |= episode.tags.get("source") == SYNTHETIC
        if False in judged.verdicts:
            self._note_error(episode, prediction, judged)
        if self._slices:
            self._slices.add(episode, judged.verdicts)
            if len(self.sample) < _EPISODES_SAMPLED:
                self.sample.append(episode)
            if is_labelled and self._kept[judged.right] < EXAMPLES_KEPT:
                self._kept[judged.right] += 1
                self.shown[self._outcomes.total()] = episode, given
        return judged

    def metrics(self) -> dict[str, Any]:
        """Returns the scores, with each count of faults or cleaned answers that is not 0."""
        found = statistics.summary(self.world, self._outcomes)
        faults = {fault: count for fault, count in sorted(self._faults.items()) if fault and count}
        if count := self._states_alone.total():
            found["state_match"] = 100 * self._states_alone[True] / count
        if curve := list(coverage.curve(self._levels)):
            found["acc_by_coverage"] = curve
        if self._fields:
            found["fields"] = self._fields.scores()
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
        wrong_actions, names = sorted(self._first_wrong_actions.items()), metric_names(self.world)
        return {
            "intervals": {m: statistics.interval(m, self._outcomes) for m in names},
            "first_wrong_step": first_wrong,
            "first_wrong_action": {label(at): count for at, count in wrong_actions},
            "slices": self._slices.results() if self._slices else {},
            "warnings": list(self.warnings()),
        } | ({"confusions": self._fields.confusions()} if self._fields else {})

    def examples(self) -> list[dict[str, Any]]:
        """Returns the first wrong episodes and the first right ones, with their predictions."""
        return [{"episode": e.to_json(), "prediction": p.to_json()} for e, p in self.shown.values()]

    def warnings(self) -> Iterator[str]:
        """Yields a sentence for each thing that may make the score misleading."""
        for fault in filter(self._faults.get, _FAULTS):
            counts = f"{self._faults[fault]:,} of {self._outcomes.total():,} episodes"
            yield f"{counts} {_FAULTS[fault]}. That counts as wrong.{self._first.get(fault, '')}"
        for cause, count in self._remarks.items():
            yield f"{count:,} {cause}. For example, {self._first[cause]}."

    def _remark(self, cause: str, example: str) -> None:
        self._remarks[cause] += 1
        self._first.setdefault(cause, example)

    def _note_error(self, episode: Episode, prediction: Prediction, judged: Judgement) -> None:
        if judged.first_wrong_action:
            self._first_wrong_actions[span(judged.first_wrong_action, exact_to=3)] += 1
        if judged.fault == "without_actions":
            sides = prediction, judging.gold_of(episode)
            guess, gold = (judging.read_turns(self.world, episode, x, "states")[-1] for x in sides)
            self._states_alone[isinstance(gold, str) and gold == guess] += 1
        for turn, (guess, gold) in enumerate(zip(judged.guesses, episode.states, strict=True)):
            if judged.verdicts[turn] is not False or (guess is None and judged.fault == "missing"):
                continue
            self.wrong_turns += 1
            if not judging.is_read(guess):
                guess = guess or Unread("", "the model wrote no valid state")
                where = f"{excerpt(episode.id)}, turn {turn + 1}"
                told = f" The first is {where}: {guess.cause}. It reads {excerpt(guess.text)}."
                self._first.setdefault("failed" if guess.failed else "unparsable", told)
                guess = None if guess.failed else guess.text
            is_text = isinstance(guess, str) and not isinstance(self.world, World)
            if is_text and (cause := near_miss(guess, gold or "")):
                self._remark(f"wrong answers {cause}", f"{excerpt(guess)} for {excerpt(gold)}")
