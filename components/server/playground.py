"""The calls behind the playground. The page holds the conversation, and the server holds none."""

import asyncio
import contextlib
import random
from functools import partial
from typing import Any

import numpy as np
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from worldstep.components.server import starts
from worldstep.components.server.hints import hint
from worldstep.components.server.limits import MAX_COST, cost_of
from worldstep.components.server.rest import served
from worldstep.data.episode import NO_STATE
from worldstep.data.errors import InputError, excerpt
from worldstep.data.formats.fields import check_instruction
from worldstep.data.predictions.answers import read_actions, read_state
from worldstep.data.utils.limits import at_most
from worldstep.data.worlds.base import END, BaseWorld, World, with_rules
from worldstep.data.worlds.layout import State
from worldstep.models.saved.follower import refusal
from worldstep.models.saved.loaded import follow_inputs

router = APIRouter(prefix="/playground", tags=["The playground, whose calls may change"])

# Beyond either, only the end of a turn is drawn. The cells are those of all its frames.
_ANIMATED_ACTIONS, _ANIMATED_CELLS = 300, 40_000


class NewWorld(BaseModel):
    state: str | None = None
    random: bool = False


class Conversation(BaseModel):
    """The instructions that were followed, and last the new one, with the state before each."""

    states: list[str] = Field(min_length=1)
    instructions: list[str] = Field(min_length=1)
    min_confidence: float | None = Field(None, ge=0, le=1)


class Correction(BaseModel):
    """What a turn from `state` should have done: either `actions`, or the state `after` it."""

    state: str
    actions: str | None = None
    after: str = ""


@router.get("/models")
async def models(request: Request) -> list[str]:
    """Lists the models' names."""
    return list(request.app.state.models)


@router.post("/{name}/start")
async def start(request: Request, name: str, asked: NewWorld) -> dict[str, Any]:
    """Draws the given state, a random one or the usual one, with instructions to try."""
    model = served(request, name)
    version = await model.version()
    world, card = version.world, version.export.card
    about = world, card, model.folder

    def described() -> dict[str, Any]:
        first = starts.first_start(*about)
        chosen = starts.random_start(*about, random.Random()) if asked.random else first
        state = chosen.state if asked.state is None else _typed(world, asked.state, first.state)
        return _between(world, state, state, None) | {
            "examples": [{"said": text} for text in chosen.examples],
            "hint": hint(world),
            "world": world.name,
            "has_actions": isinstance(world, World),
            "by_actions": world.scored_by == "actions",
            "has_random": starts.has_random_starts(*about),
            "min_confidence": model.min_confidence,
        }

    return await asyncio.to_thread(described)


@router.post("/{name}/follow")
async def follow(request: Request, name: str, asked: Conversation) -> dict[str, Any]:
    """Follows the last instruction, without a beam, so that the earlier turns stay as they were."""
    model = served(request, name)
    version = await model.version()
    world, card = version.world, version.export.card
    if asked.min_confidence is None:
        asked.min_confidence = model.min_confidence
    state = read_state(world, asked.states[0])
    for turn, text in enumerate(asked.instructions):
        check_instruction(text, turn)
    cost = cost_of([state.encode()], [[text.encode() for text in asked.instructions]])
    run = partial(version.export.follow, greedy=True, min_confidence=asked.min_confidence)
    outputs = await model.run(run, follow_inputs([state], [asked.instructions]), cost)
    if not outputs["valid"][0]:
        raise InputError(refusal(world, card, state))

    *_, before, after = state, *(text.decode() for text in outputs["states"][0])
    confidence = float(outputs["confidence"][0, -1])
    unknown = version.vocabulary.unknown_in(asked.instructions[-1])
    found = {"confidence": confidence, "unknown_words": unknown}
    if outputs["abstained"][0, -1] or after == NO_STATE:
        why = outputs["reasons"][0, -1].decode(errors="replace")
        invalid = "Nothing was done. The model wrote no valid state."
        return found | {"refused": why or invalid, "state": before, "frames": []}
    actions = read_actions(world, outputs["actions"][0, -1].decode()) if card.acts else None
    return found | await asyncio.to_thread(_between, world, before, after, actions)


@router.post("/{name}/correct")
async def correct(request: Request, name: str, asked: Correction) -> dict[str, Any]:
    """Checks and draws a turn as the user says that it should have gone."""
    world = (await served(request, name).version()).world

    def corrected() -> dict[str, Any]:
        if asked.actions is not None:
            actions = read_actions(world, asked.actions)
            at_most(MAX_COST, len(actions), "the turn has {} actions")
        else:
            after = _typed(world, asked.after, asked.state)
            if not isinstance(world, World):
                return _between(world, asked.state, after, None)
            actions = _step_between(world, world.parse(asked.state), world.parse(after))
        played = with_rules(world)
        return _turn(played, played.play(played.parse(asked.state), actions), actions)

    return await asyncio.to_thread(corrected)


def _typed(world: BaseWorld, text: str, example: str) -> str:
    try:
        return read_state(world, text)
    except InputError as error:
        like = f". A state is written like this: {example}" if example else ""
        raise InputError(f"{error}{like}") from None


def _step_between(world: World, before: State, after: State) -> list[str]:
    """Several actions can reach one state in many ways, so those are the user's to give."""
    _, actions, reached = world.successors(before[None])
    for action, state in zip(actions, reached, strict=True):
        if np.array_equal(state, after):
            return [] if action == END else [world.action_names[action]]
    raise InputError(
        f"no single action leads from {excerpt(world.format(before))} to that state; "
        "if it takes several, list them as the right actions"
    )


def _between(
    world: BaseWorld, before: str, after: str, actions: list[str] | None
) -> dict[str, Any]:
    if not isinstance(world, World):
        frame = {"action": "", "state": world.canonical(after), "svg": world.svg(after)}
        return {"state": frame["state"], "frames": [frame], "actions": None, "legal": []}
    start, end = world.parse(before), world.parse(after)
    with contextlib.suppress(InputError):  # A model may act in a learned world, by other rules.
        if actions is not None and np.array_equal((states := world.play(start, actions))[-1], end):
            return _turn(world, states, actions)
    return _turn(world, [end], None)


def _turn(world: World, states: list[State], actions: list[str] | None) -> dict[str, Any]:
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
