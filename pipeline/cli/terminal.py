"""Shows our messages and progress bars on standard error, without the libraries' noise."""

import contextlib
import faulthandler
import logging
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Any, TextIO

import orjson
from rich import progress as bars
from rich.console import Console
from rich.text import Text

from worldstep.data.errors import printable
from worldstep.data.utils.progress import Progress, log

_LINES_WITHOUT_TERMINAL = 10  # for each activity, where a bar cannot be redrawn
# JSON lets these control characters through, and a terminal would obey them.
_UNESCAPED_CONTROL = re.compile(rb"\x7f|\xc2[\x80-\x9f]")


class PlainConsole(Console):
    """Prints strings as they are: without markup, and with control characters made visible."""

    def __init__(self, stream: TextIO, width: int | None = None) -> None:
        super().__init__(file=stream, width=width, highlight=False, markup=False, emoji=False)

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(printable(text), **options)


class _Display(logging.Handler):
    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self._console = PlainConsole(stream)
        self._bar: bars.Progress | None = None
        self._warned: set[str] = set()
        self._last_line: tuple[str, int] | None = None
        self._last_mention = 0.0, 0  # its time, and how much was done

    def emit(self, record: logging.LogRecord) -> None:
        if progress := getattr(record, "progress", None):
            (self._draw if self._console.is_terminal else self._mention)(progress)
        elif record.levelno >= logging.WARNING:
            if (text := record.getMessage()) not in self._warned:  # a run reads its files twice
                self._warned.add(text)
                self._console.print(f"warning: {text}", style="yellow", soft_wrap=True)
        else:
            self._console.print(record.getMessage(), soft_wrap=True)

    def end_bar(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None

    def _draw(self, progress: Progress) -> None:
        if self._bar is None:
            self._bar = bars.Progress(
                bars.TextColumn(progress.activity),
                bars.BarColumn(),
                bars.MofNCompleteColumn(),
                bars.TimeRemainingColumn(elapsed_when_finished=True),
                bars.TextColumn("{task.description}", markup=False),
                console=self._console,
                redirect_stdout=False,
                redirect_stderr=False,
                refresh_per_second=4,
                speed_estimate_period=300,  # Long enough to hold a validation or two.
            )
            self._bar.add_task("", total=progress.total)
            self._bar.start()
        self._bar.update(
            self._bar.task_ids[0], completed=progress.done, description=printable(progress.detail)
        )
        if progress.done >= progress.total:
            self.end_bar()

    def _mention(self, progress: Progress) -> None:
        line = progress.activity, _LINES_WITHOUT_TERMINAL * progress.done // progress.total
        if line == self._last_line:
            return
        text = f"{progress.activity} {progress.done:,}/{progress.total:,} {progress.detail}".strip()
        now, (then, before) = time.monotonic(), self._last_mention
        if self._last_line and self._last_line[0] == line[0] and before < progress.done:
            left = (now - then) * (progress.total - progress.done) / (progress.done - before)
            text += f" ({timedelta(seconds=round(left))} left)" * (left >= 1)
        self._last_line, self._last_mention = line, (now, progress.done)
        self._console.print(text, soft_wrap=True)


@contextlib.contextmanager
def reporting(verbose: bool) -> Iterator[TextIO]:
    """Shows worldstep's log, and yields the real standard output, which libraries cannot reach."""
    results, messages = sys.stdout, sys.stderr
    if verbose:
        logging.basicConfig(level=logging.INFO)
    else:
        # TensorFlow's C++ writes to descriptor 2 whatever its log level, so that is what is cut.
        # It stays cut, as more is written at exit; Python's own stream moves to a copy of it.
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        messages = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        faulthandler.enable(messages)
    display = _Display(messages)
    log.addHandler(display)
    log.setLevel(logging.DEBUG)
    log.propagate = False
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield results
    finally:
        display.end_bar()
        log.removeHandler(display)
        sys.stderr = messages


def write_lines(stream: TextIO, items: Iterable[dict[str, Any]], flush: bool = False) -> None:
    """Writes one line of JSON for each item. `flush` sends each line on as soon as it is made."""
    for item in items:
        stream.buffer.write(json_line(item))
        if flush:
            stream.flush()
    stream.flush()


def json_line(item: dict[str, Any]) -> bytes:
    line = orjson.dumps(item, option=orjson.OPT_APPEND_NEWLINE)
    if line.isascii() and b"\x7f" not in line:
        return line
    return _UNESCAPED_CONTROL.sub(lambda found: b"\\u%04x" % found[0][-1], line)
