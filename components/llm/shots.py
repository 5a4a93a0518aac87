"""Draws solved examples from a train split, to stand before the question in a prompt."""

import heapq
import os

from worldstep.components.llm.prompts import Prompter, Question, Turn
from worldstep.data.datasets.reading import stream
from worldstep.data.episode import Episode
from worldstep.data.errors import InputError
from worldstep.data.formats.detect import has_splits
from worldstep.data.records.replay import infer_actions, replay, spelled_states
from worldstep.data.records.supervision import stable_hash
from worldstep.data.utils import files
from worldstep.data.worlds.base import World, acts_once

_SPARE = 50  # in case some drawn episodes are the one that is asked, or cannot be shown


class Shots:
    """`train` is a file or a dataset's folder. Every question gets the same shots, if it can."""

    def __init__(self, prompter: Prompter, train: str, count: int, seed: int) -> None:
        self._prompter, self._count, self._seed, self._train = prompter, count, seed, train
        self._drawn: list[tuple[Episode, tuple[Question, str]]] = []
        if not count:
            return
        world = prompter.world
        split = "train" if files.is_folder(train) or has_splits(train) else None
        episodes = stream(train, split, world, for_scoring=True)
        labelled = (e for e in episodes if None not in getattr(e, world.scored_by))
        for episode in heapq.nsmallest(count + _SPARE, labelled, self._draw):
            if shot := self._shot(episode):
                self._drawn.append((episode, shot))

    def before(self, asked: Episode) -> list[tuple[Question, str]]:
        """Leaves out any episode that opens as the asked one does, as it would show its gold."""
        opening = asked.state, asked.instructions[:1]
        shots = [shot for e, shot in self._drawn if (e.state, e.instructions[:1]) != opening]
        if len(shots) < self._count:
            cause = f"{len(shots)} fully labelled episodes to show, and --shots is {self._count}"
            raise InputError(f"{self._train}: it has {cause}")
        return shots[: self._count]

    def _draw(self, episode: Episode) -> int:
        return stable_hash(self._seed, episode.id, episode.instructions)

    def _shot(self, episode: Episode) -> tuple[Question, str] | None:
        """Returns one turn of the episode, as the model would meet it if it were always right."""
        world, mode = self._prompter.world, self._prompter.mode
        (trace,) = replay(world, [episode])
        infer_actions(world, [trace])
        asked = self._draw(episode) % len(episode.instructions)
        if self._prompter.answers == "actions" and None in trace.actions[: asked + 1]:
            return None
        names = world.action_names if isinstance(world, World) else ()
        actions = [[names[action] for action in each or ()] for each in trace.actions]
        states = spelled_states(world, trace)
        turns = [
            Turn(said, None if mode == "direct" else state, taken if mode == "acting" else ())
            for said, state, taken in zip(
                episode.instructions[:asked], states, actions, strict=False
            )
        ]
        ends = not actions[asked] or (mode == "acting" and not acts_once(world))
        answer = ", ".join(actions[asked] + ["end"] * ends)
        question = Question(episode.state, [*turns, Turn(episode.instructions[asked])])
        return question, answer if self._prompter.answers == "actions" else states[asked] or ""


def train_beside(path: str) -> str:
    """Returns where to look for the train split of a file's dataset."""
    return path if files.is_folder(path) or has_splits(path) else os.path.dirname(path) or "."
