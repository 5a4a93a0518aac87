"""Reads a table with a row for each turn, or for each message, and a column for each field."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import Any

from worldstep.data.episode import NO_STATE
from worldstep.data.errors import InputError, excerpt, located
from worldstep.data.formats.chat_log import ASSISTANT, ROLES, USER, Message, Turns, turns_of
from worldstep.data.formats.conversation import UNSET
from worldstep.data.formats.fields import Reading, keyword
from worldstep.data.formats.row_groups import Row, RowGroups
from worldstep.data.formats.scone_columns import has_scone_states, is_scone_header
from worldstep.data.formats.tables import Header, cell_value, plain_name, rows_below
from worldstep.data.formats.text import TextFile
from worldstep.data.formats.turn_columns import (
    EXAMPLE,
    TURN_NUMBER,
    Contents,
    TurnColumns,
    has_words,
    turn_columns,
)
from worldstep.data.utils.progress import log
from worldstep.data.worlds.form import forms
from worldstep.data.worlds.registry import TEXT

_ROWS_SAMPLED = 200
_BLANK = UNSET | {NO_STATE}
_WHOLE_STATE = re.compile(r"\{|[^:]*[^\W\d][^:]*:")
_WHOLE_FLOAT = re.compile(r"-?\d{1,15}\.0")
_NO_WORDS = ("NULL", "NaN", "nan")  # an empty cell, from a database or from pandas
_SYSTEM = ("system", "sys", "wizard")  # the assistant, in tables that have no other name for it


def holds_turns(names: list[str], head: str) -> bool:
    return has_words(names) and not (is_scone_header(names, head) or has_scone_states(head))


def conversation_objects(
    file: TextFile, header: Header, reading: Reading
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields each conversation as an episode's object, with the line of its first turn."""
    rows = map(Row._make, rows_below(file, header))
    sample = list(islice(rows, _ROWS_SAMPLED))
    if not sample:
        return
    try:
        columns = _columns(header.names, sample)
    except InputError as error:
        raise located(file.at(header.line), f"{error}. {EXAMPLE}") from None
    reading.unused.update(columns.unused)
    with contextlib.closing(RowGroups(file, columns, chain(sample, rows))) as groups:
        table = _Table(file, header, columns, groups, reading)
        for group in groups:
            yield group[0].line, table.episode(group)


def _columns(names: list[str], sample: list[Row]) -> TurnColumns:
    cells = [{row.cells[at] for row in sample} - _BLANK for at in range(len(names))]
    contents = Contents(
        roles={at for at, found in enumerate(cells) if USER in map(_role, found)},
        states={at for at, found in enumerate(cells) if any(map(_WHOLE_STATE.match, found))},
        words={at for at, found in enumerate(cells) if not all(map(TURN_NUMBER.fullmatch, found))},
    )
    columns = turn_columns(names, contents)
    if columns.id is not None and names[columns.id].lower() == "id":
        turns = [row.cell(columns.turn) for row in sample[:2]]
        has_replies = any(_role(row.cell(columns.role)) == ASSISTANT for row in sample)
        has_turns = has_replies or turns in (["0", "1"], ["1", "2"])
        if has_turns and len(cells[columns.id]) == len(sample):  # It numbers the rows.
            columns = turn_columns(names, contents, ignored=columns.id)
    if columns.id is None and columns.turn is None and columns.before is None:
        raise InputError("no column says which conversation a row belongs to")
    return columns


class _Table:
    """Holds what only the whole table can tell, and turns a conversation's rows into an object."""

    def __init__(
        self,
        file: TextFile,
        header: Header,
        columns: TurnColumns,
        groups: Iterable[list[Row]],
        reading: Reading,
    ) -> None:
        self._file, self._columns, self._reading = file, columns, reading
        self._paths = {column: _path(name) for name, column in columns.fields.items()}
        # pandas writes 2 as 2.0 throughout a column that has gaps.
        self._floats = set(columns.fields.values())
        roles, labelled, opens, closes = set(), set(), False, False
        for rows in groups:
            opens |= bool(self._said(rows[0]))
            closes |= bool(self._said(rows[-1]))
            for row in rows:
                roles.add(role := row.cell(columns.role))
                self._floats -= {c for c in self._floats if not _may_be_float(row.cells[c])}
                if role not in labelled and any(row.cells[c] not in _BLANK for c in self._paths):
                    labelled.add(role)
        named = ASSISTANT in map(_role, roles)
        self._roles = ROLES if named else ROLES | dict.fromkeys(_SYSTEM, ASSISTANT)
        labellers = {self._roles.get(keyword(role)) for role in labelled}
        if reading.labels and ASSISTANT in labellers and USER not in labellers:
            cause = f"only the assistant's rows fill in {excerpt([*columns.fields])}"
            raise located(file.at(header.line), f"{cause}; put each form in the user's row")
        # If no first row has the assistant's words, they come before the user's. If no last row
        # has, they are replies. Otherwise a row is read from left to right.
        self._replies = False
        if columns.assistant is not None and opens:
            name = header.names[columns.assistant]
            self._replies = _is_reply(name, columns.assistant > columns.words or not closes)
            if self._replies:
                log.info("%s: %r is taken as the reply to the user in its row.", file.path, name)

    def episode(self, rows: list[Row]) -> dict[str, Any]:
        columns = self._columns
        turns = self._turns(rows) if columns.role is None else self._messages(rows)
        if "total" in keyword(rows[0].cell(columns.id)).split() and not any(turns.user):
            raise located(self._file.at(rows[0].line), "this is a row of totals; remove it")
        fields: dict[str, Any] = {"id": rows[0].cell(columns.id), "instructions": turns.user}
        if columns.role is not None or columns.assistant is not None:
            fields["assistant"] = turns.assistant
        first = rows[0].cell(columns.before)
        finals = [cell for row in rows if (cell := row.cell(columns.final))]
        if columns.before is not None or columns.after is not None:
            fields["state"] = self._whole(first, rows[0])
        fields["states"] = turns.states
        if finals and turns.states[-1:] == [None]:
            turns.states[-1] = self._whole(finals[-1], rows[-1])
        elif finals:
            fields["final_state"] = self._whole(finals[-1], rows[-1])
        if self._reading.keep_unread and columns.unused:
            fields["original_columns"] = {
                name: [row.cells[column] for row in rows] for name, column in columns.unused.items()
            }
        return fields | {"split": max(row.cell(columns.split) for row in rows)}

    def _turns(self, rows: list[Row]) -> Turns:
        columns = self._columns
        said = list(map(self._said, rows))
        if self._replies and said[-1]:
            self._reading.unused.add("the assistant's words after the last turn")
        states = list(map(self._state, rows))
        if columns.before is not None and columns.after is None:
            states = [*(self._whole(row.cell(columns.before), row) for row in rows[1:]), None]
        elif columns.before is not None and any(
            row.cell(columns.after) != later.cell(columns.before) for row, later in pairwise(rows)
        ):
            self._reading.unused.add("a state before a turn, where it is not that after the last")
        user = [row.cell(columns.words) for row in rows]
        return Turns(user, ["", *said[:-1]] if self._replies else said, states)

    def _messages(self, rows: list[Row]) -> Turns:
        messages, held = [], None
        for row in rows:
            if not (name := keyword(row.cell(self._columns.role))):
                raise located(self._file.at(row.line), "the message has no role")
            if (role := self._roles.get(name)) is None:
                self._reading.unused.add(f"messages of the role {excerpt(name)}")
                continue
            state = self._state(row)
            if role == USER:
                held = state
            elif state and state != held:
                self._reading.unused.add("the fields in the assistant's rows")
            messages.append(Message(role, row.cell(self._columns.words), state))
        return turns_of(messages, self._reading)

    def _said(self, row: Row) -> str:
        cell = row.cell(self._columns.assistant)
        return "" if cell in _NO_WORDS else cell

    def _state(self, row: Row) -> Any:
        """Returns the state after a row, or None if it is not known."""
        if self._columns.after is not None:
            cell = row.cell(self._columns.after)
            return self._whole(cell, row) if cell else None
        cells = {column: row.cells[column] for column in self._paths}
        if set(cells.values()) <= {NO_STATE}:
            return None
        if NO_STATE in cells.values():
            cause = f"`{NO_STATE}` marks a turn without a label; put it in every field, or in none"
            raise located(self._file.at(row.line), cause)
        try:
            values = {
                self._paths[column]: float(cell) if column in self._floats else cell_value(cell)
                for column, cell in cells.items()
                if cell not in UNSET
            }
            return forms.unflatten(values)
        except InputError as error:
            raise located(self._file.at(row.line), error) from None

    def _whole(self, cell: str, row: Row) -> Any:
        if self._reading.world is TEXT or not cell.startswith("{"):
            return cell
        try:
            return cell_value(cell)
        except InputError as error:
            raise located(self._file.at(row.line), error) from None


def _role(cell: str) -> str | None:
    return ROLES.get(keyword(cell))


def _is_reply(name: str, by_default: bool) -> bool:
    """Whether the assistant's words follow the user's in a row. The column's name may say."""
    words = set(plain_name(name).split())
    if words & {"before", "previous", "prev", "last", "prior"}:
        return False
    return "after" in words or by_default


def _may_be_float(cell: str) -> bool:
    return cell in _BLANK or _WHOLE_FLOAT.fullmatch(cell) is not None


def _path(name: str) -> str:
    """`hotel.area` names a nested field, but `No.` and `No. of guests` do not."""
    keys = name.split(".")
    return forms.path_of(keys if all(key and key == key.strip() for key in keys) else [name])
