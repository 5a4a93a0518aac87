"""The calls behind the playground. The page holds the conversation, and the server holds none."""

import asyncio
import random
from functools import partial
from itertools import chain, repeat
from typing import Any

import numpy as np
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from worldstep.components.server import starts
from worldstep.components.server.batching import stacked
from worldstep.components.server.frames import animated, drawn
from worldstep.components.server.hints import hint
from worldstep.components.server.limits import MAX_COST, cost_of
from worldstep.components.server.rest import served
from worldstep.components.server.servables import FollowingServable, TrackingServable
from worldstep.data.episode import NO_STATE
from worldstep.data.errors import InputError, excerpt
from worldstep.data.formats.fields import check_instruction
from worldstep.data.predictions.answers import read_actions, read_state
from worldstep.data.utils.limits import at_most
from worldstep.data.worlds.base import END, BaseWorld, World, with_rules
from worldstep.data.worlds.form import forms
from worldstep.data.worlds.form.schema import Schema
from worldstep.data.worlds.layout import State
from worldstep.models.saved.follower import refusal
from worldstep.models.saved.loaded import Arrays, follow_inputs

router = APIRouter(prefix="/playground", tags=["The playground, whose calls may change"])


class NewWorld(BaseModel):
    state: str | dict[str, Any] | None = None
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
    servable = await model.version()
    world = servable.world
    about = world, servable.export.card, model.folder

    def described() -> dict[str, Any]:
        first = starts.first_start(*about)
        chosen = starts.random_start(*about, random.Random()) if asked.random else first
        given = forms.dumps(asked.state) if isinstance(asked.state, dict) else asked.state
        state = chosen.state if given is None else _typed(world, given, first.state)
        prompts = chain(chosen.assistant, repeat(""))
        found: dict[str, Any] = {
            "examples": [{"said": text, "assistant": next(prompts)} for text in chosen.examples],
            "hint": hint(world),
            "world": world.name,
            "has_random": starts.has_random_starts(*about),
        }
        if isinstance(servable, TrackingServable):
            tracker = servable.tracker
            return found | _form(tracker.session(forms.loads(state)).state, tracker.schema)
        found |= drawn(world, state, state, None)
        return found | {
            "has_actions": isinstance(world, World),
            "by_actions": world.scored_by == "actions",
            "min_confidence": model.min_confidence,
        }

    return await asyncio.to_thread(described)


@router.post("/{name}/follow")
async def follow(request: Request, name: str, asked: Conversation) -> dict[str, Any]:
    """Follows the last instruction, without a beam, so that the earlier turns stay as they were."""
    model = served(request, name)
    if not isinstance(servable := await model.version(), FollowingServable):
        raise InputError(f"{name} fills in a form; ask it at /v1/track/{name}")
    world, card = servable.world, servable.export.card
    if len(asked.states) != len(asked.instructions):
        raise InputError("there must be a state before each instruction")
    for turn, text in enumerate(asked.instructions):
        check_instruction(text, turn)
    threshold = model.min_confidence if asked.min_confidence is None else asked.min_confidence
    run = stacked(partial(servable.export.follow, greedy=True, min_confidence=threshold))

    async def run_from(turn: int) -> tuple[str, Arrays]:
        state, said = read_state(world, asked.states[turn]), asked.instructions[turn:]
        cost = cost_of([state.encode()], [[text.encode() for text in said]])
        outputs = await model.run(run, follow_inputs([state], [said]), cost)
        if not outputs["valid"][0]:
            raise InputError(refusal(world, card, state))
        return state, outputs

    state, outputs = await run_from(0)
    # A turn that was forced, or passed a lower threshold, stays done, though it is now refused.
    if len(asked.states) > 1 and outputs["states"][0, -2].decode() != asked.states[-1]:
        state, outputs = await run_from(-1)

    *_, before, after = state, *(text.decode() for text in outputs["states"][0])
    found = {
        "confidence": float(outputs["confidence"][0, -1]),
        "unknown_words": servable.vocabulary.unknown_in(asked.instructions[-1]),
    }
    if outputs["abstained"][0, -1] or after == NO_STATE:
        why = outputs["reasons"][0, -1].decode(errors="replace")
        invalid = "Nothing was done. The model wrote no valid state."
        return found | {"refused": why or invalid, "state": before, "frames": []}
    actions = read_actions(world, outputs["actions"][0, -1].decode()) if card.acts else None
    return found | await asyncio.to_thread(drawn, world, before, after, actions)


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
                return drawn(world, asked.state, after, None)
            actions = _step_between(world, world.parse(asked.state), world.parse(after))
        played = with_rules(world)
        return animated(played, played.play(played.parse(asked.state), actions), actions)

    return await asyncio.to_thread(corrected)


def _form(state: forms.Form, schema: Schema) -> dict[str, Any]:
    shown = ("path", "kind", "many", "values", "description")
    fields = [
        {name: getattr(field, name) for name in shown} | {"keys": forms.keys_of(field.path)}
        for field in schema.fields
    ]
    return {"fields": fields, "state": state, "missing": schema.missing(state)}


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
