"""Instructions that are well formed, but that the narrator's present state rules out.

Each function returns templates for `expand`, one for each kind that the state offers.
"""

from collections.abc import Callable

import numpy as np

from worldstep.data.generators.scone.narrator import Narrator
from worldstep.data.worlds import alchemy, scene, tangrams

_DRAIN = "(drain|drain|empty|dump|throw out|pour out|remove|throw away)"
_POUR = "(pour|pour|pour|add|move|transfer|(pour|empty) (everything (in|from)|all of))"
_MAN = "(man|man|person|guy|woman)"
_REMOVE, _SWAP = "(remove|delete|take away|get rid of)", "(swap|switch|exchange)"
_FIGURE = "(figure|piece|object|one|shape)"


def in_alchemy(narrator: Narrator) -> list[str]:
    rng, name, levels = narrator.rng, narrator.name, np.count_nonzero(narrator.state, axis=1)
    beakers = rng.sample(range(alchemy.BEAKERS), alchemy.BEAKERS)
    filled = next(beaker for beaker in beakers if levels[beaker])
    level, others = int(levels[filled]), [beaker for beaker in beakers if beaker != filled]

    def used(missing: str) -> str:
        return (
            f"({_DRAIN} {missing}|{_DRAIN} {missing}|{_DRAIN} (one unit|two units|half) (of|from) "
            f"{missing}|(mix|stir|stir) {missing}|{_POUR} {missing} (into|to) {name(filled)})"
        )

    def units(count: int) -> str:
        return f"{narrator.number(count)} (unit|unit|part){'s' * (count > 1)}"

    absent = [f"the {narrator.ordinal(rng.randint(7, 9))} beaker", "beaker (8|9|10|eight|12)"]
    colours = [c for value, c in enumerate(alchemy.COLOURS, 1) if value not in narrator.state]
    absent = [rng.choice(absent), *(f"the {c} (one|beaker|chemical|liquid)" for c in colours)]
    found = [
        used(rng.choice(absent)),
        f"{_POUR} {name(filled)} (into|to) {rng.choice(absent)}",
        f"{_DRAIN} {units(level + rng.choice((1, 1, 2, 3)))} (of|from) {name(filled)}",
    ]
    for empty in [beaker for beaker in beakers if not levels[beaker]][:1]:
        found += [used(narrator.by_position(empty, alchemy.BEAKERS, "beaker"))] * 2
        found += [used(f"beaker {narrator.number(empty + 1)}")] * narrator.chance(0.5)
    for full in [beaker for beaker in others if levels[beaker] + level > alchemy.CAPACITY][:1]:
        found += [f"{_POUR} {name(filled)} (into|to) {name(full)}"] * 2
    # A beaker is poured whole or not at all.
    amounts = [units(count) for count in range(1, level)] or [units(2)]
    part = rng.choice([*amounts, *amounts, *["(half|some|a bit)"] * (level > 1)])
    found += [f"{_POUR} {part} (of|from) {name(filled)} (into|to|in) {name(others[0])}"] * 2
    return found + [used("it")] * (not narrator.history)


def in_scene(narrator: Narrator) -> list[str]:
    rng, name, state = narrator.rng, narrator.name, narrator.state
    people = [place for place in rng.sample(range(scene.PLACES), scene.PLACES) if state[place, 0]]
    colour = f"({'|'.join(scene.COLOURS)})"
    newcomer = f"a {_MAN} (in {colour}|in a {colour} shirt) (appears|enters|shows up)"
    found = [
        f"{newcomer} (in|at) (spot|position|place) (11|12|15|eleven)",
        f"a {_MAN} (in {colour} with a|in a {colour} shirt and) {colour} hat (appears|enters) "
        "on the (|far) (left|right)",
    ][rng.randrange(2) :][:1]
    worn = [f"in {c}" for value, c in enumerate(scene.COLOURS, 1) if value not in state]
    worn += [
        f"in (a|the) {c} shirt" for v, c in enumerate(scene.COLOURS, 1) if v not in state[:, 0]
    ]
    worn += [f"with the {c} hat" for v, c in enumerate(scene.COLOURS, 1) if v not in state[:, 1]]
    beyond = f"the {narrator.ordinal(min(9, len(people) + rng.randrange(2)))} {_MAN}"
    nobody = f"the {_MAN} {rng.choice(worn)}" if worn and narrator.chance(0.9) else beyond
    found += [
        f"{nobody} (leaves|disappears|exits|moves (|one step) (to the|) (left|right)"
        "|moves to the far (left|right))",
        f"(remove {nobody}|{newcomer} to the (left|right) of {nobody})",
    ]
    if not people:
        return found
    first, last = people[0], people[-1]
    found += [
        f"({name(first)} (swaps|trades) hats with {nobody}|{nobody} gives his hat to {name(first)}"
        f"|{name(first)} moves to the (left|right) of {nobody})",
        f"{newcomer} in {narrator.by_position(first, scene.PLACES, 'spot')}",
    ]
    for side, step, end in (("left", -1, 0), ("right", 1, scene.PLACES - 1)):
        arrives = f"({newcomer}|{name(first)} moves)" if first != end else newcomer
        if state[end, 0]:
            found += [f"{arrives} (on|at|to) the (far {side}|{side} end)"]
        for person in people[:2]:
            for count in (1, rng.randint(2, 4)):
                place = person + step * count
                if 0 <= place < scene.PLACES and not state[place, 0]:
                    continue
                steps = f"{narrator.number(count)} (step|space|spot){'s' * (count > 1)} (to the|)"
                found += [f"{name(person)} (moves|walks) {steps} {side}"]
                if count == 1:
                    found += [
                        f"({newcomer} (|just) to the {side} of {name(person)}"
                        f"|{name(person)} (moves|takes a step) {side})"
                    ]
    if first != last and not (state[first, 1] or state[last, 1]):
        found += [f"{name(first)} (gives his hat to|takes the hat from) {name(last)}"]
    return found


def in_tangrams(narrator: Narrator) -> list[str]:
    rng, count = narrator.rng, int(np.count_nonzero(narrator.state))
    beyond = count + rng.choice((0, 0, 0, 1, 2))
    place = narrator.ordinal(beyond)
    absent = (
        f"(the {place} {_FIGURE}|the {place} {_FIGURE}|(figure|piece) {beyond + 1}"
        f"|the {_FIGURE} in (the {place} (place|position)|position {beyond + 1}))"
    )
    step = f"step {len(narrator.history) + rng.choice((2, 2, 3, 5))}"
    found = [
        f"{_REMOVE} {absent}",
        f"{_SWAP} ({narrator.something()} (and|with) {absent}|{absent} and {narrator.something()}"
        f"|the (first|second) and {narrator.ordinal(beyond)} (|figures))",
        f"((repeat|redo|undo) (|what you did in|the move from) {step}|do {step} again"
        f"|(add|put) back the {_FIGURE} (from|removed in) {step})",
    ]
    if count == tangrams.PIECES:
        found += [f"(add|put|bring) (it|the missing {_FIGURE}) back (||at the (start|end))"]
    else:
        found += [f"(add|put) it back in the {narrator.ordinal(beyond + 1)} (place|position)"]
    if not narrator.history:
        found += [f"({_SWAP} them (back|again)|do (it|that) again|repeat that)"]
    if count < 2:
        found += [f"{_SWAP} the (first|last) two"]
    return found + [f"{_REMOVE} the (first|last|middle) {_FIGURE}"] * 2 * (count == 0)


IMPOSSIBLE: dict[str, Callable[[Narrator], list[str]]] = {
    "alchemy": in_alchemy,
    "scene": in_scene,
    "tangrams": in_tangrams,
}
