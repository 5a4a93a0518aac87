"""SCONE's official table: id, first state, then an instruction and a state for each turn."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from worldstep.data.episode import NO_STATE, Episode
from worldstep.data.errors import InputError, located
from worldstep.data.formats.fields import Reading, is_state
from worldstep.data.formats.text import TextFile
from worldstep.data.limits import MAX_TURNS, at_most
from worldstep.data.progress import log
from worldstep.data.worlds.base import World

_STATE_START = re.compile(r"\s*(1|grid)\s*:\S", re.IGNORECASE)
_SEPARATOR = re.compile(r"""([\t,;|])[ "]*(?:1|grid):\S""", re.IGNORECASE)
_MAX_HEADING_ROWS = 5


def table_rows(file: TextFile) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold episodes, by line number. Titles and a header may stand above them."""
    rows = _rows(file)
    headings: list[int] = []
    for number, cells in islice(rows, _MAX_HEADING_ROWS + 1):
        if cells[0].startswith(("{", "[")) and headings:
            raise located(file.at(1), f"only JSON may stand above the JSON of line {number}")
        if _may_be_episode(cells):
            for heading in headings:
                log.warning("%s: skipped as a title or a header.", file.at(heading))
            yield number, cells
            yield from rows
            return
        headings.append(number)
    if headings:
        cause = "not a format that worldstep reads (SCONE TSV or JSON, gSCAN, or episodes)"
        raise located(file.at(1), cause)


def parse_row(cells: list[str], reading: Reading) -> Episode:
    written = max(index for index, cell in enumerate(cells) if cell) + 1
    if written < 3:
        raise InputError(f"expected an id, a state and an instruction, but found {written} fields")
    instructions, states = cells[2:written:2], cells[3:written:2]
    at_most(MAX_TURNS, len(instructions), "the episode has {} turns")
    if len(states) < len(instructions) and reading.labels:
        world = reading.world_of([cells[1], *states])
        # An empty last state is an empty field, whose separator editors tend to strip.
        if not _could_be_empty(world, [cells[1], *states], len(cells) > written):
            raise InputError(
                f"no state follows instruction {len(instructions)}; "
                f"write {NO_STATE} for one that is not given"
            )
        states.append("")
    return reading.episode(cells[0], cells[1], instructions, states)


def _rows(file: TextFile) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, with the line on which each begins."""
    found = _SEPARATOR.search(file.head)
    lines = (line for _, line in file.lines())
    reader = csv.reader(lines, delimiter=found[1] if found else "\t", skipinitialspace=True)
    number = 1
    try:
        for row in reader:
            # The official files have no quoting, so a stray mark must not swallow what follows.
            if any(_SEPARATOR.search(cell) for cell in row if "\n" in cell or "\t" in cell):
                raise located(file.at(number), "a quotation mark opens a field, and is not closed")
            if any(cells := [cell.strip() for cell in row]):
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise located(file.at(number), f"malformed table ({error})") from None


def _may_be_episode(cells: list[str]) -> bool:
    """True of a damaged episode too, which must be an error and not be skipped as a title."""
    empty_start = len(cells) > 2 and not cells[1] and bool(cells[2])
    return empty_start or any(_STATE_START.match(cell) or " 2:" in cell for cell in cells)


def _could_be_empty(world: World, earlier: list[str], has_field: bool) -> bool:
    """Whether the state after `earlier` may be the empty one."""
    if not is_state(world, ""):
        return False
    known = [turn for turn, text in enumerate(earlier) if is_state(world, text)]
    if has_field or not known:
        return True
    reached = world.parse(earlier[known[-1]])[None]
    for _ in earlier[known[-1] :]:
        reached = np.unique(world.successors(reached)[2], axis=0)
        if not reached.any(axis=(1, 2)).all():
            return True
    return False
