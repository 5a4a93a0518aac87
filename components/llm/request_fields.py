"""The fields of a request other than its messages: our defaults, and the user's changes."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import orjson

from worldstep.components.llm.exchange import Body
from worldstep.data.errors import InputError, excerpt

MAX_TOKENS = 1024
REASONING_MAX_TOKENS = 16_000  # A model's reasoning counts towards its limit.

_LIMITS = ("max_tokens", "max_completion_tokens")
# A batch cannot learn from a refusal, so OpenAI's reasoning models are also known by name.
_REASONS = re.compile(r"(ft:)?(o\d|gpt-[5-9])")


class RequestFields(NamedTuple):
    values: Body
    fallbacks: dict[str, Body]  # what takes the place of a default, if a model refuses it


def request_fields(
    model: str, max_tokens: int | None, assignments: Iterable[str], response_format: Body | None
) -> RequestFields:
    """Ollama ignores `max_completion_tokens`, so that is sent only where `max_tokens` fails."""
    own = dict(map(_assigned, assignments))
    values: Body = {"model": model, "temperature": 0}
    fallbacks: dict[str, Body] = {} if "temperature" in own else {"temperature": {}}
    if own.keys().isdisjoint(_LIMITS):
        values["max_tokens"] = max_tokens or MAX_TOKENS
        fallbacks["max_tokens"] = {"max_completion_tokens": max_tokens or REASONING_MAX_TOKENS}
    if _REASONS.match(model):
        values, fallbacks = without(values, fallbacks), {}
    values |= {"response_format": response_format} | own
    values = {name: value for name, value in values.items() if value is not None}
    try:
        orjson.dumps([[values]])  # as deep as a batch holds it
    except orjson.JSONEncodeError as error:
        raise InputError(f"the model's name or a --set cannot be sent as JSON ({error})") from None
    return RequestFields(values, fallbacks)


def without(body: Body, refused: Mapping[str, Body]) -> Body:
    """Returns the request with its fallback in place of each refused field."""
    kept = {name: value for name, value in body.items() if name not in refused}
    return kept | {name: value for each in refused.values() for name, value in each.items()}


def token_limit(body: Body) -> int | None:
    return next((body[name] for name in _LIMITS if isinstance(body.get(name), int)), None)


def with_one_token(body: Body) -> Body:
    return body | ({name: 1 for name in _LIMITS if name in body} or {"max_tokens": 1})


def _assigned(assignment: str) -> tuple[str, Any]:
    name, equals, value = assignment.partition("=")
    if not (name and equals) or name in ("model", "messages", "stream"):
        raise InputError(
            f"--set {excerpt(assignment)}: give KEY=JSON, but not model, messages or stream"
        )
    with contextlib.suppress(ValueError):
        return name, orjson.loads(value)
    return name, value
