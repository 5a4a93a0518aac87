"""Lays out an episode's pictures for a notebook."""

import html
from collections.abc import Sequence

from worldstep.data.errors import InputError
from worldstep.data.worlds.base import BaseWorld, World

_TURNS_IN_A_NOTEBOOK = 20


def story_html(
    world: BaseWorld | None,
    start: str,
    captions: Sequence[str],
    states: Sequence[str | None],
    actions: Sequence[Sequence[str] | None],
    assistant: Sequence[str] = (),
) -> str:
    """Returns a figure for the start and for each turn. Without a world, states stay text."""
    figures, before = [_figure("Start", _drawn(world, start, None, None))], start
    turns = list(zip(captions, states, actions, strict=False))
    for turn, (caption, state, taken) in enumerate(turns[:_TURNS_IN_A_NOTEBOOK]):
        asked = "".join(assistant[turn : turn + 1])
        figures.append(_figure(caption, _drawn(world, state, before, taken), asked))
        before = state or ""
    if len(turns) > _TURNS_IN_A_NOTEBOOK:
        figures.append(_figure(f"{len(turns) - _TURNS_IN_A_NOTEBOOK:,} more turns", ""))
    return f'<div style="display:flex;flex-wrap:wrap;gap:1em">{"".join(figures)}</div>'


def _drawn(
    world: BaseWorld | None, state: str | None, before: str | None, taken: Sequence[str] | None
) -> str:
    if world is not None:
        try:
            replays = state is None or world.scored_by == "actions"
            if isinstance(world, World) and taken and before and replays:
                return world.svg_after(world.play(world.parse(before), taken))
            if state is not None:
                return world.svg(state)
        except InputError:
            pass  # What cannot be drawn is shown as it was written.
    return "<i>No state</i>" if state is None else f"<code>{html.escape(state)}</code>"


def _figure(caption: str, drawn: str, asked: str = "") -> str:
    """`asked` is what the assistant said first."""
    words = f"<i>{html.escape(asked)}</i><br/>" * bool(asked) + html.escape(caption)
    return f'<figure style="margin:0;width:22em"><figcaption>{words}</figcaption>{drawn}</figure>'
