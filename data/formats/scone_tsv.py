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
    found = _SEPARATOR.search(file.head)
    separator = found[1] if found else "\t"
    heading_rows, started = 0, False
    for number, line in file.lines():
        try:
            cells = _cells(line.rstrip("\n"), separator)
        except csv.Error as error:
            raise located(file.at(number), f"malformed quoting ({error})") from None
        if not any(cells):
            continue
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


def _cells(line: str, separator: str) -> list[str]:
    if separator == "\t":
        # The official files have no quoting, so a quotation mark counts only around a whole field.
        cells = [cell.strip() for cell in line.split("\t")]
        return [_unquoted(cell) for cell in cells]
    rows = csv.reader([line], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(rows, [])]


def _unquoted(cell: str) -> str:
    if len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in cell[1:-1].replace('""', ""):
        return cell[1:-1].replace('""', '"').strip()
    return cell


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
