"""Gathers a table's rows into conversations, however they are ordered."""

import contextlib
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby, pairwise
from typing import NamedTuple

import orjson

from worldstep.data.errors import excerpt, located
from worldstep.data.formats.text import TextFile
from worldstep.data.formats.turn_columns import TurnColumns

_NUMBER = re.compile(r"(?:[a-z]+[-_ ]?)?(-?\d+(?:\.\d+)?(?:e\+\d+)?)", re.I)  # 3, 3.0, turn_3
_BY_CONVERSATION = "SELECT min(line) OVER (PARTITION BY name), line, cells FROM rows ORDER BY 1, 2"


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        return "" if column is None else self.cells[column]


class RowGroups:
    """Each conversation's rows, in turn order. They wait in a temporary database, not in memory."""

    def __init__(self, file: TextFile, columns: TurnColumns, rows: Iterable[Row]) -> None:
        self._file, self._columns = file, columns
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute("CREATE TABLE rows (name, line, cells)")
        self._database.executemany("INSERT INTO rows VALUES (?, ?, ?)", self._named(rows))

    def close(self) -> None:
        self._database.close()

    def __iter__(self) -> Iterator[list[Row]]:
        for _, found in groupby(self._database.execute(_BY_CONVERSATION), lambda row: row[0]):
            rows = [Row(line, orjson.loads(cells)) for _, line, cells in found]
            yield from map(self._ordered, self._by_split(rows))

    def _named(self, rows: Iterable[Row]) -> Iterator[tuple[str, int, bytes]]:
        name, columns, previous = "", self._columns, None
        for row in rows:
            if columns.id is not None:
                # A spreadsheet may give the id only in a conversation's first row.
                name = row.cells[columns.id] = row.cells[columns.id] or name
                if not name:
                    raise located(self._file.at(row.line), "the row has no conversation's id")
            elif previous is None or self._starts_anew(previous, row):
                name = str(row.line)
            previous = row
            yield name, row.line, orjson.dumps(row.cells)

    def _starts_anew(self, previous: Row, row: Row) -> bool:
        if self._columns.turn is None:
            return True
        step = self._turn(row) - self._turn(previous)
        return step < 0 or (step == 0 and self._columns.role is None)

    def _by_split(self, rows: list[Row]) -> list[list[Row]]:
        """Each split may use an id for a conversation of its own, but none may be cut in two."""
        parts: dict[str, list[Row]] = defaultdict(list)
        split = ""
        for row in rows:
            split = row.cell(self._columns.split) or split
            parts[split].append(row)
        if len(parts) > 1 and (
            self._columns.turn is None
            or len({min(map(self._turn, part)) for part in parts.values()}) > 1
        ):
            cause = f"one conversation has rows in the splits {excerpt([*parts])}"
            raise located(self._file.at(rows[0].line), f"{cause}; give it a single split")
        return list(parts.values())

    def _ordered(self, rows: list[Row]) -> list[Row]:
        if self._columns.turn is None:
            with contextlib.suppress(ValueError):  # Other times, such as 1/2/24, are ambiguous.
                return sorted(rows, key=lambda row: _seconds(row.cell(self._columns.time)))
            return rows
        rows = sorted(rows, key=self._turn)
        for one, other in pairwise(rows) if self._columns.role is None else ():
            if self._turn(one) == self._turn(other):
                turn = excerpt(other.cell(self._columns.turn))
                cause = f"this conversation already has a turn {turn}, on line {one.line}"
                raise located(self._file.at(other.line), cause)
        return rows

    def _turn(self, row: Row) -> float:
        if not (number := _NUMBER.fullmatch(cell := row.cell(self._columns.turn))):
            raise located(self._file.at(row.line), f"the turn's number is {excerpt(cell)}")
        return float(number[1])


def _seconds(time: str) -> float:
    if _NUMBER.fullmatch(time):
        return float(time)
    return datetime.fromisoformat(time.replace("Z", "+00:00")).timestamp()
