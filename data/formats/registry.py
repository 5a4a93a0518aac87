"""The formats of dataset file that worldstep reads. To add one, add an entry to a table here."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from worldstep.data.episode import Episode
from worldstep.data.errors import InputError, excerpt
from worldstep.data.formats import episodes, gscan, scone_tsv, turn_table
from worldstep.data.formats.chat_log import parse_chat, parse_sharegpt
from worldstep.data.formats.fields import Reading, typed
from worldstep.data.formats.known_layouts import pandas_orientation
from worldstep.data.formats.scone_json import parse_sequence
from worldstep.data.formats.sgd import parse_sgd
from worldstep.data.formats.tables import Header, find_header
from worldstep.data.formats.text import TextFile
from worldstep.data.formats.woz import parse_woz
from worldstep.data.worlds.registry import FORM, TEXT

Rows = Iterator[tuple[int, Any]]  # each example, with the line on which it begins


class JsonFormat(NamedTuple):
    """A layout of one example as a JSON object."""

    keys: set[str]  # an object that has any of them is of this format
    parse: Callable[[dict[str, Any], Reading], Episode]
    example: str = ""  # a valid line, for a refusal to show


class TableFormat(NamedTuple):
    """A table with a header, whose rows are turned into objects of a `JsonFormat`."""

    fits: Callable[[list[str], str], bool]  # given a line's cells and the start of the file
    read: Callable[[TextFile, Header, Reading], Rows]


_CHAT = (
    '{"id": "c1", "messages": [{"role": "user", "content": "Thai food, please"}], '
    '"final_state": {"food": "thai"}}'
)
_FORM = '{"id": "c1", "instructions": ["Thai food, please"], "states": [{"food": "thai"}]}'
_TEXT = '{"id": "c1", "state": "figs: 1", "instructions": ["one more"], "states": ["figs: 2"]}'
_WOZ = (
    '{"dialogue_idx": 1, "dialogue": [{"system_transcript": "", "transcript": "Thai food", '
    '"belief_state": [{"act": "inform", "slots": [["food", "thai"]]}]}]}'
)
_SGD = (
    '{"dialogue_id": "1", "turns": [{"speaker": "USER", "utterance": "Thai food", "frames": '
    '[{"service": "Restaurants", "state": {"slot_values": {"food": ["Thai"]}}}]}]}'
)

# In both tables, the first entry that fits is taken.
JSON_FORMATS = (
    JsonFormat({"situation", "command"}, gscan.parse_any_example),
    JsonFormat({"utterances", "initial_env"}, parse_sequence),
    JsonFormat({"messages"}, parse_chat, _CHAT),
    JsonFormat({"instructions"}, episodes.parse_episode),
    JsonFormat({"dialogue"}, parse_woz, _WOZ),
    JsonFormat({"turns"}, parse_sgd, _SGD),
    JsonFormat({"conversations"}, parse_sharegpt, _CHAT),
    JsonFormat({"state"}, episodes.parse_episode),
)
TABLE_FORMATS = (
    TableFormat(episodes.holds_lists, episodes.row_objects),
    TableFormat(turn_table.holds_turns, turn_table.conversation_objects),
)


def table_examples(file: TextFile, reading: Reading) -> Rows:
    """A table that no entry fits is read as SCONE's, which needs no header."""
    for fits, read in TABLE_FORMATS:
        if header := find_header(file, lambda names: fits(names, file.head)):  # noqa: B023
            return read(file, header, reading)
    return scone_tsv.scone_rows(file, reading)


def parse(value: Any, reading: Reading) -> Episode:
    """Returns the episode of one example, in any format."""
    if isinstance(value, scone_tsv.SconeRow):
        return scone_tsv.parse_row(value, reading)
    found = None
    try:
        fields = typed(value, dict, "an example")
        found = next((each for each in JSON_FORMATS if not each.keys.isdisjoint(fields)), None)
        if found is None:
            needed = "'messages', 'instructions', 'utterances' or 'command'"
            raise InputError(f"an example needs {needed}; this has {excerpt([*fields], 200)}")
        return found.parse(fields, reading)
    except InputError as error:
        if isinstance(value, dict) and (advice := pandas_orientation(value)):
            raise InputError(advice) from None
        example = found and found.example
        if reading.world is TEXT:
            example = "" if "run form" in str(error) else _TEXT
        elif reading.world in (None, FORM):
            example = example or (_FORM if found else _CHAT)
        raise InputError(f"{error}. A valid line: {example}" if example else str(error)) from None
