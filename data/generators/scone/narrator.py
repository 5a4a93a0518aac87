"""The parts of instruction writing that the three SCONE worlds share."""

import abc
import random
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from worldstep.data.worlds.base import Action, World
from worldstep.data.worlds.layout import ORDINALS, SHORT_ORDINALS, State

NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_OPENERS = ("", "", "", "", "then ", "then, ", "next, ", "now ", "after that, ")


class Turn(NamedTuple):
    before: State
    action: Action


class Narrator(abc.ABC):
    """Plays one episode and words each action, so that in context it has one reading."""

    verb_weights: ClassVar[dict[str, float]]

    def __init__(self, world: World, rng: random.Random) -> None:
        self.world = world
        self.rng = rng
        self.state = self.first_state()
        self.history: list[Turn] = []

    @abc.abstractmethod
    def first_state(self) -> State: ...

    @abc.abstractmethod
    def describe(self, action: Action) -> str:
        """Words an action that is about to be taken in `self.state`."""

    @abc.abstractmethod
    def name(self, slot: int, /) -> str:
        """Refers to what is in one slot of `self.state`."""

    @abc.abstractmethod
    def follows_on(self, action: Action) -> bool:
        """Whether the action relates to earlier ones, and so invites coreference or ellipsis."""

    def is_natural(self, action: Action) -> bool:
        """False rules out a legal action that no one would ask for."""
        return True

    def take_turn(self) -> tuple[str, Action]:
        outcomes = self.outcomes()
        options = [action for action in outcomes if self.is_natural(action)]
        related = [action for action in options if self.history and self.follows_on(action)]
        if len(self.history) > 1 and np.array_equal(self.history[-2].before, self.state):
            related = []  # the last turn undid the one before: move on
        action = self._choose(related if related and self.chance(0.45) else options)

        text = self.opener() + self.describe(action)
        self.take(action, outcomes[action])
        return text, action

    def take(self, action: Action, after: State) -> None:
        self.history.append(Turn(self.state, action))
        self.state = after

    def opener(self) -> str:
        return self.choice(*_OPENERS) if self.history else ""

    def outcomes(self) -> dict[Action, State]:
        """Returns the state after each action that changes something."""
        _, ids, results = self.world.successors(self.state[None])
        changes = np.flatnonzero((results != self.state).any(axis=(1, 2)))
        return {self.world.actions[ids[index]]: results[index] for index in changes}

    def something(self) -> str:
        filled = np.flatnonzero(self.state[:, 0]).tolist()
        return self.name(self.rng.choice(filled)) if filled else "it"

    @property
    def last(self) -> Action:
        return self.history[-1].action if self.history else self.world.actions[0]

    def choice(self, *options: str) -> str:
        return self.rng.choice(options)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def number(self, value: int) -> str:
        return self.choice(NUMBERS[value], NUMBERS[value], str(value))

    def ordinal(self, index: int) -> str:
        return self.choice(ORDINALS[index], ORDINALS[index], SHORT_ORDINALS[index])

    def by_position(self, index: int, count: int, noun: str) -> str:
        """Picks out one of `count` things in a row."""
        from_right = count - 1 - index
        options = [f"the {self.ordinal(index)} {noun}"] * 2
        if index == 0:
            options += [f"the leftmost {noun}", f"the {noun} on the far left"]
        else:
            options.append(f"the {self.ordinal(index)} {noun} from the left")
        if from_right == 0:
            options += [f"the last {noun}", f"the rightmost {noun}"]
        elif from_right < index:
            options.append(f"the {self.ordinal(from_right)} {noun} from the right")
        if from_right == index > 0:
            options.append(f"the middle {noun}")
        return self.choice(*options)

    def _choose(self, options: Sequence[Action]) -> Action:
        verbs = list(dict.fromkeys(action.verb for action in options))
        (verb,) = self.rng.choices(verbs, [self.verb_weights[verb] for verb in verbs])
        return self.rng.choice([action for action in options if action.verb == verb])
