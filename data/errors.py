"""Errors whose message is all that a user needs."""

import difflib
from collections.abc import Iterable


class WorldstepError(Exception):
    """A failure with a known cause. The command line shows it without a traceback."""


class InputError(WorldstepError, ValueError):
    """A file, state or setting that cannot be used."""


def located(origin: str, cause: object) -> InputError:
    return InputError(f"{origin}: {cause}")


def excerpt(value: object, width: int = 60) -> str:
    """Quotes a user's value, cut so that the message stays one readable line."""
    text = repr(value)
    return text if len(text) <= width else text[: width - 3] + "..."


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """An error for a misspelt name, which suggests the nearest or else lists the choices."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(name, choices, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}"
    return InputError(f"unknown {kind} {excerpt(name)}; {hint}")
