"""Words Alchemy actions."""

from typing import ClassVar

import numpy as np

from worldstep.data.generators.scone.narrator import Narrator
from worldstep.data.worlds.alchemy import BEAKERS, BROWN, CAPACITY, COLOURS
from worldstep.data.worlds.base import Action
from worldstep.data.worlds.layout import State

_DRAIN = ("throw out", "drain", "remove", "dump", "get rid of")
_FRACTIONS = {(1, 2): "half", (2, 4): "half", (1, 3): "a third", (2, 3): "two thirds"}


class AlchemyNarrator(Narrator):
    verb_weights: ClassVar = {"drain": 4.0, "pour": 4.0, "mix": 4.0}

    def first_state(self) -> State:
        state = np.zeros((BEAKERS, CAPACITY), np.int32)
        for beaker in self.rng.sample(range(BEAKERS), self.rng.randint(4, BEAKERS)):
            state[beaker, : self.rng.choice((1, 1, 2, 3, 4))] = self.rng.randrange(1, BROWN)
        return state

    def is_natural(self, action: Action) -> bool:
        if action.verb == "mix":
            return len(self._colours(action.slots[0])) > 1
        # Nothing refills a beaker, so long episodes keep a unit to go on pouring.
        return action.verb != "drain" or action.value < np.count_nonzero(self.state)

    def follows_on(self, action: Action) -> bool:
        return self._focus() in action.slots

    def describe(self, action: Action) -> str:
        beaker = self.name(action.slots[0])
        if action.verb == "mix":
            return self.choice(f"mix {beaker}", f"stir {beaker}", f"{beaker} turns brown")
        if action.verb == "drain":
            return self._drain(action, beaker)
        if self.last.verb == "pour" and self.last.slots[1] == action.slots[1] and self.chance(0.6):
            return self.choice(f"add {beaker} too", f"pour in {beaker} as well")
        target = self.name(action.slots[1])
        return self.choice(
            f"pour {beaker} into {target}",
            f"add {beaker} to {target}",
            f"empty {beaker} into {target}",
            f"into {target}, pour {beaker}",
        )

    def _drain(self, action: Action, beaker: str) -> str:
        verb, amount = self.choice(*_DRAIN), self.number(action.value)
        level = int(np.count_nonzero(self.state[action.slots[0]]))
        if self.last.verb == "drain" and self.chance(0.7):
            if self.last.slots == action.slots:
                rest = action.value == level and self.chance(0.5)
                return f"{verb} the rest" if rest else f"{verb} {amount} more"
            if self.last.value == action.value:
                return self.choice(
                    f"{verb} as much from {beaker}", f"the same amount from {beaker}"
                )
        if action.value == level and self.chance(0.8):
            return self.choice(f"{verb} {beaker}", f"{verb} everything in {beaker}")
        if (action.value, level) in _FRACTIONS and self.chance(0.3):
            return f"{verb} {_FRACTIONS[action.value, level]} of {beaker}"
        units = self.choice("unit", "part") + "s" * (action.value > 1)
        return f"{verb} {amount} {units} {self.choice('of', 'from')} {beaker}"

    def name(self, beaker: int) -> str:
        if beaker == self._focus() and self.chance(0.75):
            return self.choice("it", "it", "that one", "that beaker")
        noun, colours = self.choice("beaker", "beaker", "one"), self._colours(beaker)
        if len(colours) == 1 and self.chance(0.5):
            alike = [other for other in range(BEAKERS) if self._colours(other) == colours]
            named = f"{COLOURS[min(colours) - 1]} {noun}"
            if len(alike) == 1:
                return f"the {named}"
            return self.by_position(alike.index(beaker), len(alike), named)
        if self.chance(0.15):
            return f"beaker {self.number(beaker + 1)}"
        return self.by_position(beaker, BEAKERS, noun)

    def _focus(self) -> int | None:
        """What "it" means: the beaker last drained, mixed or poured into."""
        return self.last.slots[-1] if self.last.slots else None

    def _colours(self, beaker: int) -> set[int]:
        return set(self.state[beaker].tolist()) - {0}
