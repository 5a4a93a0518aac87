"""Scores predictions in files or in memory, and warns of what may make a score wrong."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

from worldstep.components.evaluation.matching import Matcher
from worldstep.components.evaluation.metrics import MetricAccumulator, score_systems
from worldstep.data.datasets.reading import stream, with_implied_states
from worldstep.data.datasets.split_files import split_of_file
from worldstep.data.datasets.split_names import USUAL_SPLITS, split_of_folder
from worldstep.data.episode import Episode, Prediction
from worldstep.data.errors import InputError, excerpt
from worldstep.data.formats.detect import parse_examples
from worldstep.data.formats.examples import as_json_values
from worldstep.data.predictions.reader import (
    Entry,
    Keys,
    PredictionFile,
    parse_predictions,
    read_predictions,
)
from worldstep.data.utils.progress import log, logged_warnings
from worldstep.data.worlds.base import BaseWorld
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


def score(
    episodes: Iterable[Episode | Mapping[str, Any]],
    predictions: Iterable[Prediction | Mapping[str, Any]],
    world: str | None = None,
    *,
    details: bool = False,
) -> dict[str, Any]:
    """Returns one split's metrics, as percentages, and `warnings` about them.

    Args:
        episodes: The gold episodes. A dict is read as a line of a file is.
        predictions: They may be dicts too, and are matched to episodes by id. A missing one counts
            as wrong.
        world: `module:Class`, for episodes in a world of your own.
        details: Whether to add the parse rate, credit by slot, intervals, first errors and slices.

    Example:
        >>> said, states = ["swap them", "drop the first"], ["1:1 2:0", "1:0"]
        >>> gold = worldstep.Episode("a", "tangrams", "1:0 2:1", said, states)
        >>> guess = worldstep.Prediction("a", states=["1:1 2:0", "1:1"])
        >>> worldstep.score([gold], [guess])["acc_by_step"]
        [100.0, 0.0]
    """
    gold = _gold(list(episodes), get_world(world) if world else None)
    if not gold:
        raise InputError("there are no episodes to score")
    system = _system(list(predictions), get_world(world or gold[0].world))
    matcher = Matcher(replace(system, in_memory=True))
    (accumulator,), _ = score_systems(gold, [matcher], world, details)
    _refuse_a_copy(system, accumulator, "Remove them, or name the answer 'prediction'")
    more = accumulator.partial_metrics() | accumulator.details() if details else {}
    warnings = [
        *system.doubts,
        *matcher.doubts(),
        *_unlabelled(accumulator),
        *accumulator.warnings(),
    ]
    return accumulator.metrics() | more | {"warnings": warnings}


def _gold(episodes: list[Any], world: BaseWorld | None) -> list[Episode]:
    if all(isinstance(each, Episode) for each in episodes):
        return episodes
    parsed = list(parse_examples(episodes, world, name="episodes"))
    return list(with_implied_states(world or get_world(parsed[0].world), parsed))


def _system(predictions: list[Any], world: BaseWorld) -> PredictionFile:
    name = "predictions"
    if all(isinstance(each, Prediction) for each in predictions):
        return PredictionFile(name, list(map(Entry, predictions)))
    return parse_predictions(name, as_json_values(predictions, name), world, Keys())


def _unlabelled(results: MetricAccumulator) -> Iterator[str]:
    if results.unlabelled:
        yield f"{results.unlabelled:,} episodes have no gold {results.world.scored_by}."


def _refuse_a_copy(system: PredictionFile, results: MetricAccumulator, advice: str) -> None:
    """Scripts often add their answer to a copy of the episode, whose `states` are the gold."""
    if system.rivals and not results.wrong_turns:
        raise InputError(
            f"{system.path}: every answer in {results.world.scored_by!r} equals the gold, and "
            f"may be a copy of it. The other keys are {excerpt(system.rivals, 200)}. {advice}"
        )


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
        for system in systems:  # at once, as a wrong key may be the cause of an error below
            _warn(system.path, system.doubts)
        matchers = [Matcher(system, known_split, drop_copies=any(keys)) for system in systems]

        def scored() -> Iterator[Episode]:
            yield from islice(chain([opening], episodes), limit)
            for episode in episodes:  # Their predictions are left out, and are no fault.
                for matcher in matchers:
                    matcher.take(episode)

        accumulators, tests = score_systems(scored(), matchers, world, details=True)

        if accumulators[0].unlabelled == accumulators[0].metrics()["count"]:
            raise InputError(f"{gold}: no episode has gold {played.scored_by} to score against")
        _warn(gold, _unlabelled(accumulators[0]))
        for system, matcher, accumulator in zip(systems, matchers, accumulators, strict=True):
            advice = f"Say which to score, as in --answer-key {played.scored_by}"
            _refuse_a_copy(system, accumulator, advice)
            _warn(system.path, [*matcher.doubts(), *accumulator.warnings()])
    names = _names(paths)
    pairs = [{"first": names[a], "second": names[b], "tests": t} for (a, b), t in tests.items()]
    replied = [system.has_replies for system in systems]
    return Scored(name, list(map(System, names, accumulators, replied)), pairs, warnings)


def _warn(path: str, warnings: Iterable[str]) -> None:
    for warning in warnings:
        log.warning("%s: %s", path, warning)


def _names(paths: Sequence[str]) -> list[str]:
    for names in ([os.path.basename(path) for path in paths], list(paths)):
        if len(set(names)) == len(names):
            return names
    return [f"{path} ({number})" for number, path in enumerate(paths, start=1)]
