"""The picture of a world that has none of its own, made from the glyphs that it draws."""

import html
import textwrap

from rich.cells import cell_len

from worldstep.data.errors import printable
from worldstep.data.pictures.drawing import Cell, Drawing, Glyph
from worldstep.data.pictures.picture import FAINT, Picture, Place, paint, tag

_CHARACTER, _LINE, _PADDING = 9.7, 32, 10  # for a monospaced font of size 16
_MOST_CHARACTERS = 48  # in a line of a state that is only text


def cells(drawing: Drawing) -> Picture:
    """Draws each cell in a tile of the same size."""
    width = 2 * _PADDING + max((_width(cell) for row in drawing for cell in row), default=0)
    tile = tag("rect", x=2, y=2, width=width - 4, height=_LINE - 4, rx=5, fill="none", stroke=FAINT)
    places = [
        Place(
            across * width,
            down * _LINE,
            width,
            _LINE,
            tile + _text(cell, (width - _width(cell)) / 2),
        )
        for down, row in enumerate(drawing)
        for across, cell in enumerate(row)
        if any(glyph.text.strip() for glyph in cell)
    ]
    return Picture(
        width * max(map(len, drawing), default=1), _LINE * max(1, len(drawing)), [], places
    )


def lines(drawing: Drawing) -> Picture:
    """Draws rows of text aligned left, and wraps the long ones."""
    wrapped = [
        [Glyph(line, glyph.colour)]
        for ((glyph,),) in drawing
        for line in textwrap.wrap(glyph.text, _MOST_CHARACTERS, subsequent_indent="  ") or [""]
    ]
    widths = [2 * _PADDING + _width(line) for line in wrapped]
    places = [
        Place(0, down * _LINE, width, _LINE, _text(line, _PADDING))
        for down, (line, width) in enumerate(zip(wrapped, widths, strict=True))
    ]
    return Picture(max(320, *widths), _LINE * len(places), [], places)


def _width(cell: Cell) -> float:
    return _CHARACTER * sum(cell_len(printable(glyph.text)) for glyph in cell)


def _text(cell: Cell, left: float) -> str:
    spans = "".join(
        tag("tspan", html.escape(printable(glyph.text)), fill=paint(glyph.colour or ""))
        for glyph in cell
    )
    return tag("text", spans, x=left, y=21, style="font:16px monospace;white-space:pre")
