"""gSCAN's world with boxes, which never move and never obstruct (Wu et al., 2021)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from worldstep.data.pictures.drawing import Drawing, Glyph
from worldstep.data.pictures.picture import Picture
from worldstep.data.worlds.arrays import Array, namespace
from worldstep.data.worlds.base import Field
from worldstep.data.worlds.gscan import (
    AGENT,
    COLOUR,
    COLOURS,
    SHAPE,
    SHAPES,
    SIZE,
    SIZES,
    Gscan,
    grid_picture,
    things_in,
)
from worldstep.data.worlds.layout import Grid, State

BOX = "box"

_SOLID = tuple(
    Field("shape", (*SHAPES, BOX)) if index == SHAPE else field
    for index, field in enumerate(Gscan.fields[:AGENT])
)
_NOTHING, _BOX_LAYER = (0,) * len(_SOLID), len(_SOLID)
_WORDS = {word: (*contents, *_NOTHING) for word, contents in Gscan.layout.words.items()} | {
    f"{colour},{BOX},{size}": (*_NOTHING, size, len(SHAPES) + 1, c + 1, 0)
    for size, (c, colour) in product(SIZES, enumerate(COLOURS))
}


class Reascan(Gscan):
    """A box of size s is stored in its north-west corner, and covers s by s cells."""

    name = "reascan"
    fields = (
        *_SOLID,
        *(replace(field, name=f"box {field.name}") for field in _SOLID),
        *Gscan.fields[AGENT:],
    )
    layout = Grid(_WORDS, layers=2)
    example_state = (
        "grid:6 agent:0,0,east 0,4:yellow,box,2 1,1:green,circle,2 1,4:red,square,1 "
        "3,2:blue,box,3 4,0:blue,circle,3 4,3:red,square,2 5,5:yellow,cylinder,4"
    )
    example_instructions = (
        "walk to the circle that is in the same row as a red square that is inside of a big box",
        "push the cylinder that is in the same color as a box",
    )
    description = (
        f"{Gscan.description} A box is written in its top left cell, and covers as many rows and "
        "columns as its size. It never moves, and is never in the way."
    )
    phrases = ()

    def valid(self, state: Array) -> Array:
        """Every box must lie wholly on the grid."""
        xp = namespace(state)
        slots = xp.shape(state)[1]
        side, _ = self.layout.extent(slots)
        cell, size = xp.arange(slots)[None, :], state[:, :, _BOX_LAYER + SIZE]
        return xp.all((cell // side + size <= side) & (cell % side + size <= side), axis=1)

    def draw(self, state: State) -> Drawing:
        """A box's two sides are drawn in its colour, with that colour's initial at its corner."""
        side, drawing = math.isqrt(len(state)), super().draw(state)
        edges = [[[Glyph("  "), Glyph(" ")] for _ in range(side)] for _ in range(side)]
        sizes = state[:, _BOX_LAYER + SIZE]
        # Small boxes are drawn last, so that a large one does not hide them.
        for corner in sorted(np.flatnonzero(sizes).tolist(), key=lambda cell: -sizes[cell]):
            (top, left), size = divmod(corner, side), int(sizes[corner])
            colour = COLOURS[state[corner, _BOX_LAYER + COLOUR] - 1]
            for row in range(size):
                start, end = _SIDES[row == 0, row == size - 1]
                if not (row and edges[top + row][left][0].text[0] != " "):  # another box's label
                    edges[top + row][left][0] = Glyph((" " if row else colour[0]) + start, colour)
                edges[top + row][left + size - 1][1] = Glyph(end, colour)
        return [
            [[before, *cell, after] for cell, (before, after) in zip(*row, strict=True)]
            for row in zip(drawing, edges, strict=True)
        ]

    def illustrate(self, state: State, earlier: Sequence[State] = ()) -> Picture:
        return grid_picture(state, earlier, things_in(state[:, _BOX_LAYER:], (*SHAPES, BOX)))


# The two ends of a box's row, by whether it is the first and whether it is the last.
_SIDES = {
    (True, True): ("[", "]"),
    (True, False): ("┌", "┐"),
    (False, False): ("│", "│"),
    (False, True): ("└", "┘"),
}
