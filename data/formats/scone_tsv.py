"""SCONE's official table: id, first state, then an instruction and a state for each turn."""

import csv
import re
from collections.abc import Iterator

from worldstep.data.episode import NO_STATE, Episode
from worldstep.data.errors import InputError, located
from worldstep.data.formats.fields import Reading, is_state
from worldstep.data.formats.text import TextFile
from worldstep.data.worlds.base import World

_STATE_START = re.compile(r"\s*(1|grid)\s*:\S", re.IGNORECASE)
_SEPARATOR = re.compile(r"""([\t,;|])[ "]*(?:1|grid):\S""", re.IGNORECASE)
_MAX_HEADING_ROWS = 5


def table_rows(file: TextFile) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold episodes, by line number. Titles and a header may stand above them."""
    heading_rows, started = 0, False
    for number, cells in _rows(file):
        if not started and heading_rows and cells[0].startswith(("{", "[")):
            raise located(file.at(1), f"only JSON may stand above the JSON of line {number}")
        started = started or _may_be_episode(cells)
        if started:
            yield number, cells
        elif (heading_rows := heading_rows + 1) > _MAX_HEADING_ROWS:
            break
    if heading_rows and not started:
        cause = "not a format that worldstep reads (SCONE TSV or JSON, gSCAN, or episodes)"
        raise located(file.at(1), cause)


def parse_row(cells: list[str], reading: Reading) -> Episode:
    written = max(index for index, cell in enumerate(cells) if cell) + 1
    if written < 3:
        raise InputError(f"expected an id, a state and an instruction, but found {written} fields")
    instructions, states = cells[2:written:2], cells[3:written:2]
    if len(states) < len(instructions) and reading.labels:
        world = reading.world_of([cells[1], *states])
        # An empty last state is an empty field, whose separator editors tend to strip.
        if not _could_be_empty(world, [cells[1], *states][-1], len(cells) > written):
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


def _could_be_empty(world: World, previous: str, has_field: bool) -> bool:
    if not is_state(world, ""):
        return False
    if has_field or not is_state(world, previous):
        return True
    _, _, reached = world.successors(world.parse(previous)[None])
    return not reached.any(axis=(1, 2)).all()
