"""Checks the parts of a conversation, and returns them as an episode of the form world."""

from collections.abc import Sequence
from typing import Any

from worldstep.data.episode import NO_STATE, Episode
from worldstep.data.errors import InputError, excerpt
from worldstep.data.formats.fields import Reading, typed, whole_text
from worldstep.data.utils.limits import MAX_TURN_CHARS, MAX_TURNS, at_most
from worldstep.data.worlds.entries import entries_of
from worldstep.data.worlds.form import forms
from worldstep.data.worlds.registry import FORM

# How tables and `key: value` text write a field that is not set. "NA" and "Nan" may be names.
UNSET = frozenset(
    (
        "",
        "none",
        "None",
        "NONE",
        "null",
        "NULL",
        "nan",
        "NaN",
        "n/a",
        "N/A",
        "#N/A",
        "not mentioned",
    )
)
_EMPTY = ("", "empty", "(empty)", "none", "nothing")  # a whole state that has no entries


def conversation(
    reading: Reading,
    identifier: Any,
    user: Sequence[Any],
    assistant: Sequence[Any],
    states: Sequence[Any],
    *,
    first_state: Any = None,
    spellings: Sequence[Any] = (),
    tags: dict[str, Any] | None = None,
    unread: dict[str, Any] | None = None,
) -> Episode:
    """`assistant[i]` was said before `user[i]`. Both are kept exactly as they were typed."""
    reading.expect(FORM)
    at_most(MAX_TURNS, max(len(user), len(states)), "the conversation has {} turns")
    if not user:
        raise InputError("the user never speaks in this conversation")
    if not reading.labels:
        states, spellings = (), ()
    return Episode(
        reading.identifier(identifier),
        FORM.name,
        "{}" if first_state is None else _form_text(first_state, "the first state"),
        [speech(text, f"the user's turn {turn}") for turn, text in enumerate(user, 1)],
        [gold_form(state, f"the state after turn {turn}") for turn, state in enumerate(states, 1)],
        tags=tags or {},
        origin=reading.origin,
        assistant=[
            speech(text, f"the assistant's turn {n}") for n, text in enumerate(assistant, 1)
        ],
        spellings=list(map(_spellings, spellings)),
        unread=unread or {},
    )


def speech(text: Any, name: str) -> str:
    if text is None:
        return ""
    at_most(MAX_TURN_CHARS, len(whole_text(text, name)), f"{name} has {{}} characters")
    return str(text)


def gold_form(state: Any, name: str) -> str | None:
    if state is None or (isinstance(state, str) and state.strip() == NO_STATE):
        return None
    return _form_text(state, name)


def _form_text(state: Any, name: str) -> str:
    try:
        return forms.dumps(form_of(state.strip()) if isinstance(state, str) else state)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def form_of(text: str) -> forms.Form:
    """Reads a form that is written as JSON text, or as `key: value` entries."""
    if text.startswith("{"):
        return forms.loads(text)
    if text.lower() in _EMPTY:
        return {}
    if (entries := entries_of(text)) is None:
        raise InputError(f"{excerpt(text)} is neither a JSON object nor `key: value` entries")
    pairs = ((entry + " ").partition(": ") for entry in entries)
    return {key: value.strip() for key, _, value in pairs if value.strip() not in UNSET}


def _spellings(by_field: Any) -> dict[str, list[str]]:
    return {
        path: [whole_text(text, "a spelling") for text in typed(texts, list, "a field's spellings")]
        for path, texts in typed(by_field or {}, dict, "a turn's spellings").items()
        if texts is not None
    }
