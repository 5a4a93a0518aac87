"""Opens a file as text however it was saved: gzip, UTF-8 or UTF-16, any line ending."""

import codecs
import contextlib
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from typing import IO, Any

from worldstep.data import files
from worldstep.data.errors import InputError, located

MAX_RECORD_CHARS = 2**24  # one line, or one JSON example
_HEAD_CHARS = 2**16
_UNDECODED = re.compile("[\udc80-\udcff]")


class TextFile:
    """A text stream whose beginning, `head`, can be looked at before it is read."""

    def __init__(self, path: str, stream: IO[str]) -> None:
        self.path = path
        self._stream = stream
        self.head = stream.read(_HEAD_CHARS)
        self._unread = io.StringIO(self.head)

    def at(self, line: int) -> str:
        return f"{self.path}, line {line}"

    def read(self, size: int) -> str:
        return self._unread.read() or self._stream.read(size)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Every line with its number, from 1."""
        number = 0
        while True:
            line = self._unread.readline()
            if not line.endswith("\n"):
                line += self._stream.readline(MAX_RECORD_CHARS + 1)
            if not line:
                return
            number += 1
            if len(line) > MAX_RECORD_CHARS:
                raise located(self.at(number), f"the line has over {MAX_RECORD_CHARS:,} characters")
            self.check_decoded(line, number)
            yield number, line

    def check_decoded(self, text: str, first_line: int) -> None:
        if not text.isascii() and (bad := _UNDECODED.search(text)):
            line = first_line + text.count("\n", 0, bad.start())
            raise located(self.at(line), "this is not UTF-8 text; save the file as UTF-8")


@contextlib.contextmanager
def open_text(path: str) -> Iterator[TextFile]:
    with files.open_binary(path) as raw:
        binary: Any = raw
        try:
            if binary.peek(2).startswith(b"\x1f\x8b"):
                binary = gzip.GzipFile(fileobj=raw)
            start = binary.peek(4)[:4]
            if start == b"PK\x03\x04":
                raise InputError(f"{path}: this is a zip archive or a workbook, not a text file")
            yield TextFile(path, io.TextIOWrapper(binary, _encoding(start), "surrogateescape"))
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{path}: the gzip data is cut short or damaged ({error})") from None
        except UnicodeDecodeError as error:
            raise InputError(f"{path}: damaged {error.encoding} text ({error.reason})") from None


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if start[1:2] == b"\0":
        return "utf-16-le"
    return "utf-16-be" if start[:1] == b"\0" else "utf-8-sig"
