"""Reads the rows of a TSV or CSV file, and finds its header."""

import csv
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from worldstep.data.errors import InputError, excerpt, located
from worldstep.data.formats.fields import is_too_deep, literal
from worldstep.data.formats.text import TextFile
from worldstep.data.utils.limits import TOO_DEEP
from worldstep.data.utils.progress import log

MAX_HEADING_ROWS = 5

# The mark that stands before a state is the table's delimiter.
_BEFORE_A_STATE = re.compile(r"""([\t,;|])[ "]*(?:1|grid):\S""", re.IGNORECASE)
_UNCLOSED = "a quotation mark opens a field, and is not closed"


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def plain_name(name: str) -> str:
    """Writes `# Dialogue ID`, `dialogue_id` and `dialogueId` alike."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()


def find_header(file: TextFile, fits: Callable[[list[str]], bool]) -> Header | None:
    """Returns the first of the top lines whose cells fit, without consuming it."""
    lines = enumerate(file.head.split("\n"), start=1)
    written = ((number, line) for number, line in lines if line.strip('\t,;|" '))
    for number, line in islice(written, MAX_HEADING_ROWS + 1):
        if line.startswith('{"'):  # JSON, below a comment or a code fence
            return None
        delimiter = _delimiter_of(line)
        if fits(names := [cell.strip() for cell in _cells_as_typed(line, delimiter)]):
            while names and not names[-1]:
                names.pop()
            return Header(number, delimiter, names)
    return None


def rows_below(file: TextFile, header: Header) -> Iterator[tuple[int, list[str]]]:
    """Yields the rows below a header, with a cell for each of its names."""
    width = len(header.names)
    for number, cells in table_rows(file, header.delimiter):
        if number < header.line:
            log.warning("%s: skipped as a title or a header.", file.at(number))
        elif number == header.line and any("\n" in cell for cell in cells):
            raise located(file.at(number), "a column's name has a line break; put it on one line")
        elif any(cells[width:]):
            raise located(file.at(number), "the row has more cells than the header")
        elif cells[:width] != header.names:  # Files that were joined repeat it.
            yield number, cells[:width] + [""] * (width - len(cells))


def table_rows(file: TextFile, delimiter: str | None = None) -> Iterator[tuple[int, list[str]]]:
    """Yields each row that is not blank, with the number of the line on which it begins.

    By default, the delimiter is the mark before the first state, or else that of the first line.
    """
    before_a_state = None if delimiter else _BEFORE_A_STATE.search(file.head)
    delimiter = delimiter or (before_a_state[1] if before_a_state else _first_delimiter(file))
    for number, row in _records(file, delimiter):
        # A file may have no quoting, so a stray mark must not swallow the rows that follow.
        for cell in (cell for cell in row if "\n" in cell or "\t" in cell):
            has_a_row = "\n" in cell and delimiter == "\t" and cell.count("\t") >= len(row) - 1 > 1
            if has_a_row or (before_a_state and _BEFORE_A_STATE.search(cell)):
                raise located(file.at(number), _UNCLOSED)
        if any(cells := [cell.strip() for cell in row]):
            yield number, cells


def table_objects(
    file: TextFile, header: Header | None = None, as_text: Callable[[str], bool] = lambda _: False
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields each row below the header as an object, in which an empty cell is None.

    A cell that spells a list or an object becomes one, unless `as_text` holds for its column.
    """
    if (header := header or find_header(file, bool)) is None:
        return
    names = [name.lower() for name in header.names]
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise located(file.at(header.line), f"two columns are named {excerpt(repeated[0])}")
    for number, cells in rows_below(file, header):
        named = zip(names, cells, strict=True)
        try:
            fields = {
                n: cell if as_text(n) else cell_value(cell) if cell else None for n, cell in named
            }
        except InputError as error:
            raise located(file.at(number), error) from None
        yield number, fields


def cell_value(cell: str) -> Any:
    """Returns the list or object that a cell spells, or else its text."""
    if cell.startswith(("[", "{")) and cell.endswith(("]", "}")) and is_too_deep(cell):
        raise InputError(f"a cell is {TOO_DEEP}")
    return literal(cell)


def _records(file: TextFile, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    taken: list[str] = []  # the lines of the record that is being read

    def lines() -> Iterator[str]:
        for _, line in file.lines():
            taken.append(line)
            yield line

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        number = reader.line_num + 1
        taken.clear()
        try:
            yield number, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if "field limit" in str(error):
                limit = f"{csv.field_size_limit():,} characters, which is the limit"
                cause = f"a cell has over {limit}, or a quotation mark is not closed"
            elif "expected after" in str(error) and len(taken) == 1:
                yield number, _cells_as_typed(taken[0].removesuffix("\n"), delimiter)
                continue
            else:
                cause = _UNCLOSED if "expected" in str(error) else f"malformed table ({error})"
            raise located(file.at(number), cause) from None


def _cells_as_typed(line: str, delimiter: str) -> list[str]:
    """Splits a line in which quotation marks are text, unless they enclose a whole cell."""
    mark = re.escape(delimiter)
    cells = re.finditer(rf' *"((?:[^"]|"")*)" *{mark}|([^{mark}]*){mark}', line + delimiter)
    return [cell[2] if cell[1] is None else cell[1].replace('""', '"') for cell in cells]


def _first_delimiter(file: TextFile) -> str:
    return _delimiter_of(file.head.lstrip("\n").partition("\n")[0])


def _delimiter_of(line: str) -> str:
    return "\t" if "\t" in line else max("\t,;|", key=line.count)
