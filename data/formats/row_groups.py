"""Gathers a table's rows into conversations, however they are ordered."""

import contextlib
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from decimal import Decimal
from itertools import groupby
from typing import NamedTuple

import orjson
from dateutil import parser  # type: ignore[import-untyped]

from worldstep.data.errors import excerpt, located
from worldstep.data.formats.text import TextFile
from worldstep.data.formats.turn_columns import TURN_NUMBER, TurnColumns

_ROUNDED = re.compile(r"\d[.,]\d{1,5}E\+\d\d")  # a long id, as Excel saves it
_NO_DATE = re.compile(r"|null|nan|\d+:[\d:.]+ ?([ap]m)?", re.I)
_YEAR_FIRST = re.compile(r"\d{4}")
_AS_ISO = "write times as 2024-03-15 10:00:00, or number the turns in a column `turn`"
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
                if _ROUNDED.fullmatch(name):
                    cause = f"a spreadsheet has rounded the id to {name}; save the ids as text"
                    raise located(self._file.at(row.line), cause)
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
        return self._by_time(rows) if self._columns.turn is None else self._by_turn(rows)

    def _by_turn(self, rows: list[Row]) -> list[Row]:
        """A speaker's messages may share a turn only if they stand together."""
        lines: dict[tuple[Decimal, str], int] = {}
        role = self._columns.role
        for turn, group in groupby(rows, self._turn):
            together = list(group)
            for row in together:
                first = lines.setdefault((turn, row.cell(role)), row.line)
                if first < (row.line if role is None else together[0].line):
                    shown = excerpt(row.cell(self._columns.turn))
                    cause = f"this conversation already has a turn {shown}, on line {first}"
                    raise located(self._file.at(row.line), cause)
        return sorted(rows, key=self._turn)

    def _turn(self, row: Row) -> Decimal:
        """A float would round a long message id."""
        if not (number := TURN_NUMBER.fullmatch(cell := row.cell(self._columns.turn))):
            raise located(self._file.at(row.line), f"the turn's number is {excerpt(cell)}")
        return Decimal(number[1])

    def _by_time(self, rows: list[Row]) -> list[Row]:
        """1/2/24 is two dates. If they give two orders, only the file's own is trusted."""
        if len(rows) == 1 or any(_NO_DATE.fullmatch(row.cell(self._columns.time)) for row in rows):
            return rows
        if (month_first := self._sorted(rows, day_first=False)) == rows:
            return rows
        if (day_first := self._sorted(rows, day_first=True)) in (rows, month_first):
            return day_first
        cause = "the order of this conversation's rows depends on whether its dates have the day"
        raise located(self._file.at(rows[0].line), f"{cause} or the month first; {_AS_ISO}")

    def _sorted(self, rows: list[Row], day_first: bool) -> list[Row]:
        times = {row.line: self._seconds(row, day_first) for row in rows}
        written = list(times.values())
        if written[0] > written[-1] and written == sorted(written, reverse=True):
            return rows[::-1]  # The newest is first, also among rows of the same minute.
        return sorted(rows, key=lambda row: times[row.line])

    def _seconds(self, row: Row, day_first: bool) -> float:
        time = row.cell(self._columns.time)
        with contextlib.suppress(ValueError):
            return float(time.replace(",", "."))
        try:
            day_first = day_first and not _YEAR_FIRST.match(time)
            found: datetime = parser.parse(time, dayfirst=day_first, tzinfos=_offset)
            return found.timestamp()
        except (ValueError, ArithmeticError):
            cause = f"the time is {excerpt(time)}; {_AS_ISO}"
            raise located(self._file.at(row.line), cause) from None


def _offset(name: str | None, seconds: int | None) -> int:
    """Only the order matters, so a time without an offset may as well be in UTC."""
    return seconds or 0
