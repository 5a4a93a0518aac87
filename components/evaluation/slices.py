"""Accuracy within groups of episodes: by tag, by a kind of word, by length and by gold action."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from worldstep.components.evaluation.judging import Verdicts
from worldstep.components.evaluation.statistics import metric_names, summary
from worldstep.data.episode import Episode
from worldstep.data.records.replay import infer_actions, replay
from worldstep.data.worlds.base import BaseWorld, acts_once, with_rules

MOST_VALUES = 50  # a tag with more is an id of some kind, and no way to group
NONE = "(none)"

_TURNS_AT_ONCE = 2048


class Slices:
    def __init__(self, world: BaseWorld) -> None:
        self._world = world
        self._outcomes: dict[str, dict[Any, Counter[Verdicts]]] = defaultdict(dict)
        self._by_verb: dict[str, Counter[bool]] = defaultdict(Counter)
        self._waiting: list[tuple[Episode, Verdicts]] = []

    def add(self, episode: Episode, verdicts: Verdicts) -> None:
        for facet, value in self._facets(episode):
            groups = self._outcomes[facet]
            if value not in groups and len(groups) <= MOST_VALUES:
                groups[value] = Counter()
            if value in groups:
                groups[value][verdicts] += 1
        if self._world.scored_by == "states" and acts_once(self._world):
            self._waiting.append((episode, verdicts))
            if len(self._waiting) * len(verdicts) >= _TURNS_AT_ONCE:
                self._sort_by_verb()

    def results(self) -> dict[str, dict[str, dict[str, Any]]]:
        """Returns the scores by facet, such as a tag, and then by the facet's value."""
        self._sort_by_verb()
        found = {
            facet: {
                label(value): self._scores(groups[value]) for value in sorted(groups, key=_order)
            }
            for facet, groups in self._outcomes.items()
            if len(groups) <= MOST_VALUES
        }
        if self._by_verb:
            # The world may have a word kind of that name too.
            found["action verb" if "verb" in found else "verb"] = {
                verb: {"turns": rights.total(), "acc_turn": 100 * rights[True] / rights.total()}
                for verb, rights in sorted(self._by_verb.items())
            }
        return found

    def _scores(self, outcomes: Counter[Verdicts]) -> dict[str, Any]:
        scores = summary(self._world, outcomes)
        return {name: scores[name] for name in ("count", *metric_names(self._world))}

    def _facets(self, episode: Episode) -> Iterator[tuple[str, Any]]:
        for name, value in episode.tags.items():
            yield f"tag {name}", str(value)
        if self._world.word_kinds:
            yield from _words_used(self._world, " ".join(episode.instructions))
        if self._world.scored_by == "states":
            yield "length in turns", span(len(episode.instructions), exact_to=20)
        else:
            actions = sum(len(turn or ()) for turn in episode.actions)
            yield "length in actions", span(actions, exact_to=0)

    def _sort_by_verb(self) -> None:
        """Counts only the turns that start from a right state, so that each error counts once."""
        traces = replay(self._world, [replace(episode, actions=[]) for episode, _ in self._waiting])
        infer_actions(self._world, traces)
        for trace, (_, verdicts) in zip(traces, self._waiting, strict=True):
            for actions, before, verdict in zip(
                trace.actions, (True, *verdicts), verdicts, strict=False
            ):
                if before and actions is not None and verdict is not None:
                    verb = with_rules(self._world).actions[actions[0]].verb if actions else NONE
                    self._by_verb[verb][verdict] += 1
        self._waiting = []


@functools.lru_cache(maxsize=2**12)
def _words_used(world: BaseWorld, text: str) -> list[tuple[str, str]]:
    spaced = f" {text.lower()} "
    return [
        (kind, next((word for word in words if f" {word} " in spaced), NONE))
        for kind, words in world.word_kinds
    ]


def _order(value: Any) -> tuple[Any, ...]:
    """A sort key that orders a tag's whole numbers by size."""
    if isinstance(value, str):
        return len(value) if value.isdecimal() else 0, value
    return tuple(value)


def span(length: int, exact_to: int) -> tuple[int, int]:
    """Returns the bucket of a length. Buckets double: 1 to 3, 4 to 7, 8 to 15 and so on."""
    if length <= exact_to:
        return length, length
    bits = max(2, length.bit_length())
    return max(exact_to + 1, 2 ** (bits - 1) if bits > 2 else 1), 2**bits - 1


def label(value: Any) -> str:
    if isinstance(value, tuple):
        return " to ".join(map(str, dict.fromkeys(value)))
    return str(value)
