"""The prompt of `follow`: the lines that are typed there, and the commands among them."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Literal

Command = Literal["quit", "help", "undo", "reset", "state", "say"]

_WORDS: dict[str, Command] = {
    "quit": "quit",
    "exit": "quit",
    "help": "help",
    "?": "help",
    "undo": "undo",
    "reset": "reset",
}


def parsed(line: str) -> tuple[Command, str]:
    """Returns the command and its text. A line that is no other command is said to the model."""
    word = line.lower().lstrip(":/")
    if line[:1] in ":/" and word.split()[:1] == ["state"]:
        return "state", line[len(":state") :]
    return _WORDS.get(word, "say"), line


def typed_lines() -> Iterator[str]:
    is_terminal = sys.stdin.isatty()
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401 (gives `input` a history and line editing)
    while True:
        try:
            # `input` edits lines only while it has the real standard output.
            with contextlib.redirect_stdout(
                sys.__stdout__ if sys.__stdout__ and sys.__stdout__.isatty() else sys.stdout
            ):
                line = input("? " if is_terminal else "").strip()
        except (EOFError, KeyboardInterrupt):
            return
        if line:
            yield line
