"""SCONE's official table: id, first state, then an instruction and a state for each turn.

A header may name those columns in any order, among others.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from worldstep.data.episode import NO_STATE, Episode
from worldstep.data.errors import InputError, excerpt, located
from worldstep.data.formats.conversation import conversation
from worldstep.data.formats.fields import Reading, is_only_text, is_state
from worldstep.data.formats.scone_columns import (
    Columns,
    is_scone_header,
    looks_like_state,
    named_columns,
)
from worldstep.data.formats.tables import MAX_HEADING_ROWS, find_header, table_rows
from worldstep.data.formats.text import TextFile
from worldstep.data.formats.turn_columns import EXAMPLE
from worldstep.data.utils.limits import MAX_TURNS, at_most
from worldstep.data.utils.progress import log
from worldstep.data.worlds.base import BaseWorld, acts_once
from worldstep.data.worlds.registry import FORM, TEXT

_PLACEHOLDER = re.compile(r"[\W\d_]*|n/?a|nan|none|null|unknown|x+", re.IGNORECASE)
_REMEDY = f"write {NO_STATE} for a state that is not given, or name the columns in a header"


class SconeRow(NamedTuple):
    cells: list[str]
    columns: Columns | None  # None for the official order

    @property
    def split(self) -> str | None:
        column = self.columns.split if self.columns else None
        return self.cells[column] if column is not None and column < len(self.cells) else None


def scone_rows(file: TextFile, reading: Reading) -> Iterator[tuple[int, SconeRow]]:
    """Yields the rows that hold episodes, by line number. Titles and a header may stand above."""
    header = find_header(file, lambda names: is_scone_header(names, file.head))
    has_text_states = header and not re.search(r"[\t,;|\n][ \"]*(1|grid):\S", file.head)
    rows = table_rows(file, header.delimiter if header and has_text_states else None)
    headings: list[tuple[int, list[str]]] = []
    for number, cells in islice(rows, MAX_HEADING_ROWS + 1):
        if cells[0].startswith(("{", "[")) and headings:
            raise located(file.at(1), f"only JSON may stand above the JSON of line {number}")
        if not (number > header.line if header else _may_be_episode(cells)):
            headings.append((number, cells))
            continue
        columns = named_columns(headings[-1][1], cells) if headings else None
        reading.unused.update(columns.unused(headings[-1][1]) if columns else ())
        for skipped, _ in headings[:-1] if columns else headings:
            log.warning("%s: skipped as a title or a header.", file.at(skipped))
        # Columns before the id are an index, and a table that starts with a state has no id.
        state_column = next((at for at, cell in enumerate(cells) if looks_like_state(cell)), 1)
        indexed = state_column > 1 and all(c.isdecimal() for c in cells[: state_column - 1])
        start = state_column - 1 if indexed and cells[1] and not columns else 0
        no_id = [""] if state_column == 0 and cells[1:] and not columns else []
        for line, row in chain([(number, cells)], rows):
            yield line, SconeRow(no_id + row[start:], columns)
        return
    if headings:
        cause = f"not a format that worldstep reads; it begins {excerpt(headings[0][1])}"
        raise located(file.at(1), f"{cause}. {EXAMPLE}")


def parse_row(row: SconeRow, reading: Reading) -> Episode:
    if row.columns:
        return _parse_named(row.cells, row.columns, reading)
    cells = row.cells
    written = max((index + 1 for index, cell in enumerate(cells) if cell), default=0)
    if written < 3:
        raise InputError(f"expected an id, a state and an instruction, but found {written} fields")
    instructions, states = cells[2:written:2], cells[3:written:2]
    at_most(MAX_TURNS, len(instructions), "the episode has {} turns")
    if not reading.labels:
        _check_alternation(states, reading)
    if len(states) < len(instructions) and (reading.labels or any(map(looks_like_state, states))):
        world = reading.world_of([cells[1], *states])
        # An empty last state is an empty field, whose separator editors tend to strip.
        if len(cells) > written:
            complete = is_state(world, "") or not reading.labels
        else:
            complete = _could_be_empty(world, [cells[1], *states])
        if not complete:
            raise InputError(f"no state follows instruction {len(instructions)}; {_REMEDY}")
        states.append("")
    return reading.episode(cells[0], cells[1], instructions, states)


def _check_alternation(states: list[str], reading: Reading) -> None:
    """Labels that are not read may be broken, but an instruction must not be dropped as one."""
    for turn, cell in enumerate(states, start=1):
        if not re.search(r"\d\s*:", cell) and not _PLACEHOLDER.fullmatch(cell):
            cause = f"{excerpt(cell)} stands where the state after instruction {turn} belongs"
            if " " in cell:
                raise InputError(f"{cause}; {_REMEDY}")
            if not reading.is_trial:
                log.warning("%s: %s, and is not run as an instruction.", reading.origin, cause)


def _parse_named(cells: list[str], columns: Columns, reading: Reading) -> Episode:
    def cell(column: int | None) -> str:
        return cells[column] if column is not None and column < len(cells) else ""

    instructions = [cell(column) for column in columns.instructions]
    while instructions and not instructions[-1]:  # a shorter episode than the table's longest
        instructions.pop()
    state_columns = columns.states[: len(instructions)]
    if state_columns and columns.last_state is not None and not cell(state_columns[-1]):
        state_columns[-1] = columns.last_state

    states = [cell(columns.first_state)]
    if reading.world is None and is_only_text([*states, *map(cell, state_columns)]):
        reading.expect(TEXT)
    for column in state_columns if reading.labels else ():
        # pandas writes a missing value as an empty cell, which is also Tangrams' empty row.
        given = cell(column) or (
            column is not None
            and reading.world not in (TEXT, FORM)
            and _could_be_empty(reading.world_of(states), states)
        )
        states.append(cell(column) if given else NO_STATE)
    if reading.world is FORM:
        name, first = cell(columns.id), states[0]
        return conversation(reading, name, instructions, (), states[1:], first_state=first)
    return reading.episode(cell(columns.id), states[0], instructions, states[1:])


def _may_be_episode(cells: list[str]) -> bool:
    """True of a damaged episode too, which must be an error and not be skipped as a title."""
    empty_start = len(cells) > 2 and not cells[1] and bool(cells[2])
    return empty_start or any(map(looks_like_state, cells))


def _could_be_empty(world: BaseWorld, earlier: list[str]) -> bool:
    """Whether the world's rules let the state after the `earlier` ones be the empty one."""
    if not is_state(world, ""):
        return False
    known = [turn for turn, text in enumerate(earlier) if is_state(world, text)]
    if not known or not acts_once(world):
        return True
    reached = world.parse(earlier[known[-1]])[None]
    for _ in earlier[known[-1] :]:
        reached = np.unique(world.successors(reached)[2], axis=0)
        if not reached.any(axis=(1, 2)).all():
            return True
    return False
