"""Progress, sent through `logging`, so that only the command line decides how it looks."""

import contextlib
import logging
from collections.abc import Iterator
from typing import NamedTuple

log = logging.getLogger("worldstep")


class Progress(NamedTuple):
    activity: str
    done: int
    total: int
    detail: str = ""


def report(progress: Progress) -> None:
    log.debug("%s: %d of %d %s", *progress, extra={"progress": progress})


@contextlib.contextmanager
def logged_warnings() -> Iterator[list[str]]:
    """Gives a list that collects the warnings that are logged meanwhile."""
    warnings: list[str] = []

    def note(record: logging.LogRecord) -> bool:
        if record.levelno == logging.WARNING:
            warnings.append(record.getMessage())
        return True

    log.addFilter(note)
    try:
        yield warnings
    finally:
        log.removeFilter(note)
