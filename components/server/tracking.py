"""`POST /v1/track/NAME`, which fills in a form a turn at a time. The server stores nothing."""

import base64
import contextlib
import struct
import zlib
from dataclasses import replace
from typing import Any, NamedTuple

import orjson
from fastapi import APIRouter, Request, Response

from worldstep.components.server.bodies import json_body, read_json
from worldstep.components.server.limits import tracking_cost
from worldstep.components.server.rest import served
from worldstep.components.server.servables import TrackingServable
from worldstep.data.errors import InputError, located, unknown
from worldstep.data.formats.chat_log import USER, read_message
from worldstep.data.formats.fields import Reading, optional, required, typed
from worldstep.data.worlds.registry import FORM
from worldstep.models.form import updates

router = APIRouter(prefix="/v1/track", tags=["Forms"])

_KEYS = ("messages", "state", "memory")
_EXAMPLE = {"messages": [{"role": "user", "content": "Thai food in the north, please"}]}
_CONFIDENCE = struct.Struct("<d")


class _Held(NamedTuple):
    """What the server adds to the tracker's memory, for a request in which the user is silent."""

    confidence: float = 1.0  # after the user's last message
    unanswered: str = ""  # The tracker reads the assistant's words with the user's next.

    def suffix(self) -> str:
        packed = _CONFIDENCE.pack(self.confidence) + self.unanswered.encode()
        return f".{zlib.crc32(packed):08x}{base64.urlsafe_b64encode(packed).decode()}"


@router.post("/{name}", openapi_extra=json_body({"woz, a first turn": _EXAMPLE}))
async def track(request: Request, name: str) -> Response:
    """Reads `messages`, and returns `state`, `changes`, `confidence`, `missing` and `memory`.

    To go on, send that `state` and `memory` with only the new messages. `state` may be edited.
    """
    model = served(request, name)
    asked, held = _read(read_json(await request.body()))
    servable = await model.version()
    if not isinstance(servable, TrackingServable):
        raise InputError(f"{name} fills in no form; ask it at /v1/models/{name}:predict")

    tracker = servable.tracker
    tracker.check(replace(asked, turns=[*asked.turns, (held.unanswered, "")]))
    # Without a turn of its own, `memory` is checked by a blank one, which is then forgotten.
    tried = replace(asked, turns=asked.turns or [("", "")])
    assistant, user = zip(*tried.turns, strict=True)
    update = await model.run(tracker.track, tried, tracking_cost([assistant], [user]))
    if not asked.turns:
        state = tracker.schema.conformed(asked.state)
        missing = tracker.schema.missing(state)
        update = updates.Update(state, [], held.confidence, missing, asked.memory)
    held = held._replace(confidence=update.confidence)
    answer = replace(update, memory=update.memory + held.suffix()).to_json()
    return Response(orjson.dumps(answer), media_type="application/json")


def _read(body: Any) -> tuple[updates.Request, _Held]:
    """Each message of the user is a turn, so that it does not matter where a client splits them."""
    fields = typed(body, dict, "the body")
    for key in fields.keys() - _KEYS:  # A misspelt "memory" would lose the conversation.
        raise unknown("key", key, _KEYS)
    memory, (confidence, unanswered) = _parted(optional(fields, "memory", str))
    turns, reading = [], Reading(FORM, labels=False)
    for index, given in enumerate(required(fields, "messages", list)):
        try:
            message = read_message(given, reading)
        except InputError as error:
            raise located(f"messages[{index}]", error) from None
        if message and message.role == USER:
            turns.append((unanswered, message.text))
            unanswered = ""
        elif message:
            unanswered = "\n".join(filter(None, (unanswered, message.text)))
    asked = updates.Request(turns, optional(fields, "state", dict), memory)
    return asked, _Held(confidence, unanswered)


def _parted(memory: str) -> tuple[str, _Held]:
    own, dot, suffix = memory.partition(".")
    if not dot:
        return own, _Held()
    with contextlib.suppress(ValueError, struct.error):
        packed = base64.urlsafe_b64decode(suffix[8:])
        (confidence,) = _CONFIDENCE.unpack_from(packed)
        held = _Held(confidence, packed[_CONFIDENCE.size :].decode())
        if held.suffix() == dot + suffix and 0 <= confidence <= 1:
            return own, held
    raise InputError("'memory' is damaged; send it exactly as the last answer gave it")
