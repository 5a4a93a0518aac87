"""Reads worldstep's own format, in which an episode is a JSON object, or a row that holds lists."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from worldstep.data.episode import Episode
from worldstep.data.errors import InputError, excerpt, unknown
from worldstep.data.formats.chat_log import with_final_state
from worldstep.data.formats.conversation import conversation, speech
from worldstep.data.formats.fields import Reading, is_only_text, literal, optional, required
from worldstep.data.formats.tables import Header, table_objects
from worldstep.data.formats.text import TextFile
from worldstep.data.worlds.registry import BY_NAME, FORM, TEXT

_KEYS = {"id", "world", "state", "assistant", "instructions", "states", "tags"}
_COLUMNS_OF_LISTS = {"situation", "utterances", "instructions", "messages"}


def parse_episode(fields: dict[str, Any], reading: Reading) -> Episode:
    _settle_world(fields, reading)
    instructions = required(fields, "instructions", list)
    assistant, tags = optional(fields, "assistant", list), optional(fields, "tags", dict)
    states = optional(fields, "states", list) if reading.labels else []
    if reading.world is FORM:
        if reading.labels:
            given = states or [None] * len(instructions)
            states = with_final_state(given, fields.get("final_state"))
        return conversation(
            reading,
            fields.get("id"),
            instructions,
            assistant,
            states,
            first_state=fields.get("state"),
            spellings=optional(fields, "spellings", list) if reading.labels else [],
            tags=tags,
            unread=reading.unread(fields, _KEYS | {"final_state", "spellings"}),
        )
    unread = reading.unread(fields, _KEYS if reading.world is TEXT else _KEYS | {"actions"})
    actions = optional(fields, "actions", list) if reading.labels else []
    state = required(fields, "state", str)
    episode = reading.episode(fields.get("id"), state, instructions, states, actions, tags)
    said = [speech(text, "the assistant's turn") for text in assistant]
    return replace(episode, assistant=said, unread=unread) if said or unread else episode


def holds_lists(names: list[str], head: str) -> bool:
    has_a_list = not _COLUMNS_OF_LISTS.isdisjoint(map(str.lower, names))
    return has_a_list and len(names) > 1 and re.search(r"[\[{]", head) is not None


def row_objects(
    file: TextFile, header: Header, reading: Reading
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields the objects of a table with a row for each example, as pandas saves JSON lines."""
    for line, fields in table_objects(file, header, lambda name: name in ("id", "state")):
        fields.pop("", None)  # pandas' index
        # A table cannot tell an object from text that holds JSON, so the rest of the row does.
        later = fields["states"] if isinstance(fields.get("states"), list) else []
        is_text = reading.world is TEXT or str(fields.get("world")).lower() == TEXT.name
        is_text = is_text or any(isinstance(state, str) for state in later)
        if not is_text and isinstance(first := literal(fields.get("state", "")), dict):
            fields["state"] = first
        yield line, fields


def _settle_world(fields: dict[str, Any], reading: Reading) -> None:
    name = optional(fields, "world", str).strip()
    if name.lower() in BY_NAME:
        # Text states can be read as forms, if that is asked for.
        if not (reading.world is FORM and name.lower() == TEXT.name):
            reading.expect(BY_NAME[name.lower()])
        return
    if name and reading.world is None:
        # A module that a data file names is never imported: only the user names code to run.
        raise InputError(f"{unknown('world', name, BY_NAME)} (for your own, give --world)")
    if name and reading.world and name != reading.world.name:
        raise InputError(f"the world is {excerpt(name)}, where {reading.world.name!r} is expected")
    later = fields["states"] if isinstance(fields.get("states"), list) else []
    states = [fields.get("state"), *later, fields.get("final_state")]
    texts = [state for state in states if isinstance(state, str)]
    # Blank states that come with actions are Tangrams' empty row.
    is_empty_row = fields.get("actions") and not any(text.strip(" ?") for text in texts)
    if any(isinstance(state, dict) for state in states) or not (texts or reading.world):
        reading.expect(FORM)
    elif reading.world is None and is_only_text(texts) and not is_empty_row:
        reading.expect(TEXT)
