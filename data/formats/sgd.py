"""Reads the layout of the Schema-Guided Dialogue set, which MultiWOZ 2.2 shares.

A slot lists several spellings of one value. The form holds the one that was said most lately,
which is the one that a tracker can copy, and the episode's `spellings` hold them all.
"""

import re
from typing import Any

from worldstep.data.episode import Episode
from worldstep.data.errors import InputError, excerpt
from worldstep.data.formats.chat_log import ASSISTANT, USER, Message, turns_of
from worldstep.data.formats.conversation import conversation
from worldstep.data.formats.fields import Reading, keyword, optional, required, typed
from worldstep.data.worlds.form import forms

_SPEAKERS = {"user": USER, "system": ASSISTANT}

Spellings = dict[str, list[str]]  # by a field's path


def parse_sgd(fields: dict[str, Any], reading: Reading) -> Episode:
    reading.uses(fields, {"dialogue_id", "turns"})
    messages = []
    services: dict[str, Spellings] = {}  # a turn has frames only for the services that it concerns
    for value in required(fields, "turns", list):
        turn = typed(value, dict, "a turn")
        reading.uses(turn, {"speaker", "utterance", "frames"}, "turns[].")
        speaker = required(turn, "speaker", str)
        if (role := _SPEAKERS.get(keyword(speaker))) is None:
            raise InputError(f"'speaker' must be USER or SYSTEM, not {excerpt(speaker)}")
        known = None
        if role == USER and reading.labels and (updates := _services(turn, reading)) is not None:
            services |= updates
            known = {path: texts for slots in services.values() for path, texts in slots.items()}
        messages.append(Message(role, required(turn, "utterance", str), known))

    user, assistant, spellings = turns_of(messages, reading)
    states: list[forms.Form | None] = []
    latest: dict[str, str] = {}
    for number, known in enumerate(spellings):
        if known is not None:
            said = [text for at in range(number + 1) for text in (assistant[at], user[at])]
            latest = {path: _latest(known[path], said, latest.get(path)) for path in known}
        states.append(None if known is None else forms.unflatten(latest))
    name = fields.get("dialogue_id")
    return conversation(reading, name, user, assistant, states, spellings=spellings)


def _services(turn: dict[str, Any], reading: Reading) -> dict[str, Spellings] | None:
    """Returns the slots of each service that has a frame, or None if the turn has no label."""
    frames = [typed(frame, dict, "a frame") for frame in optional(turn, "frames", list)]
    if turn.get("frames") is None or any(frame.get("state") is None for frame in frames):
        return None
    found = {}
    for frame in frames:
        service, state = required(frame, "service", str), required(frame, "state", dict)
        reading.uses(frame, {"service", "state"}, "turns[].frames[].")
        reading.uses(state, {"slot_values"}, "turns[].frames[].state.")
        found[service] = {
            # MultiWOZ's slots already name their service, as in `hotel-area`.
            forms.path_of([slot] if slot.startswith(f"{service}-") else [service, slot]): [
                typed(text, str, "a slot's value") for text in typed(texts, list, excerpt(slot))
            ]
            for slot, texts in required(state, "slot_values", dict).items()
            if texts
        }
    return found


def _latest(spellings: list[str], said: list[str], held: str | None) -> str:
    """Of two spellings that end together, as "March 3rd" and "3rd" do, the longer is taken."""
    for text in reversed(said) if len(spellings) > 1 else ():
        mentions = [
            (match.end(), len(spelling), spelling)
            for spelling in spellings
            for match in re.finditer(rf"(?<!\w){re.escape(spelling)}(?!\w)", text, re.IGNORECASE)
        ]
        if mentions:
            return max(mentions)[2]
    return held if held is not None and held in spellings else spellings[0]
