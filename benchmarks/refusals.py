"""Measures what the shipped SCONE models refuse with no option set, and what that costs on dev.

python benchmarks/refusals.py DATA [WORLD=MODEL...]

Each instruction follows zero to four real turns of a dev episode. With a MODEL, such as a run's
folder, the figures are only printed.
"""

import json
import logging
import random
import statistics
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import refusable
from recording import save
from robustness import WORLDS

import worldstep
from worldstep import Episode, Follower, Prediction, World
from worldstep.data.datasets.registry import generated
from worldstep.data.generators.options import GeneratorOptions
from worldstep.data.generators.scone.unfollowable import TRAINING_SENTENCES, sentences
from worldstep.data.utils.limits import words_of

Answered = list[tuple[Episode, Prediction]]

UNDOING = {
    "alchemy": ("undo that", "put it back"),
    "scene": ("undo that",),
    "tangrams": ("undo that",),
}


def percent(marks: list[bool]) -> float:
    return round(100 * statistics.mean(marks), 2)


def refused(model: Follower, kind: str, dev: Answered) -> dict[str, Any]:
    world, rng, episodes = model.world.name, random.Random(0), []
    trained_on = {tuple(words_of(text)) for text, _ in sentences(model.world, TRAINING_SENTENCES)}
    for episode, ours in dev:
        turns = rng.randrange(len(episode.instructions))
        state = [episode.state, *episode.states][turns]
        text = refusable.said(kind, world, state, turns, rng)
        # What is impossible in the gold state need not be so in a wrong one.
        if (
            ours.states[:turns] == episode.states[:turns]
            and tuple(words_of(text)) not in trained_on
        ):
            said = [*episode.instructions[:turns], text]
            episodes.append(Episode(episode.id, world, episode.state, said))
    marks = [prediction.abstained[-1] for prediction in model.predict(episodes)]
    followed = {e.instructions[-1] for e, mark in zip(episodes, marks, strict=True) if not mark}
    return {"count": len(marks), "refused": percent(marks), "followed": sorted(followed)}


def undoings(world: World, answered: Answered) -> Iterator[tuple[str, Episode]]:
    """Yields episodes whose last turn takes back the one before. Their label is the right state."""
    for episode, ours in answered:
        for turn, (before, after) in enumerate(pairwise([episode.state, *episode.states])):
            if ours.states[turn] != after or before == after:
                break
            reached = {world.format(s) for s in world.successors(world.parse(after)[None])[2]}
            allowed = "allowed" if before in reached else "not allowed"
            has_left = ours.actions[turn][0].startswith("leave") and before in reached
            for text in (*UNDOING[world.name], *["he comes back"] * has_left):
                said = [*episode.instructions[: turn + 1], text]
                states = [None] * (turn + 1) + [before]
                yield (
                    f"{text}, {allowed}",
                    Episode(episode.id, world.name, episode.state, said, states),
                )


def undone(model: Follower) -> dict[str, Any]:
    """Uses fresh synthetic episodes, since no turn of Alchemy's dev can be undone."""
    fresh = list(generated(model.world.name, GeneratorOptions(seed=1)).episodes("test", 0, 60))
    answered = list(zip(fresh, model.predict(fresh), strict=True))
    names, episodes = zip(*undoings(model.world, answered), strict=True)
    outcomes: dict[str, list[str]] = {}
    for name, episode, ours in zip(names, episodes, model.predict(episodes), strict=True):
        done = "right" if ours.states[-1] == episode.states[-1] else "wrong"
        outcomes.setdefault(name, []).append("refused" if ours.abstained[-1] else done)
    return {
        name: {"count": len(found)}
        | {each: percent([x == each for x in found]) for each in ("right", "refused", "wrong")}
        for name, found in sorted(outcomes.items())
    }


def scores(dev: list[Episode], predictions: list[Prediction]) -> dict[str, float]:
    found = worldstep.score(dev, predictions)
    return {key: found[key] for key in ("count", "acc_final", "acc_all")}


def measured(name: str, dev: list[Episode]) -> dict[str, Any]:
    model = worldstep.load(name)
    default, forced = model.predict(dev), worldstep.load(name, min_confidence=0).predict(dev)
    answered = list(zip(dev, default, strict=True))
    marks = [mark for prediction in default for mark in prediction.abstained]
    return {
        "dev": scores(dev, default) | {"turns_refused": percent(marks)},
        "dev_forced": scores(dev, forced),
        "refusals": {kind: refused(model, kind, answered) for kind in refusable.KINDS},
        "undoing": undone(model),
    }


def main(root: str, *others: str) -> None:
    logging.getLogger("worldstep").setLevel(logging.ERROR)  # Many of the words are unknown.
    models = dict(item.split("=") for item in others) or {world: world for world in WORLDS}
    found = {w: measured(name, worldstep.read(Path(root, w), "dev")) for w, name in models.items()}
    if not others:
        save("refusals", ["python", "benchmarks/refusals.py", "DATA"], {"seed": 0, "worlds": found})
    print(json.dumps(found, indent=2))


if __name__ == "__main__":
    main(*sys.argv[1:])
