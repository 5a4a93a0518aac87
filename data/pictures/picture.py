"""A picture of one state, kept in parts so that two pictures can be compared place by place."""

import html
from typing import NamedTuple

from worldstep.data.errors import printable
from worldstep.data.pictures.drawing import PALETTE

INK, FAINT, PAPER = "#1e293b", "#cbd5e1", "#fff"
SVG_STYLE = "max-width:100%;height:auto;background:#fff;font-family:system-ui,sans-serif"


class Place(NamedTuple):
    """What one slot shows. Its markup has its own origin, at `x` and `y`."""

    x: float
    y: float
    width: float
    height: float
    markup: str


class Picture(NamedTuple):
    width: float
    height: float
    backdrop: list[str]  # what does not count as a difference, such as labels and a path
    places: list[Place]

    def svg(self, label: str) -> str:
        """Returns a whole SVG element. `label` is what a screen reader says."""
        places = (tag("g", p.markup, transform=f"translate({p.x:g} {p.y:g})") for p in self.places)
        return tag(
            "svg",
            "".join((*self.backdrop, *places)),
            xmlns="http://www.w3.org/2000/svg",
            viewBox=f"0 0 {self.width:g} {self.height:g}",
            width=self.width,
            role="img",
            aria_label=printable(label),
            style=SVG_STYLE,
        )


def tag(name: str, inner: str = "", /, **attributes: float | str) -> str:
    """Returns an element. `inner` is markup, and an attribute's `_` is written as `-`."""
    texts = {k: html.escape(v) if isinstance(v, str) else f"{v:g}" for k, v in attributes.items()}
    written = "".join(f' {key.replace("_", "-")}="{text}"' for key, text in texts.items())
    return f"<{name}{written}>{inner}</{name}>" if inner else f"<{name}{written}/>"


def label(text: str, x: float, y: float, size: float = 13, fill: str = INK) -> str:
    """Returns bold text that is centred on a point."""
    style: dict[str, float | str] = {
        "font_size": size,
        "font_weight": 600,
        "text_anchor": "middle",
        "fill": fill,
    }
    return tag("text", html.escape(printable(text)), x=x, y=y + 0.35 * size, **style)


def initial(colour: str, x: float, y: float, size: float = 13, suffix: str = "") -> str:
    """Returns a colour's initial, to be set on that colour. Colour is then never the only cue."""
    ink = "#0f172a" if colour in ("yellow", "orange") else PAPER
    return label(colour[0].upper() + suffix, x, y, size, ink)


def paint(colour: str) -> str:
    return PALETTE.get(colour, INK)
