"""Chooses the picture for a world's state, and lays out episodes for notebooks."""

import html
from collections.abc import Sequence

from worldstep.data.errors import InputError
from worldstep.data.pictures import glyphs, grids, rows
from worldstep.data.pictures.picture import Picture
from worldstep.data.worlds.alchemy import Alchemy
from worldstep.data.worlds.base import World
from worldstep.data.worlds.gscan import Gscan
from worldstep.data.worlds.layout import FreeText, State
from worldstep.data.worlds.reascan import Reascan
from worldstep.data.worlds.scene import Scene
from worldstep.data.worlds.tangrams import Tangrams

_ROWS = ((Alchemy, rows.beakers), (Scene, rows.stage), (Tangrams, rows.figures))
_TURNS_IN_A_NOTEBOOK = 20


def picture(world: World, state: State, earlier: Sequence[State] = ()) -> Picture:
    """Draws a state. On a grid, the turn's `earlier` states give the agent's path."""
    for built_in, draw in _ROWS:
        if _looks_like(world, built_in):
            return draw(state)
    if _looks_like(world, Gscan) or _looks_like(world, Reascan):
        return grids.grid(state, earlier)
    draw_glyphs = glyphs.lines if isinstance(world.layout, FreeText) else glyphs.cells
    return draw_glyphs(world.draw(state))


def svg(world: World, state: State, earlier: Sequence[State] = ()) -> str:
    return picture(world, state, earlier).svg(world.format(state) or "empty")


def story_html(
    world: World | None,
    start: str,
    captions: Sequence[str],
    states: Sequence[str | None],
    actions: Sequence[Sequence[str] | None],
) -> str:
    """Returns a figure for the start and for each turn. Without a world, states stay text."""
    figures, before = [_figure("Start", _drawn(world, start, None, None))], start
    turns = list(zip(captions, states, actions, strict=False))
    for caption, state, taken in turns[:_TURNS_IN_A_NOTEBOOK]:
        figures.append(_figure(caption, _drawn(world, state, before, taken)))
        before = state or ""
    if len(turns) > _TURNS_IN_A_NOTEBOOK:
        figures.append(_figure(f"{len(turns) - _TURNS_IN_A_NOTEBOOK:,} more turns", ""))
    return f'<div style="display:flex;flex-wrap:wrap;gap:1em">{"".join(figures)}</div>'


def _drawn(
    world: World | None, state: str | None, before: str | None, taken: Sequence[str] | None
) -> str:
    if world is not None:
        try:
            if taken and before and (state is None or world.scored_by == "actions"):
                *earlier, last = world.play(world.parse(before), taken)
                return svg(world, last, earlier)
            if state is not None:
                return svg(world, world.parse(state))
        except InputError:
            pass  # What cannot be drawn is shown as it was written.
    return "<i>No state</i>" if state is None else f"<code>{html.escape(state)}</code>"


def _figure(caption: str, drawn: str) -> str:
    style = "margin:0;width:22em"
    return (
        f'<figure style="{style}"><figcaption>{html.escape(caption)}</figcaption>{drawn}</figure>'
    )


def _looks_like(world: World, built_in: type[World]) -> bool:
    """A subclass keeps a built-in world's picture, unless it draws or holds something else."""
    return type(world).draw is built_in.draw and world.fields == built_in.fields
