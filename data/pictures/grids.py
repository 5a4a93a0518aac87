"""Pictures of gSCAN's and ReaSCAN's grids: objects, boxes, the agent and the path that it took."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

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

_CELL, _MARGIN = 56, 18
_MIDDLE = _CELL / 2


class Thing(NamedTuple):
    """An object or a box. Cells are counted in row order."""

    cell: int
    colour: str
    shape: str
    size: int
    effort: int


def grid(
    side: int, objects: list[Thing], boxes: list[Thing], path: Sequence[int], heading: int
) -> Picture:
    """`path` ends at the agent's cell, and `heading` counts right turns from east."""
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
    walked = [corner(cell) for cell in path]
    for (x, y), (to_x, to_y) in dict.fromkeys(
        step for step in pairwise(walked) if step[0] != step[1]
    ):
        step = f"M{x + _MIDDLE:g} {y + _MIDDLE:g}l{to_x - x} {to_y - y}"
        backdrop += [tag("path", d=step, stroke="#64748b", stroke_width=3, stroke_dasharray="4 4")]

    def places(things: list[Thing], draw: Callable[[Thing], str]) -> list[Place]:
        return [Place(*corner(thing.cell), _CELL, _CELL, draw(thing)) for thing in things]

    agent = _agent(heading, any(thing.cell == path[-1] for thing in objects))
    things = [
        *places(boxes, _box),
        *places(objects, _object),
        Place(*walked[-1], _CELL, _CELL, agent),
    ]
    return Picture(_MARGIN + length + 2, _MARGIN + length + 2, backdrop, things)


def _object(thing: Thing) -> str:
    colour, shape, half = thing.colour, thing.shape, 7 + 4.5 * thing.size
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
    return body + initial(colour, _MIDDLE, _MIDDLE + 1, 11, str(thing.size) + "+" * thing.effort)


def _box(box: Thing) -> str:
    colour, size = box.colour, box.size
    inset, fill = 5 - size, paint(colour)  # so that boxes that share a side both show
    side = size * _CELL - 2 * inset
    frame = {"x": inset, "y": inset, "width": side, "height": side, "stroke_width": 2.5}
    outline = tag("rect", fill=fill, fill_opacity=0.08, stroke=fill, **frame)
    tab = tag("rect", x=inset, y=inset, width=18, height=12, fill=fill)
    return outline + tab + initial(colour, inset + 9, inset + 6, 9, str(size))


def _agent(heading: int, on_an_object: bool) -> str:
    """An arrowhead. On an object it stands at the cell's edge, so that both show."""
    turned = f"translate({_MIDDLE:g} {_MIDDLE:g})rotate({90 * heading})"
    placed = turned + "translate(19)scale(.65)" * on_an_object
    return tag(
        "path",
        d="M16 0L-12 13-6 0-12-13z",
        fill=INK,
        stroke=PAPER,
        stroke_width=2,
        transform=placed,
    )
