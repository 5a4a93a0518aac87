"""Words Scene actions. Left and right are the viewer's."""

from typing import ClassVar

import numpy as np

from worldstep.data.generators.scone.narrator import Narrator
from worldstep.data.worlds.base import Action
from worldstep.data.worlds.layout import State
from worldstep.data.worlds.scene import COLOURS, PLACES

_NOUNS = ("man", "person", "guy")
_CROWD = 5


def _a(words: str) -> str:
    return f"an {words}" if words[0] in "aeiou" else f"a {words}"


class SceneNarrator(Narrator):
    verb_weights: ClassVar = {"appear": 3.0, "leave": 1.5, "move": 4.0, "swap hats": 2.0}

    def first_state(self) -> State:
        state = np.zeros((PLACES, 2), np.int32)
        for place in self.rng.sample(range(PLACES), self.rng.randint(1, 3)):
            state[place] = self.rng.randint(1, len(COLOURS)), self.rng.randint(0, len(COLOURS))
        return state

    def is_natural(self, action: Action) -> bool:
        return action.verb != "appear" or len(self._people()) < _CROWD

    def follows_on(self, action: Action) -> bool:
        if action.verb == "appear":
            return action.slots[0] in (self._vacated(), *self._beside(self._focus()))
        return self._focus() in action.slots or action == self.last

    def describe(self, action: Action) -> str:
        if action.verb == "appear":
            return self._appear(action)
        if action.verb == "move":
            return self._move(*action.slots)
        if action.verb == "swap hats":
            return self._swap(action)
        leaves = self.choice("leaves", "disappears", "walks off", "exits the stage")
        person = self._person(action.slots[0], "he")
        if self.last.verb == "leave" and self.chance(0.6):
            return f"so does {person}"
        return f"{person} {leaves}"

    def _appear(self, action: Action) -> str:
        colour, place = COLOURS[action.value - 1], self._place(action.slots[0], None)
        if self.last.verb == "appear" and self.chance(0.4):
            same = self.last.value == action.value
            return f"another like him {place}" if same else f"one in {colour} {place}"
        dressed = self.choice(f"in {colour}", f"in {_a(colour)} shirt", f"wearing {colour}")
        enters = self.choice("appears", "enters", "shows up", "comes in and stands")
        return f"a {self.choice(*_NOUNS)} {dressed} {enters} {place}"

    def _move(self, start: int, end: int) -> str:
        person, moves = self._person(start, "he"), self.choice("moves", "walks", "goes")
        if self.last.verb == "move" and self.last.slots[1] == start and self.chance(0.7):
            if self.last.slots[0] == end:
                return self.choice(f"{person} {moves} back", f"{person} returns to where he was")
            if start - self.last.slots[0] == end - start:
                return f"{person} does that again"
        if abs(end - start) <= 3 and self.chance(0.6):
            steps = self.choice("step", "space", "spot") + "s" * (abs(end - start) > 1)
            side = "left" if end < start else "right"
            return f"{person} {moves} {self.number(abs(end - start))} {steps} to the {side}"
        return f"{person} {moves} and stands {self._place(end, start)}"

    def _swap(self, action: Action) -> str:
        swap = self.choice("swap", "trade", "exchange")
        if action == self.last:
            return self.choice(f"they {swap} back", f"they {swap} hats again")
        first, second = self.rng.sample(action.slots, 2)
        subject, other = self._person(first, "he"), self._person(second, "him")
        if not self.state[second, 1]:
            return f"{subject} {self.choice('gives', 'hands')} his hat to {other}"
        if not self.state[first, 1]:
            return f"{subject} takes the hat from {other}"
        return f"{subject} {swap}s hats with {other}"

    def name(self, place: int) -> str:
        return self._person(place, self.choice("he", "him"))

    def _person(self, place: int, pronoun: str) -> str:
        if place == self._focus() and self.chance(0.8):
            return pronoun
        people, noun = self._people(), self.choice(*_NOUNS)
        shirt, hat = self.state[place].tolist()
        shirt_words = self.choice(COLOURS[shirt - 1], f"the {COLOURS[shirt - 1]} shirt")
        hat_words = f"the {COLOURS[hat - 1]} hat" if hat else "no hat"
        same = self.state[people] == self.state[place]  # [people, 2]
        options = [f"the {noun} in {shirt_words}"] * 2 if same[:, 0].sum() == 1 else []
        if same[:, 1].sum() == 1:
            options.append(f"the {noun} with {hat_words}")
        if same.all(axis=1).sum() == 1:
            options.append(f"the {noun} in {shirt_words} with {hat_words}")
        if len(people) > 1:
            options.append(self.by_position(people.index(place), len(people), noun))
        return self.choice(*options)

    def _place(self, place: int, mover: int | None) -> str:
        options = []
        if place in (0, PLACES - 1):
            side = "left" if place == 0 else "right"
            options += [f"on the far {side}", f"at the {side} end"]
        for neighbour in set(self._beside(place)) & set(self._people()) - {mover}:
            side = "left" if place < neighbour else "right"
            options += [f"just to the {side} of {self._person(neighbour, 'him')}"] * 2
        if place == self._vacated():
            options += ["in the spot that was just vacated", "in the place just left empty"]
        if options and self.chance(0.9):
            return self.choice(*options)
        return "in " + self.by_position(place, PLACES, self.choice("spot", "position", "place"))

    def _people(self) -> list[int]:
        return [int(place) for place in np.flatnonzero(self.state[:, 0])]

    def _focus(self) -> int | None:
        """Who "he" is: the person who just appeared or moved."""
        return self.last.slots[-1] if self.last.verb in ("appear", "move") else None

    def _vacated(self) -> int | None:
        return self.last.slots[0] if self.last.verb in ("leave", "move") else None

    @staticmethod
    def _beside(place: int | None) -> tuple[int, ...]:
        return () if place is None else (place - 1, place + 1)
