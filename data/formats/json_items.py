"""Streams the examples of a JSON file: one a line, a list, or gSCAN's object of splits.

Values are decoded one at a time from a sliding window, so memory stays flat on a file of
gigabytes, and each comes with its line number, which event parsers do not give.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from worldstep.data.errors import InputError, excerpt, located
from worldstep.data.formats.text import MAX_RECORD_CHARS, TextFile
from worldstep.data.utils.limits import MAX_NESTING, TOO_DEEP, nests_too_deeply

_BLOCK_CHARS = 2**20
_SPACE = re.compile(r"\s*")
_SPLITS = re.compile(r'"examples"\s*:\s*\{\s*"[^"]*"\s*:\s*\[')


class Item(NamedTuple):
    split: str | None
    line: int
    value: Any


def is_json(file: TextFile) -> bool:
    return file.head.lstrip().startswith(("{", "["))


def holds_splits(file: TextFile) -> bool:
    return file.head.lstrip().startswith("{") and _SPLITS.search(file.head) is not None


def json_items(file: TextFile) -> Iterator[Item]:
    first_line = file.head.lstrip().partition("\n")[0].strip()
    if holds_splits(file):
        yield from _Window(file).splits()
    elif first_line.startswith("[") or first_line.endswith(("{", "[", ",")):
        yield from _Window(file).documents()
    else:
        for number, line in file.lines():
            if not line.isspace():
                try:
                    value = orjson.loads(line)
                except orjson.JSONDecodeError as error:
                    value = _with_nan(line, file.at(number), error.msg)
                if line.count("{") + line.count("[") > MAX_NESTING:
                    _check_nesting(value, file.at(number))
                yield Item(None, number, value)


def _with_nan(line: str, origin: str, cause: str) -> Any:
    """Python writes NaN and Infinity, which are not JSON. They become null."""
    try:
        return orjson.loads(orjson.dumps(json.loads(line)))
    except (ValueError, TypeError, RecursionError):
        raise _malformed(origin, cause) from None


def _check_nesting(value: Any, origin: str) -> None:
    if nests_too_deeply(value):
        raise _malformed(origin, f"a value is {TOO_DEEP}")


def _malformed(origin: str, cause: str) -> InputError:
    return located(origin, f"malformed JSON ({cause})")


class _Window:
    """Decodes JSON values one at a time, holding only a block of the file."""

    def __init__(self, file: TextFile) -> None:
        self._file = file
        self._decoder = json.JSONDecoder(parse_constant=lambda _: None)  # NaN, as in a line
        self._text = ""
        self._at = 0
        self._line = 1

    def documents(self) -> Iterator[Item]:
        while start := self._peek():
            if start == "[":
                yield from self._list(None)
            else:
                yield self._item(None)

    def splits(self) -> Iterator[Item]:
        for key in self._keys():
            if key != "examples":
                self._value()
                continue
            for split in self._keys():
                yield from self._list(split)
        if self._peek():
            raise _malformed(self._file.at(self._line), "more text after the end")

    def _list(self, split: str | None) -> Iterator[Item]:
        for _ in self._members("[", "]"):
            yield self._item(split)

    def _item(self, split: str | None) -> Item:
        item = Item(split, self._line, self._value())
        try:
            text = orjson.dumps(item.value)  # Python's decoder takes what cannot be written back
        except orjson.JSONEncodeError as error:
            _check_nesting(item.value, self._file.at(item.line))
            raise _malformed(self._file.at(item.line), str(error)) from None
        if text.count(b"{") + text.count(b"[") > MAX_NESTING:
            _check_nesting(item.value, self._file.at(item.line))
        return item

    def _keys(self) -> Iterator[str]:
        for _ in self._members("{", "}"):
            key = self._value()
            self._take(":")
            yield str(key)

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        while self._peek() != closing:
            yield
            if self._peek() != closing:
                self._take(",")
        self._take(closing)

    def _take(self, mark: str) -> None:
        if (found := self._peek()) != mark:
            seen = excerpt(found) if found else "the end of the file"
            raise _malformed(self._file.at(self._line), f"expected {mark!r}, found {seen}")
        self._at += 1

    def _peek(self) -> str:
        """Returns the next character that is not a space, or nothing at the end of the file."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._advance(space.end() if space else self._at)
            if self._at < len(self._text) or not self._extend():
                return self._text[self._at : self._at + 1]

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                line = self._line + self._text.count("\n", self._at, error.pos)
                self._check_size(line, error)
                if not self._extend():
                    raise _malformed(self._file.at(line), error.msg) from None
            except (RecursionError, ValueError):
                cause = "a value is nested too deeply, or too large"
                raise _malformed(self._file.at(self._line), cause) from None
            else:
                # A number near the window's edge may go on in the next block.
                if end + 2 < len(self._text) or not self._extend():
                    self._advance(end)
                    return value

    def _check_size(self, line: int, error: json.JSONDecodeError) -> None:
        """Gives up on a value that has still not ended at the size limit."""
        if len(self._text) - self._at <= MAX_RECORD_CHARS:
            return
        cut_by_window = error.msg.startswith("Unterminated") or len(self._text) - error.pos < 16
        if cut_by_window:
            cause = f"this example has over {MAX_RECORD_CHARS:,} characters, which is the limit"
            raise located(self._file.at(self._line), cause) from None
        raise _malformed(self._file.at(line), error.msg) from None

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _extend(self) -> bool:
        block = self._file.read(_BLOCK_CHARS)
        if block:
            self._text, self._at = self._text[self._at :] + block, 0
            self._file.check_decoded(self._text, self._line)
        return bool(block)
