"""Counts what one split holds, and what is wrong with it, without holding its episodes."""

import sys
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worldstep.components.analysis.registry import analyses_of
from worldstep.components.analysis.rule_check import RuleCheck
from worldstep.data.episode import SYNTHETIC, Episode
from worldstep.data.errors import InputError
from worldstep.data.records.replay import Trace, infer_actions, replay, replay_groups
from worldstep.data.worlds.base import BaseWorld, World, acts_once
from worldstep.data.worlds.form import forms
from worldstep.data.worlds.registry import FORM

_PLACES_NAMED = 5
_TURNS_AT_ONCE = 4096


class SplitStatistics:
    """Takes one split's episodes one at a time, and keeps only counts and hashes."""

    def __init__(self, world: BaseWorld, split: str) -> None:
        self._world = world
        self._counts: Counter[str] = Counter()
        self._lengths: dict[str, Counter[int]] = defaultdict(Counter)
        benchmarks = analyses_of(world).benchmarks
        self._rule = RuleCheck(benchmarks, split) if benchmarks else None
        self._findings: dict[str, list[str]] = defaultdict(list)
        self._hashes: dict[str, array[int]] = defaultdict(lambda: array("q"))
        self._fields: Counter[str] = Counter()  # of a form: the episodes in which each is set
        self._waiting: list[Episode] = []
        self._files: list[str] = []  # for each episode, as is `_lines`
        self._lines = array("q")

    def add(self, episode: Episode) -> None:
        turns, texts = len(episode.instructions), tuple(map(str.casefold, episode.instructions))
        labels = list(zip(episode.states, episode.actions, strict=True))
        self._counts.update(
            episodes=1, turns=turns, labelled_turns=turns - labels.count((None, None))
        )
        self._counts["synthetic"] += episode.tags.get("source") == SYNTHETIC
        self._lengths["turns"][turns] += 1
        self._lengths["words"].update(len(text.split()) for text in episode.instructions)
        self._lengths["actions"].update(len(turn) for turn in episode.actions if turn is not None)
        self._hashes["id"].append(hash(episode.id))
        self._hashes["episode"].append(hash((episode.state, *texts, *episode.assistant)))
        if self._world is FORM:
            states = {episode.state, *filter(None, episode.states)}
            self._fields.update({path for s in states for path in forms.flatten(forms.loads(s))})
        file, _, line = episode.origin.rpartition(", line ")
        self._files.append(sys.intern(file))
        self._lines.append(int(line))
        if self._rule is None:
            self._hashes["instructions"].append(hash(texts))
        elif (answer := self._rule.add(episode)) is not None:
            self._hashes["answer"].append(hash(answer))
        # Nothing can be impossible if no state is given and every action is always legal.
        if (
            any(episode.states)
            or getattr(type(self._world), "allows", World.allows) is not World.allows
        ):
            self._waiting.append(episode)
            if len(self._waiting) * turns >= _TURNS_AT_ONCE:
                self._check_transitions()

    def hashes(self) -> dict[str, NDArray[np.int64]]:
        """Returns one hash of each episode, for each sense in which two can be the same."""
        return {name: np.array(values, np.int64) for name, values in self._hashes.items()}

    def naming(self, chosen: NDArray[np.bool_], fault: str) -> list[str]:
        """Returns a finding, with file and line, for the first few of the chosen episodes."""
        rows = np.flatnonzero(chosen)[:_PLACES_NAMED]
        return [f"{self._files[row]}, line {self._lines[row]}: {fault}" for row in rows]

    def results(self, splits: Collection[str]) -> dict[str, Any]:
        """Returns the counts and findings. `splits` names all of the dataset's splits."""
        self._check_transitions()
        repeats, hashes = {}, self.hashes()
        for name in ("episode", "id"):
            repeated = np.ones(len(self._lines), bool)
            repeated[np.unique(hashes[name], return_index=True)[1]] = False
            repeats[name] = int(repeated.sum())
            self._findings[name] = self.naming(repeated, f"repeats an earlier {name}")
        found: dict[str, Any] = {
            **{name: self._counts[name] for name in ("episodes", "turns", "labelled_turns")},
            "lengths": {name: _spread(counts) for name, counts in self._lengths.items() if counts},
            "impossible": self._counts["impossible"],
            "unchanged": self._counts["unchanged"],
            "duplicates": repeats["episode"],
            "repeated_ids": repeats["id"],
        }
        if self._counts["synthetic"]:
            found["synthetic"] = self._counts["synthetic"]
        if self._fields:
            found["fields"] = dict(sorted(self._fields.items()))
        if self._rule:
            found["rule"], self._findings["rule"] = self._rule.results(splits)
        return found | {"findings": [text for texts in self._findings.values() for text in texts]}

    def _check_transitions(self) -> None:
        for group in replay_groups(self._world, self._waiting):
            self._count_transitions(self._replayed(group))
        self._waiting = []

    def _count_transitions(self, traces: list[Trace]) -> None:
        infer_actions(self._world, traces)
        for trace in traces:
            steps = zip(trace.states, trace.states[1:], trace.actions, strict=False)
            for turn, (before, after, actions) in enumerate(steps, start=1):
                if before is None or after is None:
                    continue
                self._counts["unchanged"] += int(np.array_equal(before, after))
                if actions is None and acts_once(self._world):
                    self._impossible(f"{trace.episode.place}: turn {turn}: no action explains it")

    def _replayed(self, episodes: list[Episode]) -> list[Trace]:
        """Replay stops at the first bad action, so the batch is halved until that stands alone."""
        try:
            return replay(self._world, episodes)
        except InputError as error:
            if len(episodes) > 1:
                half = len(episodes) // 2
                return self._replayed(episodes[:half]) + self._replayed(episodes[half:])
            self._impossible(str(error))
            return []

    def _impossible(self, finding: str) -> None:
        self._counts["impossible"] += 1
        if self._counts["impossible"] <= _PLACES_NAMED:
            self._findings["impossible"].append(finding)


def _spread(counts: Counter[int]) -> dict[str, float]:
    mean = sum(length * count for length, count in counts.items()) / counts.total()
    return {"least": min(counts), "mean": round(mean, 1), "most": max(counts)}
