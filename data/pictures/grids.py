"""Pictures of gSCAN's and ReaSCAN's grids: objects, boxes, the agent and the path that it took."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from worldstep.data.pictures.picture import (
    FAINT,
    INK,
    PAPER,
    Picture,
    Place,
    initial,
    label,
    paint,
    tag,
)
from worldstep.data.worlds.gscan import AGENT, COLOUR, COLOURS, EFFORT, HEADING, SHAPE, SHAPES, SIZE
from worldstep.data.worlds.layout import State

_CELL, _MARGIN = 56, 18
_MIDDLE = _CELL / 2
_BOX = EFFORT + 1  # where a box's fields start, in a world that has them


def grid(state: State, earlier: Sequence[State]) -> Picture:
    side = math.isqrt(len(state))
    length = side * _CELL

    def corner(cell: int) -> tuple[int, int]:
        return _MARGIN + cell % side * _CELL, _MARGIN + cell // side * _CELL

    lines = range(_MARGIN, _MARGIN + length + 1, _CELL)
    ruling = "".join(f"M{at} {_MARGIN}v{length}M{_MARGIN} {at}h{length}" for at in lines)
    numbers = [
        label(str(number), *point, 11, "#64748b")
        for number, at in enumerate(lines[:-1])
        for point in ((at + _MIDDLE, _MARGIN / 2), (_MARGIN / 2, at + _MIDDLE))
    ]
    backdrop = [tag("path", d=ruling, stroke=FAINT) + "".join(numbers)]
    walked = [corner(int(each[:, AGENT].argmax())) for each in (*earlier, state)]
    for (x, y), (to_x, to_y) in dict.fromkeys(
        step for step in pairwise(walked) if step[0] != step[1]
    ):
        step = f"M{x + _MIDDLE:g} {y + _MIDDLE:g}l{to_x - x} {to_y - y}"
        backdrop += [tag("path", d=step, stroke="#64748b", stroke_width=3, stroke_dasharray="4 4")]

    def places(cells: State, draw: Callable[[list[int]], str]) -> list[Place]:
        filled = np.flatnonzero(cells).tolist()
        return [Place(*corner(cell), _CELL, _CELL, draw(state[cell].tolist())) for cell in filled]

    boxes = places(state[:, _BOX + SIZE], _box) if state.shape[1] > 2 * _BOX else []
    things = [*boxes, *places(state[:, SIZE], _object), *places(state[:, AGENT], _agent)]
    return Picture(_MARGIN + length + 2, _MARGIN + length + 2, backdrop, things)


def _object(cell: list[int]) -> str:
    colour, shape, half = COLOURS[cell[COLOUR] - 1], SHAPES[cell[SHAPE] - 1], 7 + 4.5 * cell[SIZE]
    fill, edge = paint(colour), _MIDDLE - half
    if shape == "circle":
        body = tag("circle", cx=_MIDDLE, cy=_MIDDLE, r=half, fill=fill, stroke=INK)
    elif shape == "square":
        body = tag("rect", x=edge, y=edge, width=2 * half, height=2 * half, fill=fill, stroke=INK)
    else:
        across, rim = 0.5 * half + 3, 0.22 * half
        tall, arc = 2 * (half - rim), f"a{across:g} {rim:g} 0 0 0 {2 * across:g} 0"
        body = tag(
            "path",
            d=f"M{_MIDDLE - across:g} {edge + rim:g}v{tall:g}{arc}v{-tall:g}",
            fill=fill,
            stroke=INK,
        )
        body += tag("ellipse", cx=_MIDDLE, cy=edge + rim, rx=across, ry=rim, fill=fill, stroke=INK)
    return body + initial(colour, _MIDDLE, _MIDDLE + 1, 11, str(cell[SIZE]) + "+" * cell[EFFORT])


def _box(cell: list[int]) -> str:
    colour, size = COLOURS[cell[_BOX + COLOUR] - 1], cell[_BOX + SIZE]
    inset, fill = 5 - size, paint(colour)  # so that boxes that share a side both show
    side = size * _CELL - 2 * inset
    frame = {"x": inset, "y": inset, "width": side, "height": side, "stroke_width": 2.5}
    outline = tag("rect", fill=fill, fill_opacity=0.08, stroke=fill, **frame)
    tab = tag("rect", x=inset, y=inset, width=18, height=12, fill=fill)
    return outline + tab + initial(colour, inset + 9, inset + 6, 9, str(size))


def _agent(cell: list[int]) -> str:
    """An arrowhead. On an object it stands at the cell's edge, so that both show."""
    turned = f"translate({_MIDDLE:g} {_MIDDLE:g})rotate({90 * (cell[HEADING] - 1)})"
    placed = turned + "translate(19)scale(.65)" * bool(cell[SIZE])
    return tag(
        "path",
        d="M16 0L-12 13-6 0-12-13z",
        fill=INK,
        stroke=PAPER,
        stroke_width=2,
        transform=placed,
    )
