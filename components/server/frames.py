"""Draws a turn for the playground, with a frame for each action."""

import contextlib
from typing import Any

import numpy as np

from worldstep.data.errors import InputError
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.data.worlds.layout import State

# Beyond either, only the end of a turn is drawn. The cells are those of all its frames.
_ANIMATED_ACTIONS, _ANIMATED_CELLS = 300, 40_000


def drawn(world: BaseWorld, before: str, after: str, actions: list[str] | None) -> dict[str, Any]:
    if not isinstance(world, World):
        frame = {"action": "", "state": world.canonical(after), "svg": world.svg(after)}
        return {"state": frame["state"], "frames": [frame], "actions": None, "legal": []}
    start, end = world.parse(before), world.parse(after)
    with contextlib.suppress(InputError):  # A model may act in a learned world, by other rules.
        if actions is not None and np.array_equal((states := world.play(start, actions))[-1], end):
            return animated(world, states, actions)
    return animated(world, [end], None)


def animated(world: World, states: list[State], actions: list[str] | None) -> dict[str, Any]:
    """`states` are the first and one for each action. Returns a frame for each of those."""
    names, shown = actions or [], range(1, len(states))
    if not 0 < len(names) <= _ANIMATED_ACTIONS or len(names) * len(states[0]) > _ANIMATED_CELLS:
        shown = range(len(states) - 1, len(states))
    frames = [
        {
            "action": names[at - 1] if names else "",
            "state": world.format(states[at]),
            "svg": world.svg_after(states[: at + 1]),
        }
        for at in shown
    ]
    legal = np.flatnonzero(world.legal(states[-1][None])[0])[1:]
    return {
        "state": frames[-1]["state"],
        "frames": frames,
        "actions": actions,
        "legal": [world.action_names[action] for action in legal],
    }
