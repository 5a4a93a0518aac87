"""Reads a chat log: a list of `messages` in OpenAI's layout, of which a user's may have `state`."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any, NamedTuple

from worldstep.data.episode import Episode
from worldstep.data.errors import InputError, excerpt
from worldstep.data.formats.conversation import conversation, gold_form
from worldstep.data.formats.fields import Reading, keyword, optional, required, typed
from worldstep.data.worlds.registry import FORM

USER, ASSISTANT = "user", "assistant"
_NAMES = {
    USER: ("usr", "human", "customer", "client", "caller", "end user", "visitor"),
    ASSISTANT: ("agent", "ai", "bot", "chatbot", "model", "gpt", "operator", "support"),
}
ROLES = {name: role for role, names in _NAMES.items() for name in (role, *names)}
_OWNERS = ("conversation", "dialogue", "chat", "session", "thread", "ticket")
_ID_KEYS = ("id", *(f"{owner}_id" for owner in _OWNERS))
_SHAREGPT_KEYS = {"from": "role", "value": "content"}
_TEXT_TYPES = (None, "text", "input_text", "output_text")  # Reasoning may have `text` too.


class Message(NamedTuple):
    role: str  # USER or ASSISTANT
    text: str
    state: Any = None  # the form after a user's message, if it is known


class Turns(NamedTuple):
    user: list[str]
    assistant: list[str]  # said before the user's words
    states: list[Any]


def parse_chat(fields: dict[str, Any], reading: Reading) -> Episode:
    id_key = next((key for key in _ID_KEYS if fields.get(key) is not None), "id")
    unread = reading.unread(fields, {id_key, "messages", "state", "final_state", "tags"})
    own = Reading(reading.world, reading.labels)  # to see what these messages alone leave unused
    messages = (read_message(each, own) for each in required(fields, "messages", list))
    user, assistant, states = turns_of(filter(None, messages), own)
    reading.unused |= own.unused
    if own.unused and reading.keep_unread:
        unread["original_messages"] = fields["messages"]
    return conversation(
        reading,
        fields.get(id_key),
        user,
        assistant,
        with_final_state(states, fields.get("final_state")) if reading.labels else (),
        first_state=fields.get("state"),
        tags=optional(fields, "tags", dict),
        unread=unread,
    )


def parse_sharegpt(fields: dict[str, Any], reading: Reading) -> Episode:
    """ShareGPT's layout differs only in the names of its keys."""
    messages = [
        {_SHAREGPT_KEYS.get(key, key): v for key, v in typed(each, dict, "a message").items()}
        for each in required(fields, "conversations", list)
    ]
    others = {key: value for key, value in fields.items() if key != "conversations"}
    return parse_chat(others | {"messages": messages}, reading)


def turns_of(messages: Iterable[Message], reading: Reading) -> Turns:
    """Joins neighbours of one role, and pairs the user's words with the assistant's before them."""
    turns, before = Turns([], [], []), ""
    for role, group in groupby(messages, lambda message: message.role):
        neighbours = list(group)
        text = "\n".join(message.text for message in neighbours if message.text)
        if role == USER:
            turns.user.append(text)
            turns.assistant.append(before)
            turns.states.append(neighbours[-1].state)
            if any(message.state is not None for message in neighbours[:-1]):
                reading.unused.add("the state between two neighbouring messages of the user")
        before = text if role == ASSISTANT else ""
    if before:
        reading.unused.add("the assistant's words after the last turn")
    return turns


def with_final_state(states: list[Any], final_state: Any) -> list[Any]:
    if not states or (final := gold_form(final_state, "'final_state'")) is None:
        return states
    last = gold_form(states[-1], "the last state")
    if last is not None and FORM.comparable(last) != FORM.comparable(final):
        raise InputError(
            f"'final_state' is {excerpt(final)}, but the state after the last turn is "
            f"{excerpt(last)}; make them agree, or keep one"
        )
    return [*states[:-1], final]


def read_message(value: Any, reading: Reading) -> Message | None:
    fields = typed(value, dict, "a message")
    name = keyword(required(fields, "role", str))
    if (role := ROLES.get(name)) is None:
        reading.unused.add(f"messages of the role {excerpt(name)}")
        return None
    if role == USER and "content" not in fields:
        raise InputError(f"a user's message needs 'content'; this has {excerpt([*fields])}")
    content = fields.get("content")
    if isinstance(content, list) and content and all(map(_is_tool_result, content)):
        reading.unused.add("messages that hold only a tool's result")
        return None
    used = {"role", "content", "state"} if role == USER else {"role", "content"}
    reading.uses(fields, used, "messages[].")
    return Message(role, _text(content, reading), fields.get("state"))


def _is_tool_result(part: Any) -> bool:
    """Anthropic and Bedrock put one in a message of the user, who has said nothing."""
    return isinstance(part, dict) and (part.get("type") == "tool_result" or "toolResult" in part)


def _text(content: Any, reading: Reading) -> str:
    """Content is text, null beside a tool call, or a list of parts of which some are text."""
    if not isinstance(content, list):
        return "" if content is None else typed(content, str, "a message's 'content'")
    texts = []
    for part in content:
        if isinstance(part, str):
            texts.append(part)
            continue
        kind = typed(part, dict, "a part of 'content'").get("type")
        if kind in _TEXT_TYPES and part.get("text") is not None:
            texts.append(required(part, "text", str))
        else:
            reading.unused.add(f"content of the type {excerpt(kind)}")
    return "\n".join(filter(None, texts))
