"""Finds which columns of a SCONE table hold the id, the instructions and the states."""

import re
from typing import NamedTuple

from worldstep.data.formats.tables import plain_name

_ID = re.compile(r"((example|episode|sample) ?)?(id|identifier)")
_INSTRUCTION = re.compile(r"(?:instruction|instr|utterance|utt|sentence|command) ?(\d{1,5})?")
_STATE = re.compile(r"(?:state|env|world state|world(?= ?\d)) ?(?:after ?)?(\d{1,5})?")
_FIRST_STATE = re.compile(r"(initial|init|start|first) ?(state|env|world)?")
_LAST_STATE = re.compile(r"(final|end|last|next) ?(state|env|world)")
_SPLIT = re.compile("(data )?split")
STATE_START = re.compile(r"\s*(1|grid)\s*:\S", re.IGNORECASE)
_SCONE_STATE = re.compile(r"""(^|[\t,;|])[ "]*(1:\S+ 2:|grid:\d)""", re.IGNORECASE | re.MULTILINE)


class Columns(NamedTuple):
    """Column numbers, from 0. None stands for a column that the table does not have."""

    id: int | None
    first_state: int
    instructions: list[int]
    states: list[int | None]  # the state after each instruction
    last_state: int | None
    split: int | None

    def unused(self, header: list[str]) -> list[str]:
        used = {
            self.id,
            self.first_state,
            *self.instructions,
            *self.states,
            self.last_state,
            self.split,
        }
        return [name for column, name in enumerate(header) if name and column not in used]


def looks_like_state(cell: str) -> bool:
    """True of a damaged state too."""
    return bool(STATE_START.match(cell)) or " 2:" in cell


def is_scone_header(header: list[str], head: str) -> bool:
    """Whether a row holds a whole episode: its turns are numbered, or its states are SCONE's."""
    if (columns := named_columns(header, [])) is None:
        return False
    numbered = any(plain_name(header[column])[-1].isdigit() for column in columns.instructions)
    return numbered or has_scone_states(head)


def has_scone_states(head: str) -> bool:
    return _SCONE_STATE.search(head) is not None


def named_columns(header: list[str], row: list[str]) -> Columns | None:
    """Returns the columns that a header names, or None if they do not account for the first row.

    Columns of any other name, such as pandas' index, are left out.
    """
    names = list(map(plain_name, header))
    instructions, states = _numbered(_INSTRUCTION, names), _numbered(_STATE, names)
    first, last = _column(_FIRST_STATE, names), _column(_LAST_STATE, names)
    if first is None and states:
        first = states.pop(0)[1]
    if first is None or not instructions or any(row[len(header) :]):
        return None

    after: list[int | None] = [column for _, column in states]
    if len(states) != len(instructions):  # only some turns have a state, which its number tells
        by_number = dict(states)
        after = [by_number.get(number) for number, _ in instructions]
        if states and instructions[0][0] != 1:
            return None
    holding_states = {column for column, cell in enumerate(row) if looks_like_state(cell)}
    if not holding_states <= {first, last, *after}:
        return None
    identifier, split = _column(_ID, names), _column(_SPLIT, names)
    said = [column for _, column in instructions]
    if identifier is None and first > 0 and first - 1 not in (*said, split):
        identifier = first - 1  # as in the official layout
    return Columns(identifier, first, said, after, last, split)


def _column(pattern: re.Pattern[str], names: list[str]) -> int | None:
    return next((column for column, name in enumerate(names) if pattern.fullmatch(name)), None)


def _numbered(pattern: re.Pattern[str], names: list[str]) -> list[tuple[int, int]]:
    """The number in each matching name, or -1 if it has none, with its column, in order."""
    matches = [(pattern.fullmatch(name), column) for column, name in enumerate(names)]
    return sorted((int(match[1] or -1), column) for match, column in matches if match)
