"""Draws solved examples from a train split, to stand before the question in a prompt."""

import heapq
import json
import os
from collections.abc import Iterator, Sequence

from worldstep.components.llm.form_replies import with_every_field
from worldstep.components.llm.prompts import Prompter, Question, turns_of
from worldstep.components.llm.state_format import not_asked
from worldstep.data.datasets.reading import stream
from worldstep.data.episode import Episode
from worldstep.data.errors import InputError
from worldstep.data.formats.detect import has_splits
from worldstep.data.records.replay import infer_actions, replay, spelled_states
from worldstep.data.records.supervision import stable_hash
from worldstep.data.utils import files
from worldstep.data.worlds.base import BaseWorld, World, acts_once
from worldstep.data.worlds.registry import FORM

_SPARE = 50  # in case some drawn episodes are the one that is asked, or cannot be shown


class Shots:
    """`train` is a file or a dataset's folder. Every question gets the same shots, if it can.

    An episode that is among the `withheld` is never a shot.
    """

    def __init__(
        self,
        prompter: Prompter,
        train: str,
        count: int,
        seed: int,
        withheld: Sequence[Episode] = (),
    ) -> None:
        self._prompter, self._count, self._seed, self._train = prompter, count, seed, train
        self._drawn: list[tuple[Episode, tuple[Question, str]]] = []
        if not count:
            return
        labelled = filter(
            self._has_labels, not_asked(train_episodes(train, prompter.world), withheld)
        )
        for episode in heapq.nsmallest(count + _SPARE, labelled, self._draw):
            if shot := self._shot(episode):
                self._drawn.append((episode, shot))

    def before(self, asked: Episode) -> list[tuple[Question, str]]:
        """Leaves out any episode that opens as the asked one does, as it would show its gold."""
        shots = [
            shot for episode, shot in self._drawn if not self._is_alike(episode, shot[0], asked)
        ]
        if len(shots) < self._count:
            cause = f"{len(shots)} fully labelled episodes to show, and --shots is {self._count}"
            raise InputError(f"{self._train}: it has {cause}")
        return shots[: self._count]

    def _has_labels(self, episode: Episode) -> bool:
        """Many conversations have only their final form, which is all that a direct shot needs."""
        if self._prompter.world is FORM and self._prompter.mode == "direct":
            return any(episode.states)
        return None not in getattr(episode, self._prompter.world.scored_by)

    def _is_alike(self, episode: Episode, shown: Question, asked: Episode) -> bool:
        """Conversations often open with one greeting, so all that a shot shows is compared."""
        count = len(shown.turns) if self._prompter.world is FORM else 1
        pairs = zip(episode.instructions[:count], asked.instructions, strict=False)
        return episode.state == asked.state and all(own == other for own, other in pairs)

    def _draw(self, episode: Episode) -> int:
        return stable_hash(self._seed, episode.id, episode.instructions)

    def _shot(self, episode: Episode) -> tuple[Question, str] | None:
        """Returns one turn of the episode, as the model would meet it if it were always right."""
        world, mode = self._prompter.world, self._prompter.mode
        (trace,) = replay(world, [episode])
        infer_actions(world, [trace])
        names = world.action_names if isinstance(world, World) else ()
        actions = [[names[action] for action in each or ()] for each in trace.actions]
        states, turns = spelled_states(world, trace), turns_of(episode)
        known = [turn for turn, state in enumerate(states) if world is not FORM or state]
        asked = known[self._draw(episode) % len(known)]
        if self._prompter.answers == "actions" and None in trace.actions[: asked + 1]:
            return None
        earlier = [
            turn._replace(
                state=None if mode == "direct" else state, actions=taken if mode == "acting" else ()
            )
            for turn, state, taken in zip(turns[:asked], states, actions, strict=False)
        ]
        question, answer = Question(episode.state, [*earlier, turns[asked]]), states[asked] or ""
        if self._prompter.answers == "actions":
            ends = not actions[asked] or (mode == "acting" and not acts_once(world))
            answer = ", ".join(actions[asked] + ["end"] * ends)
        elif schema := self._prompter.schema:
            answer = json.dumps(with_every_field(schema, answer), ensure_ascii=False)
        return question, answer


def train_episodes(train: str, world: BaseWorld) -> Iterator[Episode]:
    split = "train" if files.is_folder(train) or has_splits(train) else None
    yield from stream(train, split, world, for_scoring=True)


def train_beside(path: str) -> str:
    """Returns where to look for the train split of a file's dataset."""
    return path if files.is_folder(path) or has_splits(path) else os.path.dirname(path) or "."
