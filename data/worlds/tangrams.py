"""Up to five distinct pieces in a row."""

from collections.abc import Sequence
from itertools import combinations

from worldstep.data.pictures import rows
from worldstep.data.pictures.drawing import Drawing, Glyph, place_numbers
from worldstep.data.pictures.picture import Picture
from worldstep.data.worlds.arrays import Array, namespace
from worldstep.data.worlds.base import Action, Field, Moves, World
from worldstep.data.worlds.layout import Row, State

PIECES = 5
_NAMES = tuple(f"piece{piece}" for piece in range(PIECES))
_LOOKS = (("▲", "red"), ("■", "blue"), ("◆", "green"), ("●", "orange"), ("▼", "purple"))

# The official files number the pieces; the JSON release letters them.
_WORDS = {word: (i + 1,) for words in ("01234", "abcde") for i, word in enumerate(words)}


class Tangrams(World):
    name = "tangrams"
    fields = (Field("piece", _NAMES, spoken=("zero", "one", "two", "three", "four")),)
    layout = Row(_WORDS, slots=PIECES)
    moves = (
        *(Action("remove", (place,)) for place in range(PIECES)),
        *(Action("swap", pair) for pair in combinations(range(PIECES), 2)),
        *(
            Action("insert", (place,), piece + 1, str(piece), "piece")
            for place in range(PIECES)
            for piece in range(PIECES)
        ),
    )
    example_state = "1:0 2:1 3:2 4:3 5:4"
    example_instructions = (
        "remove the second figure",
        "swap the first and last figures",
        "put back the one from step 1, in the middle",
    )
    description = (
        "Up to five different figures, named 0 to 4, stand in a row without gaps. A figure can be "
        "removed, and those after it then move up. Two figures can be swapped. A figure that was "
        "removed can be inserted at any place."
    )
    symmetries = (_NAMES,)

    def valid(self, state: Array) -> Array:
        xp = namespace(state)
        copies = xp.sum(state == xp.arange(1, PIECES + 1), axis=1)  # [batch, pieces]
        gaps = (state[:, :-1, 0] == 0) & (state[:, 1:, 0] > 0)
        return xp.all(copies <= 1, axis=1) & ~xp.any(gaps, axis=1)

    def allows(self, state: Array, moves: Moves) -> Array:
        xp = namespace(state)
        count = xp.sum(state[:, :, 0] > 0, axis=1)[:, None]
        present = xp.any(state == moves.value, axis=1)  # [batch, moves]
        return (
            (moves.are("remove") & (moves.first < count))
            | (moves.are("swap") & (moves.second < count))
            | (moves.are("insert") & (moves.first <= count) & ~present)
        )

    def transition(self, state: Array, move: Moves) -> Array:
        xp = namespace(state)
        row, place = state[:, :, 0], xp.arange(PIECES)[None, :]
        first, second = move.first[:, None], move.second[:, None]
        blank = xp.zeros_like(row[:, :1])

        removed = xp.where(place < first, row, xp.concatenate([row[:, 1:], blank], axis=1))
        shifted = xp.where(place < first, row, xp.concatenate([blank, row[:, :-1]], axis=1))
        inserted = xp.where(place == first, move.value[:, None], shifted)
        origin = xp.where(place == first, second, xp.where(place == second, first, place))
        swapped = xp.take_along_axis(row, origin, axis=1)

        after = xp.where(move.are("insert")[:, None], inserted, swapped)
        return xp.where(move.are("remove")[:, None], removed, after)[:, :, None]

    def draw(self, state: State) -> Drawing:
        pieces = [value - 1 for value in state[:, 0].tolist() if value]
        if not pieces:
            return [[[Glyph("(no pieces)", "grey")]]]
        return [
            [[Glyph(*_LOOKS[piece])] for piece in pieces],
            place_numbers(len(pieces)),
        ]

    def illustrate(self, state: State, earlier: Sequence[State] = ()) -> Picture:
        return rows.figures(state[:, 0].tolist())
