"""Scores prediction files against a gold file, and warns of what may make a score wrong."""

import os
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from worldstep.components.evaluation.matching import Matcher
from worldstep.components.evaluation.metrics import MetricAccumulator, score_systems
from worldstep.data.datasets.reading import stream
from worldstep.data.datasets.split_files import split_of_file
from worldstep.data.datasets.split_names import USUAL_SPLITS, split_of_folder
from worldstep.data.episode import Episode
from worldstep.data.errors import InputError, excerpt
from worldstep.data.predictions.reader import Keys, read_predictions
from worldstep.data.utils.progress import log, logged_warnings
from worldstep.data.worlds.registry import get_world


class System(NamedTuple):
    name: str  # as much of its file's path as tells it from the others
    results: MetricAccumulator
    has_replies: bool

    def scores(self) -> dict[str, Any]:
        return self.results.metrics() | self.results.partial_metrics()


class Scored(NamedTuple):
    split: str  # the gold's split or, if that is not known, its file's name
    systems: list[System]
    pairs: list[dict[str, Any]]  # the names and the paired tests of each two systems
    warnings: list[str]

    @property
    def first(self) -> MetricAccumulator:
        return self.systems[0].results

    def to_json(self, details: bool) -> dict[str, Any]:
        """Returns the first system's metrics and, if there are others, how they all compare."""
        first = self.systems[0]
        found = first.scores() if details or first.has_replies else first.results.metrics()
        found |= first.results.details() if details else {}
        found["warnings"] = self.warnings
        if not self.pairs:
            return found
        comparison = {
            "second": self.systems[1].results.metrics(),
            "tests": self.pairs[0]["tests"],
            "systems": {system.name: system.scores() for system in self.systems},
            "pairs": self.pairs,
        }
        return found | {"comparison": comparison}


def score_files(
    gold: str,
    paths: Sequence[str],
    split: str | None,
    world: str | None,
    keys: Keys,
    limit: int | None = None,
) -> Scored:
    """Scores the systems in `paths`, on one `split` of the gold and its first `limit` episodes."""
    with logged_warnings() as warnings:
        episodes = stream(gold, split, get_world(world) if world else None, for_scoring=True)
        opening = next(episodes)
        played = get_world(world or opening.world)
        named = split_of_folder(gold) or split or split_of_file(gold, played)
        name = named or os.path.basename(gold)
        known_split = name if split or name in USUAL_SPLITS else None

        systems = [read_predictions(path, played, keys) for path in paths]
        matchers = [Matcher(system, known_split, drop_copies=any(keys)) for system in systems]

        def scored() -> Iterator[Episode]:
            yield from islice(chain([opening], episodes), limit)
            for episode in episodes:  # Their predictions are left out, and are no fault.
                for matcher in matchers:
                    matcher.take(episode)

        accumulators, tests = score_systems(scored(), matchers, world, details=True)

        unlabelled, lacks = accumulators[0].unlabelled, f"gold {played.scored_by}"
        if unlabelled == accumulators[0].metrics()["count"]:
            raise InputError(f"{gold}: no episode has {lacks} to score against")
        if unlabelled:
            log.warning("%s: %s episodes have no %s.", gold, f"{unlabelled:,}", lacks)
        for system, matcher, accumulator in zip(systems, matchers, accumulators, strict=True):
            # Scripts often add their answer to a copy of the episode, whose `states` are the gold.
            if system.rivals and not accumulator.wrong_turns:
                raise InputError(
                    f"{system.path}: every answer in {played.scored_by!r} equals the gold, and "
                    f"may be a copy of it. The other keys are {excerpt(system.rivals, 200)}. "
                    f"Say which to score, as in --answer-key {played.scored_by}"
                )
            for warning in (*matcher.doubts(), *accumulator.warnings()):
                log.warning("%s: %s", system.path, warning)
    names = _names(paths)
    pairs = [{"first": names[a], "second": names[b], "tests": t} for (a, b), t in tests.items()]
    replied = [system.has_replies for system in systems]
    return Scored(name, list(map(System, names, accumulators, replied)), pairs, warnings)


def _names(paths: Sequence[str]) -> list[str]:
    for names in ([os.path.basename(path) for path in paths], list(paths)):
        if len(set(names)) == len(names):
            return names
    return [f"{path} ({number})" for number, path in enumerate(paths, start=1)]
