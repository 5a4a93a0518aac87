"""A picture of a state that a terminal and a web page can both show."""

from typing import NamedTuple

PALETTE = {
    "blue": "#3b82f6",
    "brown": "#a16207",
    "green": "#16a34a",
    "orange": "#f97316",
    "purple": "#a855f7",
    "red": "#ef4444",
    "yellow": "#d4b106",
    "grey": "#8b8b8b",
}


class Glyph(NamedTuple):
    """A piece of a drawing: text in a colour of `PALETTE`. It should make sense uncoloured too."""

    text: str
    colour: str | None = None


Cell = list[Glyph]
Drawing = list[list[Cell]]  # rows of cells


def place_numbers(count: int) -> list[Cell]:
    return [[Glyph(str(place + 1), "grey")] for place in range(count)]


def text_lines(lines: list[str]) -> Drawing:
    """Draws one line in each row, all of one width so that they stay aligned left."""
    width = max(map(len, lines), default=0)
    return [[[Glyph(line.ljust(width))]] for line in lines] or [[[Glyph("(empty)", "grey")]]]
