"""Pictures of SCONE's worlds: beakers, people on a stage, and tangram figures."""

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

_MARGIN, _NUMBERS = 6, 24
_UNIT = 24  # the height of a unit of liquid
_SKIN = "#e7e5e4"

# The polygons of each figure, in a square of side 8.
_FIGURES = (
    ("red", "4,0 8,4 4,4", "4,0 4,4 0,4", "1,4 7,4 1,8", "7,4 7,8 1,8"),  # a house
    (
        "blue",
        "4,0 4,5.5 0,5.5",
        "4.4,1.5 7.5,5.5 4.4,5.5",
        "0,6 4,6 6,8 2,8",
        "4,6 8,6 6,8",
    ),  # a boat
    ("green", "4,0 6.5,3 1.5,3", "2.6,3 5.4,3 8,6 0,6", "3,6 5,6 5,8 3,8"),  # a tree
    ("orange", "0,4 3,1 3,7", "3,1 6,4 3,7", "6,4 8,2 8,6"),  # a fish
    ("purple", "1,0 4,3 1,3", "7,0 7,3 4,3", "1,3 7,3 4,5.5", "4,5.5 6.5,8 1.5,8"),  # a cat
)


def beakers(contents: list[list[str]], capacity: int) -> Picture:
    """Draws the colour of each unit in each beaker, from the bottom up."""
    floor = (capacity + 0.5) * _UNIT

    def beaker(units: list[str]) -> str:
        parts = []
        for height, colour in enumerate(units, start=1):
            top = floor - height * _UNIT
            size = {"x": 10, "y": top, "width": 44, "height": _UNIT}
            parts += [tag("rect", fill=paint(colour), stroke=PAPER, **size)]
            parts += [initial(colour, 32, top + _UNIT / 2)]
        glass = f"M5 3l4 5V{floor - 2}q0 3 3 3h40q3 0 3-3V8l4-5"
        return "".join(parts) + tag("path", d=glass, fill="none", stroke=INK, stroke_width=2)

    return _row([beaker(units) for units in contents], 64, floor + 6)


def stage(people: list[list[str]]) -> Picture:
    """Draws the colours of the shirt and the hat in each place, where "" is none."""

    def person(shirt: str, hat: str) -> str:
        if not shirt:
            return ""
        sleeves = "M15 52h18l11 9-5 7-4-3v23H13V65l-4 3-5-7z"
        parts = [
            tag("path", d="M19 86v25h-5M29 86v25h5", fill="none", stroke=INK, stroke_width=4),
            tag("circle", cx=24, cy=40, r=11, fill=_SKIN, stroke=INK),
            tag("path", d="M20 38v2m8-2v2M20 44q4 3 8 0", fill="none", stroke=INK),
            tag("path", d=sleeves, fill=paint(shirt), stroke=INK),
            initial(shirt, 24, 71, 15),
        ]
        if hat:
            parts += [tag("path", d="M7 33v-5h7V9h20v19h7v5z", fill=paint(hat), stroke=INK)]
            parts += [initial(hat, 24, 20)]
        return "".join(parts)

    return _row([person(*worn) for worn in people], 48, 114)


def figures(pieces: list[int]) -> Picture:
    """Draws the piece in each place, counted from 1, where 0 is none."""

    def figure(value: int) -> str:
        if not value:
            return ""
        colour, *polygons = _FIGURES[value - 1]
        tans = "".join(tag("polygon", points=points) for points in polygons)
        style = {"fill": paint(colour), "stroke": PAPER, "transform": "translate(12 6)scale(8)"}
        # People refer to a figure by its place, so its own number shows only on pointing at it.
        title = tag("title", f"written {value - 1} in a state")
        return tag("g", title + tans, stroke_width=0.15, **style)

    return _row([figure(value) for value in pieces], 88, 76, numbers_size=18)


def _row(slots: list[str], width: float, height: float, numbers_size: int = 12) -> Picture:
    """Sets the slots side by side on a floor, with their numbers under it."""
    lefts, floor = [_MARGIN + slot * width for slot in range(len(slots))], _MARGIN + height
    whole = 2 * _MARGIN + len(slots) * width
    backdrop = [tag("path", d=f"M0 {floor:g}h{whole:g}", stroke=FAINT, stroke_width=2)]
    backdrop += [
        label(str(n), x + width / 2, floor + 13, numbers_size, "#64748b")
        for n, x in enumerate(lefts, 1)
    ]
    places = [Place(x, _MARGIN, width, height, each) for x, each in zip(lefts, slots, strict=True)]
    return Picture(whole, floor + _NUMBERS, backdrop, places)
