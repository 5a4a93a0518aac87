"""Words Tangrams actions. Pieces have no names, so an absent one is known by when it left."""

from typing import ClassVar

import numpy as np

from worldstep.data.generators.scone.narrator import Narrator
from worldstep.data.worlds.base import Action
from worldstep.data.worlds.layout import State
from worldstep.data.worlds.tangrams import PIECES

_NOUNS = ("figure", "figure", "piece", "shape", "object", "one")


class TangramsNarrator(Narrator):
    verb_weights: ClassVar = {"remove": 3.0, "swap": 3.5, "insert": 3.0}

    def first_state(self) -> State:
        return np.array(self.rng.sample(range(1, PIECES + 1), PIECES), np.int32)[:, None]

    def follows_on(self, action: Action) -> bool:
        if action.verb == "insert":
            return self._removal(action.value) == len(self.history) - 1
        return action == self.last or self._undoes(action)

    def describe(self, action: Action) -> str:
        if self._undoes(action) and self.chance(0.5):
            return self.choice("undo that", "undo the last step", f"undo step {len(self.history)}")
        if action.verb == "swap":
            return self._swap(action)
        if action.verb == "insert":
            return self._insert(action)
        remove = self.choice("remove", "delete", "take away", "get rid of")
        if self._undoes(action):
            return self.choice(f"{remove} it again", f"{remove} the piece you just added")
        piece = self.name(action.slots[0])
        if self.last.verb == "remove" and self.chance(0.4):
            return self.choice(f"{piece} too", f"do the same with {piece}")
        return f"{remove} {piece}"

    def _swap(self, action: Action) -> str:
        swap = self.choice("swap", "swap", "switch", "exchange")
        if action == self.last:
            return self.choice(f"{swap} them back", f"{swap} them again", f"{swap} the same two")
        earlier = [step for step, turn in enumerate(self.history, 1) if turn.action == action]
        if earlier and self.chance(0.5):
            return f"repeat step {earlier[-1]}"
        if self._count() == 2 and self.chance(0.5):
            return f"{swap} the two that are left"
        first, second = action.slots
        if self.chance(0.5):
            return f"{swap} the {self.ordinal(first)} and {self.ordinal(second)} figures"
        first, second = self.rng.sample(action.slots, 2)
        return f"{swap} {self.name(first)} {self.choice('and', 'with')} {self.name(second)}"

    def _insert(self, action: Action) -> str:
        step, place = self._removal(action.value), action.slots[0]
        removed = self.choice("removed", "deleted")
        options = [f"the {self.choice(*_NOUNS)} {removed} in step {step + 1}"]
        if step == len(self.history) - 1:
            options += ["it", "it", f"the {self.choice(*_NOUNS)} you just {removed}"]
        if self._count() == PIECES - 1:
            options.append("the missing piece")
        bring = f"{self.choice('add', 'put', 'bring')} {self.choice(*options)} back"
        if self._undoes(action):
            return bring
        options = [f"in the {self.ordinal(place)} position", f"in place {self.number(place + 1)}"]
        if place == 0:
            options += ["on the far left", "at the start"]
        else:
            options.append(f"right after {self.name(place - 1)}")
        if place == self._count():
            options += ["on the far right", "at the end"]
        return f"{bring} {self.choice(*options)}"

    def _undoes(self, action: Action) -> bool:
        if action.slots != self.last.slots:
            return False
        if action.verb == "insert":
            return self._removal(action.value) == len(self.history) - 1
        return (self.last.verb, action.verb) in (("swap", "swap"), ("insert", "remove"))

    def _removal(self, piece: int) -> int:
        """The turn, from 0, in which an absent piece last left."""
        return max(step for step, turn in enumerate(self.history) if piece in turn.before)

    def name(self, place: int) -> str:
        return self.by_position(place, self._count(), self.choice(*_NOUNS))

    def _count(self) -> int:
        return int(np.count_nonzero(self.state))
