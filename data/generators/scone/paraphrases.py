"""Narrators with more ways of saying things, for episodes that are added to real training data."""

import re
from typing import ClassVar

import numpy as np

from worldstep.data.generators.scone.alchemy import AlchemyNarrator
from worldstep.data.generators.scone.impossible import IMPOSSIBLE
from worldstep.data.generators.scone.narrator import Narrator
from worldstep.data.generators.scone.scene import SceneNarrator
from worldstep.data.generators.scone.tangrams import TangramsNarrator
from worldstep.data.generators.scone.wording import expand
from worldstep.data.records.numerals import FORMS, LARGEST_SPELLED
from worldstep.data.worlds import alchemy, scene
from worldstep.data.worlds.base import END, Action

_OPENERS = ("and ", "and then ", "finally, ", "please ", "can you ", "could you ", "ok, ", "let's ")
_UNDO = (
    "((undo|undo|undo|reverse|revert) (that|that|it|this|the (last|previous) (step|move|action)"
    "|what you (|just) did)|undo|take that back|go back one step)"
)
_IMPOSSIBLE_SHARE, _VAIN_UNDO_SHARE = 0.2, 0.1
_SYNONYMS = {
    "purple": "violet lilac",
    "red": "crimson scarlet",
    "yellow": "golden gold",
    "middle": "center centre central",
    "leftmost": "left-most",
    "rightmost": "right-most",
}


class Paraphraser(Narrator):
    """Adds synonyms, other openings, other templates, undoing, and impossible turns."""

    most_turns: ClassVar[int]
    undo_shares: ClassVar[dict[str, float]] = {}  # by verb: how often it is undone, if it can be
    synonyms: ClassVar[dict[str, str]]  # each with its alternatives, where "_" is a space
    undoing: ClassVar[dict[str, str]]  # by the last action's verb, a template that takes it back

    def paraphrases(self, action: Action) -> list[str]:
        """Returns other wordings of an action that is about to be taken, if it has any."""
        return []

    def take_turn(self) -> tuple[str, Action]:
        """An impossible turn has the action END. It is no step, so the history leaves it out."""
        # After one undoing, it is unclear what another would mean.
        undid = len(self.history) > 1 and np.array_equal(self.history[-2].before, self.state)
        if self.chance(_IMPOSSIBLE_SHARE):
            text = expand(self.choice(*IMPOSSIBLE[self.world.name](self)), self.rng, {})
            text, action = self.opener() + text, self.world.actions[END]
        else:
            text, action = (not undid and self._undo()) or super().take_turn()
        opener = self.choice(*_OPENERS) if self.chance(0.15) else ""
        return opener + self.reworded(text, 0.2) + " please" * self.chance(0.02), action

    def reworded(self, text: str, share: float) -> str:
        """Replaces that share of the words that have synonyms."""
        known = _SYNONYMS | self.synonyms

        def synonym(word: re.Match[str]) -> str:
            others = known.get(word[0], "").split()
            return (
                self.choice(*others).replace("_", " ") if others and self.chance(share) else word[0]
            )

        return re.sub(r"\w+", synonym, text)

    def way_back(self, is_plain: bool) -> Action | None:
        """Returns the action that takes back the last one. `is_plain` is true for "undo"."""
        before = self.history[-1].before if self.history else None
        outcomes = self.outcomes().items()
        return next(
            (a for a, after in outcomes if before is not None and (after == before).all()), None
        )

    def _undo(self) -> tuple[str, Action] | None:
        """Now and then asks for the last step back, whether or not the rules allow that."""
        is_plain = self.last.verb not in self.undoing or self.chance(0.5)
        action = self.way_back(is_plain)
        share = self.undo_shares.get(self.last.verb, 0) if action else _VAIN_UNDO_SHARE
        if not self.chance(share):
            return None
        text = self.opener() + expand(
            _UNDO if is_plain else self.undoing[self.last.verb], self.rng, {}
        )
        if action is None:
            return text, self.world.actions[END]
        self.take(action, self.outcomes()[action])
        return text, action

    def describe(self, action: Action) -> str:
        others = self.paraphrases(action)
        if others and self.chance(0.45):
            return self.choice(*others)
        return super().describe(action)  # type: ignore[safe-super]

    def by_position(self, index: int, count: int, noun: str) -> str:
        from_right, options = count - 1 - index, []
        if from_right == 1:
            options += [f"the next to last {noun}"]
            options += [f"the {noun} {self.choice('before', 'beside')} the last one"]
        if from_right in (1, 2) and index:
            options += [f"the {self.ordinal(from_right)} {self.choice('to', 'from')} last {noun}"]
            options += [f"the {self.ordinal(from_right)} {noun} from the end"]
        if not (index and from_right):
            options += [f"the {noun} at the {'right' if index else 'left'} end"]
        if options and self.chance(0.3):
            return self.choice(*options)
        return super().by_position(index, count, noun)


class AlchemyParaphraser(Paraphraser, AlchemyNarrator):
    most_turns = 9
    undo_shares: ClassVar = {"pour": 0.5}
    undoing: ClassVar = {
        "end": "(put|pour) it back",
        "drain": "(put|put|add|bring) (it|that) back",
        "pour": "(put|put|move) (it|that) back (|||where it was|again)",
        "mix": "(put|change|turn) it back",
    }
    verb_weights: ClassVar = {"drain": 3.0, "pour": 5.0, "mix": 4.0}
    synonyms: ClassVar = {
        "beaker": "flask glass cup jar container vial tube",
        "chemical": "liquid fluid stuff solution",
        "dump": "discard ditch toss spill dispose_of tip_out",
        "pour": "tip transfer move put decant",
        "last": "final",
        "stir": "blend shake swirl combine mix_up stir_up",
    }

    def paraphrases(self, action: Action) -> list[str]:
        source, last = action.slots[0], self.last
        named, level = self._liquid(source), int(np.count_nonzero(self.state[source]))
        if action.verb == "mix":
            colours = " and ".join(alchemy.COLOURS[c - 1] for c in self._colours(source))
            alone = [self._colours(b) for b in range(alchemy.BEAKERS)].count(self._colours(source))
            return [f"stir {named} together", *[f"mix the {colours}"] * (alone == 1)]
        if action.verb == "drain":
            options = [f"dump {self.number(action.value)} from {named}"]
            if action.value == level:
                options += [f"empty {named}", f"dump {named}", f"pour {named} down the sink"]
            else:
                options += [f"leave only {self.number(level - action.value)} in {named}"]
            return options + ["do it again", "repeat that"] * 2 * (action == last)

        target = action.slots[1]
        into, units = self._liquid(target), f"{self.number(level)} unit{'s' * (level > 1)}"
        options = [f"pour {named} into {into}", f"pour {units} from {named} in {into}"]
        pour, of, to = (
            self.choice("pour", "add", "move"),
            self.choice("of", "from"),
            self.choice("into", "to"),
        )
        options += [f"{pour} {units} {of} {named} {to} {into}"] * 2
        if last.verb == "pour" and last.slots == (target, source):
            options += ["pour it back", "pour it all back"]
        options += [f"take {named} and pour it into {into}", f"top up {into} with {named}"]
        whole = self.choice("everything in", "everything from", "all of", "the contents of")
        options += [f"{self.choice('pour', 'pour', 'empty')} {whole} {named} into {into}"]
        if abs(target - source) == 1:
            side, order = ("left", "before") if target < source else ("right", "after")
            options += [f"pour {named} into the beaker to its {side}"]
            options += [f"pour {named} into the one {order} it"]
        rivals = [b for b in range(alchemy.BEAKERS) if self._colours(b) == self._colours(target)]
        distances = sorted(abs(b - source) for b in rivals if b != source)
        is_nearest = distances[0] == abs(target - source) != [*distances, 0][1]
        if len(self._colours(target)) == 1 and is_nearest and len(distances) > 1:
            colour = alchemy.COLOURS[self.state[target, 0] - 1]
            options += [f"pour {named} into the {self.choice('closest', 'nearest')} {colour}"] * 2
        if last.verb == "pour" and last.slots[1] == target:
            options += [f"same for {named}", f"do the same with {named}"] * 3
        return options

    def _liquid(self, beaker: int) -> str:
        """Names a beaker by what it holds, where that can be done."""
        colours, options = self._colours(beaker), [self.name(beaker)]
        alike = [b for b in range(alchemy.BEAKERS) if self._colours(b) == colours]
        name = " and ".join(alchemy.COLOURS[colour - 1] for colour in colours) or "empty"
        if len(alike) == 1:
            options += [f"the {name} beaker", *[name, f"the {name} chemical"] * bool(colours)]
        if len(colours) == 1:
            place = self.by_position(beaker, alchemy.BEAKERS, "beaker")
            options.append(f"the {name} chemical in {place}")
            if len(alike) > 1:
                options += [self.by_position(alike.index(beaker), len(alike), name)] * 2
        return self.choice(*options)


class SceneParaphraser(Paraphraser, SceneNarrator):
    most_turns = 14
    undo_shares: ClassVar = {"leave": 0.45, "move": 0.1, "appear": 0.1, "swap hats": 0.15}
    undoing: ClassVar = {
        "end": "((he|she) comes back|he (goes back|returns)|(put|bring) (him|it) back)",
        "leave": "((he|he|she) (comes back|comes back|returns|reappears)|(put|bring) "
        "(him|it) back)",
        "move": "((he|she) (comes back|goes back|returns)|(put|move|send) (him|it) back)",
        "swap hats": "((put|give) it back|(swap|put) (them|the hats) back)",
    }
    synonyms: ClassVar = {
        "man": "woman lady fellow dude character figure",
        "hat": "cap",
        "shirt": "top t-shirt outfit",
        "leaves": "vanishes departs goes_away goes_home walks_away is_gone",
        "appears": "arrives joins turns_up walks_in",
        "walks": "steps runs slides shifts heads",
    }

    def paraphrases(self, action: Action) -> list[str]:
        place = action.slots[0]
        if action.verb == "appear":
            return self._entrances(place, scene.COLOURS[action.value - 1])
        subject, named = self._person(place, "he"), self._person(place, "him")
        if action.verb == "leave":
            return [
                f"{self.choice('remove', 'get rid of', 'send away')} {named}",
                f"{subject} leaves",
            ]
        other = action.slots[1]
        if action.verb == "swap hats":
            pair = f"{named} and {self._person(other, 'him')}"
            return [f"swap the hats of {pair}", f"{pair} switch hats"]
        options = [f"{self.choice('move', 'put', 'send')} {named} {self._place(other, place)}"]
        options += [f"{subject} walks {where}" for where in self._near(other, place)]
        side, people = "left" if other < place else "right", self._people()
        for person in (person for person in people if (person - place) * (other - place) > 0):
            passed = self._person(person, "him")
            if abs(other - place) == 1:
                options += [f"{subject} walks {side} towards {passed} by one step"]
            elif other in (0, scene.PLACES - 1):
                options += [f"{subject} walks to the {side}, past {passed}, up to the {side} end"]
        if self.last.verb == "move" and self.last.slots == (2 * place - other, place):
            options += [f"{subject} moves again"] * 3
        return options

    def way_back(self, is_plain: bool) -> Action | None:
        """Someone who left can come back, though his hat cannot."""
        if is_plain or self.last.verb != "leave":
            return super().way_back(is_plain)
        shirt = self.history[-1].before[self.last.slots[0], 0]
        return next(a for a in self.outcomes() if (a.slots, a.value) == (self.last.slots, shirt))

    def _entrances(self, place: int, colour: str) -> list[str]:
        """These may say where before they say who."""
        people, alike = self._people(), (self.state[:, 0] == scene.COLOURS.index(colour) + 1).sum()
        which = self.choice("a", "another", f"a {self.ordinal(int(alike))}" if alike else "a new")
        dressed = f"{which} man {self.choice(f'in {colour}', f'with {colour} shirt')}"
        where = self.choice(self._place(place, None), *self._near(place, None))
        if len(people) == 2 and people[0] < place < people[1]:
            for person in set(people) & {place - 1, place + 1}:
                where = f"between these two and next to {self._person(person, 'him')}"
        return [
            f"add {dressed} {where}",
            f"{dressed} appears {where}",
            f"{where} appears {dressed}",
            f"a man appears {where}, and he is wearing {colour}",
        ]

    def _near(self, place: int, mover: int | None) -> list[str]:
        """Describes a place by the people near it."""
        options, others = [], [person for person in self._people() if person != mover]
        for person in others:
            named, side = self._person(person, "him"), "left" if place < person else "right"
            if abs(person - place) == 2:
                options.append(f"two spots to the {side} of {named}")
            if abs(person - place) != 1:
                continue
            if 2 * person - place in (-1, scene.PLACES, *self._people()):
                options.append(f"{self.choice('next to', 'beside')} {named}")
            if mover is not None and (mover < person) == (place < person):
                options.append(f"{'right' if mover < person else 'left'} up to {named}")
        return options


class TangramsParaphraser(Paraphraser, TangramsNarrator):
    most_turns = 26
    undo_shares: ClassVar = {"swap": 0.05, "remove": 0.1, "insert": 0.05}
    undoing: ClassVar = {"swap": "(put|move) them back"}
    synonyms: ClassVar = {
        "figure": "item image thing tile block",
        "delete": "erase drop discard eliminate ditch take_out throw_away",
        "switch": "flip interchange trade transpose",
        "last": "final",
        "add": "insert place",
    }

    def paraphrases(self, action: Action) -> list[str]:
        options = {"swap": self._swaps, "remove": self._removals, "insert": self._insertions}
        return options[action.verb](action)

    def _swaps(self, action: Action) -> list[str]:
        (first, second), last = action.slots, self._count() - 1
        left, right = self.name(first), self.name(second)
        options = [f"{left} and {right} switch places", f"switch {first + 1} and {second + 1}"]
        if second == first + 1:
            options += [f"switch {right} with the one {self.choice('before it', 'to its left')}"]
            options += [f"switch {left} with the one {self.choice('after it', 'to its right')}"]
            options += [f"move {left} one to the right", f"move {right} left by one"]
            options += ["switch the first two"] * (first == 0)
            options += ["switch the last two"] * (second == last)
        if (first, second) == (0, last):
            options += ["switch the two ends", "switch the front figure with the back figure"]
        if self.last.verb == "insert" and self.last.slots[0] in action.slots:
            options += [f"switch it with {left if self.last.slots[0] == second else right}"] * 4
        if action == self.last:  # SCONE's writers say "again", but others repeat themselves.
            places = [
                f"the {self.ordinal(first)}",
                "last" if second == last else self.ordinal(second),
            ]
            options += [f"swap {left} and {right}", f"swap {' and '.join(places)} figures"] * 8
        for step, turn in enumerate(self.history, 1):
            if turn.action == action:
                step_named = self._step(step)
                options += [f"undo {step_named}", f"repeat {step_named}", f"do {step_named} again"]
                options += [f"switch the ones from {step_named} back"]
        return options

    def _removals(self, action: Action) -> list[str]:
        place, last = action.slots[0], self.last
        options = [f"delete figure {self.number(place + 1)}", f"delete {self.name(place)}"]
        if last.verb == "remove" and last.slots[0] - place in (0, 1):
            options += [f"delete the one {'after' if last.slots[0] == place else 'before'} it"] * 2
        for step, turn in enumerate(self.history, 1):
            if turn.action.verb == "insert" and turn.action.value == self.state[place, 0]:
                options += [f"delete the figure added in {self._step(step)}"]
        return options

    def _insertions(self, action: Action) -> list[str]:
        turn, place = self._removal(action.value), action.slots[0]
        step, was = self._step(turn + 1), self.history[turn].action.slots[0]
        piece = self.choice(f"the figure from {step}", f"the figure we took out in {step}")
        options = [f"add {piece} back as the {self.ordinal(place)} one"]
        if place == was:
            options += [f"undo {step}", f"add {piece} back", f"add {piece} back where it was"]
        if abs(place - was) == 1 and turn == len(self.history) - 1:
            side = "left" if place < was else "right"
            options += [f"add it back one place {side} of where it was"]
        if place < self._count():
            options += [f"add {piece} {self.choice('before', 'to the left of')} {self.name(place)}"]
        options += [f"add {piece} at the front"] * (place == 0)
        return options + [self._in_two_clauses(piece, turn, place) for _ in options]

    def _in_two_clauses(self, piece: str, turn: int, place: int) -> str:
        """One insertion that reads like two steps, which the segmenter must leave whole."""
        places = [f"in (|the) {self.ordinal(place)} (|position|place|spot)"]
        places += ["(in front|at the (start|beginning))"] * (place == 0)
        places += ["at the end"] * (place == self._count())
        if place > 0:
            places += [f"after {self.name(place - 1)}"]
        if 0 < place < self._count():
            places += [f"between the {self.ordinal(place - 1)} and {self.ordinal(place)} figures"]
        if turn == len(self.history) - 1:
            piece = "(it|it|the (deleted|removed) figure)"
        back = f"(add|bring|put) {piece} back(,| and|, and|, but) (put|place|insert) it"
        return expand(f"{back} {self.choice(*places)}", self.rng, {})

    def _step(self, step: int) -> str:
        form = self.rng.choices(range(len(FORMS)), (2, 1, 5, 1))[0]
        word = FORMS[form][step - 1] if step <= LARGEST_SPELLED else f"{step}{'th' * (form % 2)}"
        return f"the {word} step" if form % 2 else f"step {word}"


PARAPHRASERS: dict[str, type[Paraphraser]] = {
    "alchemy": AlchemyParaphraser,
    "scene": SceneParaphraser,
    "tangrams": TangramsParaphraser,
}
