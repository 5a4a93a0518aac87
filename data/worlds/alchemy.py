"""Seven beakers of up to four coloured units, bottom first."""

from collections.abc import Sequence
from itertools import permutations, product

from worldstep.data.pictures import rows
from worldstep.data.pictures.drawing import Drawing, Glyph, place_numbers
from worldstep.data.pictures.picture import Picture
from worldstep.data.worlds.arrays import Array, namespace, pick, put
from worldstep.data.worlds.base import Action, Field, Moves, World
from worldstep.data.worlds.layout import Row, State

BEAKERS = 7
CAPACITY = 4
COLOURS = ("yellow", "green", "purple", "orange", "red", "brown")
BROWN = COLOURS.index("brown") + 1

_WORDS = {
    "".join(COLOURS[unit - 1][0] for unit in units) or "_": units + (0,) * (CAPACITY - level)
    for level in range(CAPACITY + 1)
    for units in product(range(1, len(COLOURS) + 1), repeat=level)
}


class Alchemy(World):
    name = "alchemy"
    fields = tuple(Field(f"unit {height + 1}", COLOURS) for height in range(CAPACITY))
    layout = Row(_WORDS, slots=BEAKERS)
    moves = (
        *(
            Action("drain", (b,), n + 1, str(n + 1))
            for b in range(BEAKERS)
            for n in range(CAPACITY)
        ),
        *(Action("pour", pair) for pair in permutations(range(BEAKERS), 2)),
        *(Action("mix", (beaker,)) for beaker in range(BEAKERS)),
    )
    example_state = "1:_ 2:g 3:ppp 4:oo 5:r 6:_ 7:yy"
    example_instructions = (
        "pour the green one into the last beaker",
        "mix it",
        "throw out one unit of purple",
    )
    description = (
        "Seven beakers stand in a row, and each holds up to four units of liquid. A beaker is "
        "written with one letter for each unit, from the bottom up, or as _ if it is empty: y is "
        "yellow, g green, p purple, o orange, r red and b brown. Draining takes units off the top. "
        "Pouring moves all of one beaker into another, top unit first. Mixing turns every unit of "
        "a beaker brown."
    )
    symmetries = (COLOURS[:-1],)

    def allows(self, state: Array, moves: Moves) -> Array:
        xp = namespace(state)
        levels = xp.sum(state > 0, axis=2)  # [batch, beakers]
        source = xp.take(levels, moves.first, axis=1)  # [batch, moves]
        target = xp.take(levels, moves.second, axis=1)
        return (source > 0) & (
            (moves.are("drain") & (source >= moves.value))
            | (moves.are("pour") & (source + target <= CAPACITY))
            | moves.are("mix")
        )

    def transition(self, state: Array, move: Moves) -> Array:
        xp = namespace(state)
        source, target = pick(state, move.first), pick(state, move.second)  # [batch, units]
        level = xp.sum(source > 0, axis=1)[:, None]
        height = xp.arange(CAPACITY)[None, :]

        # The source's top unit lands first, so pouring reverses the order.
        taken_from = level - 1 - (height - xp.sum(target > 0, axis=1)[:, None])
        landed = xp.take_along_axis(source, xp.clip(taken_from, 0, CAPACITY - 1), axis=1)
        filled = xp.where((target == 0) & (taken_from >= 0), landed, target)
        poured = put(put(state, move.second, filled), move.first, xp.zeros_like(source))

        drained = xp.where(height < level - move.value[:, None], source, 0)
        mixed = xp.where(source > 0, BROWN, source)
        alone = put(state, move.first, xp.where(move.are("mix")[:, None], mixed, drained))
        return xp.where(move.are("pour")[:, None, None], poured, alone)

    def draw(self, state: State) -> Drawing:
        def unit(value: int) -> list[Glyph]:
            colour = COLOURS[value - 1]
            inside = Glyph(colour[0] * 2, colour) if value else Glyph("  ")
            return [Glyph("│", "grey"), inside, Glyph("│", "grey")]

        levels = [[unit(value) for value in level] for level in state.T[::-1].tolist()]
        return [*levels, [[Glyph("╰──╯", "grey")]] * BEAKERS, place_numbers(BEAKERS)]

    def illustrate(self, state: State, earlier: Sequence[State] = ()) -> Picture:
        colours = [[COLOURS[unit - 1] for unit in units if unit] for units in state.tolist()]
        return rows.beakers(colours, CAPACITY)
